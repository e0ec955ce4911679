"""Reads makefiles, with automake's variables. Every branch of a condition counts."""

import re
from collections.abc import Iterator

from cve_agent.package.shipping.files import name_of
from cve_agent.package.shipping.names import is_place_for_documents, suggested_role, suggests_tests
from cve_agent.package.shipping.statement import (
    BUILT,
    INSTALLED,
    INSTALLED_TEST,
    INSTALLED_TESTS,
    LISTED,
    TESTED,
    TOP,
    UNKNOWN,
    Statement,
    as_needs,
)

INCLUDE = re.compile(r"\n[ \t]*[-s]?include[ \t]+(\S+)")
_LINE = re.compile(r"(?:[^\n\\]++|\\.?)++", re.DOTALL)
_AUTOMAKE_CONDITION = re.compile(r"(?m)^(?:@\w+_(?:TRUE|FALSE)@)+")
_ASSIGNMENT = re.compile(r"\s*+(?:(?:export|override)\s++)?((?:[^\s:=#+?!]|\+(?!=))++)\s*+(?:[:+?!]|::)?=")
_DIRECTIVE = re.compile(r"\s*(?:ifn?(?:eq|def)?|else|endif|[-s]?include|vpath|(?:un)?export)(?![\w.:-])")
_RULE = re.compile(r"((?:[^:$]++|\$\([^()]*+\)|\$\{[^{}]*+\}|\$)++)::?")
_REFERENCE = re.compile(r"\$[({](?:call +)?([\w.@+-]+)[)}:,]")
_VARIABLE = re.compile(r"\$[({]([\w.@+-]+)[)}]|@(\w+)@|\$\$\{\w+\}|\$\$\w+|\$[\w@<^*?]")
_WORD = re.compile(r"""[^\s(){},:;=|&<>"'`\\$]+""")
_PRIMARY = re.compile(
    r"(?:(?:no)?dist_|nobase_|notrans_)*(\w+?)_"
    r"(PROGRAMS|(?:LT)?LIBRARIES|SCRIPTS|DATA|HEADERS|PYTHON|JAVA|LISP|MANS|TEXINFOS)"
)
_PER_TARGET = re.compile(
    r"(?:nodist_|dist_|EXTRA_|am_)?(\w+?)_(?:SOURCES|LDADD|LIBADD|DEPENDENCIES|OBJECTS|\w{0,4}FLAGS)"
)
_LISTING = re.compile(r"(?i)dist|clean|docs?(?![a-z])|man(?:s|pages)|subdirs|tar(?:ball|files)")
_IDLE = re.compile(
    r"[\s@+(-]*(?:\$[({])?(?:echo|printf|rm|rmdir|mkdir|mkdir_p|mkinstalldirs|chmod|test|cd|touch)\b",
    re.IGNORECASE,
)
_INSTALL = re.compile(r"install(?:[-_].*)?")
_SPECIAL = re.compile(r"\s*\.[A-Z_]+\s*$")
# For sed, awk or grep.
_SCRIPT = re.compile(r"(?<!name )'[^']*+'")
_COPIES_TREES = re.compile(r"(?i)\b(?:cp\)? +-\w*[ra]|rsync|tar )")
_FIND = re.compile(r"\bfind +((?:[^\s()|;`-][^\s()|;`]*+ *+){1,20})([^|;`)]{0,300})")
_PLACES = {
    **dict.fromkeys(("srcdir", "builddir", "abs_srcdir", "abs_builddir", "CURDIR"), "."),
    **dict.fromkeys(("top_srcdir", "top_builddir", "abs_top_srcdir", "abs_top_builddir"), TOP),
    "EXEEXT": "",
    "OBJEXT": "o",
}
_MAX_VALUE = 200


def statements(text: str, *, is_automake: bool, among_tests: bool) -> list[Statement]:
    """`among_tests`: the file lies in a directory named for tests or documents."""
    makefile = _Makefile(text)
    found = [*makefile.assignments(), *makefile.rules(among_tests or is_automake)]
    found += makefile.automake(among_tests) if is_automake else makefile.exports(among_tests)
    return found


def variable_of(target: str) -> str:
    """Automake's canonical form of a target's name."""
    return re.sub(r"[^\w@]", "_", target)


class _Makefile:
    def __init__(self, text: str) -> None:
        self._assignments: list[tuple[re.Match[str], str, str]] = []
        self._rules: list[list[re.Match[str]]] = []
        self._values: dict[str, str] = {}
        self._needs: dict[str, list[str]] = {}
        # Of equal length, so that offsets hold.
        text = _AUTOMAKE_CONDITION.sub(lambda found: "\t" * len(found[0]), text) if "_TRUE@" in text else text
        self._split(text)
        self._used = set(_REFERENCE.findall(text))
        self._places = {
            name: f"{name} {value}" for _, name, value in self._assignments if name.endswith("dir")
        }
        self._lists: dict[str, list[str]] = {}
        counts: dict[str, int] = {}
        for _, name, value in self._assignments:
            counts[name] = counts.get(name, 0) + 1
            if len(value) < _MAX_VALUE and len(value.split()) == 1:
                self._values[name] = self._substituted(value.strip())[:_MAX_VALUE]
            if counts[name] > 1:
                self._values.pop(name, None)

    def _split(self, text: str) -> None:
        in_rule, defined = False, None
        for line in _LINE.finditer(text):
            written = line[0]
            if written.lstrip().startswith("#") or _DIRECTIVE.match(written):
                continue
            if written.startswith(("define ", "endef")):
                defined = "".join(written.split()[1:2])
            elif defined:
                self._assignments.append((line, defined, written))
            elif in_rule and written.startswith("\t"):
                self._rules[-1].append(line)
            elif assignment := _ASSIGNMENT.match(written):
                self._assignments.append((line, assignment[1], written[assignment.end() :].partition("#")[0]))
                in_rule = False
            elif _RULE.match(written):
                self._rules.append([line])
                in_rule = True
            elif written.startswith("$"):
                self._assignments.append((line, "eval", written))

    def _substituted(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            return _PLACES[name] if name in _PLACES else self._values.get(name, UNKNOWN)

        return _VARIABLE.sub(value, text) if "$" in text or "@" in text else text

    def _words(self, text: str) -> list[str]:
        variables = [f"${name}" for name in _REFERENCE.findall(text) if name not in _PLACES]
        text = self._substituted(text)
        words = _WORD.findall(text)
        if "%" in text or "addprefix" in text:
            # `tests/%.o` and `$(addprefix tests/,...)` may stand for any file there; `%.o` says nothing.
            words = [f"{word}*" if word.endswith("/") else word for word in words]
            words = [
                word.replace("%", "*")
                for word in words
                if "%" not in word or "/" in word.lstrip(f"./{UNKNOWN}{TOP}")
            ]
        for found in _FIND.finditer(text) if "find " in text else ():
            names = re.findall(r"""-i?name +['"\\]*([^\s'"]+)""", found[2]) or ["*"]
            words += [f"{root}/**/{name}" for root in found[1].split() for name in names]
        return variables + as_needs(words)

    def assignments(self) -> Iterator[Statement]:
        for line, name, value in self._assignments:
            needs = [each for each in self._words(value) if each.strip("*/") or "wildcard" in value]
            self._needs.setdefault(f"${name}", []).extend(needs)
            yield Statement(line.start(), line.end(), [f"${name}"], needs, is_private=True)

    def rules(self, only_installs: bool) -> Iterator[Statement]:
        goals = ["all", "all-local"]
        for head, *recipe in self._rules:
            rule = _RULE.match(head[0])
            assert rule
            if _SPECIAL.match(rule[1]):
                continue
            targets = self._targets(rule[1])
            if len(goals) == 2 and not rule[1].startswith(".") and "%" not in rule[1]:
                goals += [each for each in targets[:1] if not suggests_tests(each)] or ["all"]
            prerequisites = head[0][rule.end() :].partition("#")[0]
            needs = self._words(prerequisites)
            if "%" in rule[1]:
                needs = [each for each in needs if "*" not in each]
            end = (recipe or [head])[-1].end()
            if any(_INSTALL.fullmatch(each) and not suggests_tests(each) for each in targets):
                yield Statement(head.start(), end, [BUILT], needs)
                yield from (self._installation(line, needs) for line in recipe)
                continue
            commands = [each for line in recipe for each in self._commands(line[0])]
            if not any("MAKE" in line[0] or "make" in line[0] for line in recipe):
                # A bare word in a recipe is an argument of some program, not a target.
                commands = [each for each in commands if not re.fullmatch(r"[\w-]+|[*./]+", each)]
            # A rule for `$(PROGRAMS)` is one for each of them.
            listed = [word for each in targets if each in self._needs for word in self._expanded(each)]
            yield Statement(
                head.start(), end, targets + listed[:_MAX_VALUE], needs + commands, is_private=True
            )
        if not only_installs:
            yield Statement(0, 0, [BUILT], goals)

    def _installation(self, line: re.Match[str], prerequisites: list[str]) -> Statement:
        needs = self._commands(line[0])
        needs += prerequisites if needs and re.search(r"(?<!\$)\$[<^?]", line[0]) else []
        places = " ".join(self._places.get(name, name) for name in _REFERENCE.findall(line[0]))
        fate = INSTALLED_TEST if INSTALLED_TESTS.search(f"{line[0]} {places}") else INSTALLED
        return Statement(line.start(), line.end(), [fate], needs)

    def _targets(self, text: str) -> list[str]:
        if "%" in text:
            # A pattern rule may compile any source that ships.
            compiles = re.search(r"%\.(?:l?o|c|h)\b", text) and not suggests_tests(text)
            return [BUILT] if compiles else []
        whole = [f"${name}" for name in re.findall(r"(?<!\S)\$[({]([\w.@+-]+)[)}](?![\w/.$-])", text)]
        return whole + as_needs(_WORD.findall(self._substituted(text)))

    def _commands(self, line: str) -> list[str]:
        needs: list[str] = []
        if is_place_for_documents(line) and not re.search(
            r"(?i)(bin|lib|libexec|data)_?dir[)}](?!/(doc|man|info))", line
        ):
            return needs
        for command in re.split(r";|&&|\|\|", _SCRIPT.sub("", line)):
            if not _IDLE.match(command) or ">" in command:
                words = self._words(re.sub(r"\$[({]DESTDIR\S*", "", command))
                needs += words
                needs += (
                    [f"{each}/**" for each in words if each[0] != "$"]
                    if _COPIES_TREES.search(command)
                    else []
                )
        return needs

    def exports(self, among_tests: bool) -> list[Statement]:
        """A variable that the file never uses is for rules elsewhere, as in Kbuild and BSD makefiles."""
        unused = [name for name in self._needs if name[1:] not in self._used]
        kept = [name for name in unused if not (among_tests or suggests_tests(name) or _LISTING.search(name))]
        return [Statement(0, 0, [BUILT], kept)]

    def automake(self, among_tests: bool) -> list[Statement]:
        own: dict[str, list[str]] = {}
        for variable in self._needs:
            if variable != "$BUILT_SOURCES" and (per_target := _PER_TARGET.fullmatch(variable[1:])):
                own.setdefault(per_target[1], []).append(variable)
        found = [
            Statement(0, 0, [TESTED], ["$TESTS", "check-local"]),
            Statement(0, 0, [LISTED], ["$EXTRA_DIST"]),
        ]
        for variable in self._needs:
            if not (primary := _PRIMARY.fullmatch(variable[1:])):
                continue
            found.append(Statement(0, 0, [self._fate(primary[1], primary[2])], [variable]))
            if primary[2].endswith(("PROGRAMS", "LIBRARIES")):
                for target in self._expanded(variable):
                    needs = own.pop(variable_of(target), [])
                    found.append(Statement(0, 0, [target], [*needs, "$LDADD"], is_private=True))
                    if (
                        primary[1] == "noinst"
                        and "LIB" in primary[2]
                        and not (among_tests or suggests_tests(name_of(target)))
                    ):
                        found.append(Statement(0, 0, [BUILT], [target]))
        if not among_tests:
            # Their targets are named in a way that is not followed, as by `bin_PROGRAMS = @TOOLS@`.
            unclaimed = [
                each for name, variables in own.items() if not suggests_tests(name) for each in variables
            ]
            generated = [
                each for each in self._expanded("$BUILT_SOURCES") if suggested_role(each) == "source"
            ]
            found.append(Statement(0, 0, [BUILT], [*unclaimed, *generated, "all-local"]))
        elif any(each.products == [INSTALLED] for each in found):
            found.append(Statement(0, 0, [BUILT], [each for variables in own.values() for each in variables]))
        return found

    def _fate(self, prefix: str, primary: str) -> str:
        place = self._places.get(f"{prefix}dir", f"{prefix}dir")
        if prefix == "check":
            return TESTED
        if prefix in ("noinst", "EXTRA") or primary in ("MANS", "TEXINFOS") or is_place_for_documents(place):
            return LISTED
        return INSTALLED_TEST if INSTALLED_TESTS.search(place) else INSTALLED

    def _expanded(self, variable: str) -> list[str]:
        if variable in self._lists:
            return self._lists[variable]
        words, seen = [variable], {variable}
        for word in words:
            fresh = [each for each in dict.fromkeys(self._needs.get(word, ())) if each not in seen]
            seen.update(fresh)
            words += fresh
        return self._lists.setdefault(variable, [word for word in words if not word.startswith("$")])
