"""Compiles the script of %prep into steps, following the working directory and plain variables."""

import bisect
import itertools
import posixpath
import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import commands, files
from cve_agent.package.spec.builtin import DIRECTIVE
from cve_agent.package.spec.directives import PrepLine
from cve_agent.package.spec.find import find
from cve_agent.package.spec.forms import (
    function_defined,
    only_checks,
    only_looks,
    piped_file,
    pipelines_of,
    program_of,
    xargs_command,
)
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.place import Place
from cve_agent.package.spec.plan import (
    ApplyPatch,
    Copy,
    CopyIn,
    Enter,
    Link,
    MakeDirectory,
    Move,
    Opaque,
    Remove,
    RemoveFound,
    Step,
    Taint,
    Unpack,
)
from cve_agent.package.spec.profiles import BUILD_DIRECTORY, BUILD_ROOT, SOURCE_DIRECTORY
from cve_agent.package.spec.shell import Command, Statement, statements
from cve_agent.package.spec.unknown import is_known, refusal
from cve_agent.package.spec.words import (
    ASSIGNMENT,
    expand_value,
    expand_word,
    has_wildcard,
    runs_code,
)

_MAX_SCRIPT = 512 * 1024
_MAX_STEPS = 20_000
_FIXED_VARIABLES = {
    "RPM_BUILD_DIR": BUILD_DIRECTORY,
    "RPM_SOURCE_DIR": SOURCE_DIRECTORY,
    "RPM_BUILD_ROOT": BUILD_ROOT,
}
# They change what modelled commands do.
_POWERFUL_VARIABLE = re.compile(
    r"PATH|IFS|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|TAR_OPTIONS|UNZIP\w*|PATCH_GET|\w*VERSION_CONTROL|PERL5OPT|LD_\w+"
    r"|GIT_(?!AUTHOR|COMMITTER)\w+"
)
# After one of these in opaque code, the working directory and the meaning of later commands are lost.
_STEERING = re.compile(r"cd|pushd|popd|\.|source|eval|exit|return|exec|set|shopt|alias|trap|.*\$.*")
_TESTS = frozenset(["test", "[", "grep", "egrep", "fgrep", "diff", "cmp", "ls"])
_PATCH_FILE = re.compile(rf"{SOURCE_DIRECTORY}/([^\s'\"/;|)]+)")
_LISTING = re.compile(rf"\$\(cat ({SOURCE_DIRECTORY}/[\w.+-]+)\)|`cat ({SOURCE_DIRECTORY}/[\w.+-]+)`")
_NAMES = re.compile(r"[\w./+* \t\n-]{1,20000}", re.ASCII)
_UNEXPANDED_DIRECTIVE = re.compile(r"%\{?\w*(?:patch|setup)", re.IGNORECASE)


@dataclass
class _Shell:
    directory: str = "."
    previous: str | None = None
    pushed: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


def compile_prep(lines: list[PrepLine], macros: Macros, patches: set[str]) -> tuple[tuple[Step, ...], str]:
    """The steps, and the directory in which %build starts."""
    compiler = _Compiler(lines, macros, patches)
    remaining = statements(compiler.script)
    position = 0
    try:
        for statement in remaining:
            position = statement.start
            compiler.add(statement)
            position = statement.end
    except Unsupported as error:
        line = compiler.line_at(position)
        raise refusal(line.line, line.text, error) from None
    return tuple(compiler.steps), compiler.source_directory


class _Compiler:
    def __init__(self, lines: list[PrepLine], macros: Macros, patches: set[str]) -> None:
        texts = [DIRECTIVE if line.steps is not None else line.shell for line in lines]
        self._starts = list(itertools.accumulate((len(text) + 1 for text in texts), initial=0))[:-1]
        self.script = "\n".join(texts) + "\n"
        if len(self.script) > _MAX_SCRIPT:
            raise Unsupported(f"%prep expands to more than {_MAX_SCRIPT // 1024} KiB")
        self.steps: list[Step] = []
        self.source_directory = "."
        self._lines = lines
        self._macros = macros
        self._patches = patches
        self._shell = _Shell()
        self._outer: list[_Shell] = []
        self._repository: str | None = None
        self._functions: set[str] = set()
        self._lost = False

    def _index(self, position: int) -> int:
        return bisect.bisect_right(self._starts, position) - 1

    def line_at(self, position: int) -> PrepLine:
        return self._lines[self._index(position)]

    def _saved(self) -> _Shell:
        self._macros.spend(1 + (len(self._shell.variables) + len(self._shell.pushed)) // 20)
        return replace(self._shell, variables=dict(self._shell.variables))

    def add(self, statement: Statement) -> None:
        text = self.script[statement.start : statement.end]
        if text.count(DIRECTIVE) != sum(command.words == [DIRECTIVE] for command in statement.commands):
            raise Unsupported("%setup or %patch stands inside a shell command")
        if name := function_defined(statement, text):
            self._functions.add(name)
            return
        before = self._saved()
        try:
            self.steps += self._modelled(statement, alone=text.strip() == DIRECTIVE)
        except Unsupported as error:
            if DIRECTIVE in text:
                raise Unsupported(f"unpacking or patching cannot be replayed, as {error}") from None
            self._shell, self._outer = replace(before, variables={}), []
            self._opaque(statement, text)
            line = self.line_at(statement.start)
            self.steps.append(Opaque(line.line, line.text, str(error)))
        if len(self.steps) > _MAX_STEPS:
            raise Unsupported(f"%prep has more than {_MAX_STEPS:,} steps")

    def _directive(self, line: PrepLine) -> list[Step]:
        steps = []
        for step in line.steps or ():
            if isinstance(step, ApplyPatch):
                step = replace(step, directory=self._place(line).path(step.directory))
            elif isinstance(step, Enter):
                self._shell.directory = self.source_directory = step.directory
                self._shell.previous = None
            steps.append(step)
        if line.starts_repository:
            self._repository = self._shell.directory
        return steps

    def _checked(self, step: Step) -> Step:
        # Below its top, git passes over the files of a patch in silence.
        by_git = isinstance(step, ApplyPatch) and step.engine != "patch"
        if by_git and self._repository not in (None, self._shell.directory):
            raise Unsupported("git applies a patch outside the top of its repository")
        return step

    def _opaque(self, statement: Statement, text: str) -> None:
        """Refuse opaque code that may patch, and work out what later commands can still rely on."""
        names = {program_of(command) for command in statement.commands}
        unknown = [name for name in names if not is_known(name)]
        mentions = any(file in self._patches for file in _PATCH_FILE.findall(text))
        applies = names & {"patch", "git", "quilt"} and SOURCE_DIRECTORY in text
        if mentions or applies or any(map(_UNEXPANDED_DIRECTIVE.match, unknown)):
            raise Unsupported("shell code that is not modelled handles a patch")
        for doubtful in self._macros.unknowns.within(" ".join(unknown)):
            if doubtful.may_patch:
                raise Unsupported(f"sources may be unpacked or patched by {doubtful.reason}")
        defines = "(" in names and "}" in names
        self._lost |= bool(
            unknown or defines or names & self._functions or any(map(_STEERING.fullmatch, names))
        )

    def _place(self, line: PrepLine) -> Place:
        return Place(line.line, line.text, self._shell.directory, self._macros.unknowns)

    def _modelled(self, statement: Statement, *, alone: bool) -> list[Step]:
        if self._lost and not alone:
            raise Unsupported("earlier code may have changed the working directory")
        if self._functions.intersection(map(program_of, statement.commands)):
            raise Unsupported("it calls a shell function")
        if only_checks(statement):
            self._words([word for command in statement.commands for word in command.words])
            return []
        if statement.compound:
            raise Unsupported("shell control flow is not followed")
        if only_looks(statement):
            # Expanding refuses a substitution that runs anything else.
            self._words([word for command in statement.commands[1:-1] for word in command.words])
            return []
        pipelines = pipelines_of(statement)
        lines = self._lines[self._index(statement.start) : self._index(statement.end - 1) + 1]
        doubt = next((line.doubt for line in lines if line.doubt), None)
        steps: list[Step] = []
        for index, pipeline in enumerate(pipelines):
            # A command may be skipped after a test, and may fail unnoticed before `||`.
            if any(each[0].joiner == "||" for each in pipelines[index : index + 2]):
                doubt = doubt or "whether a command fails"
            before, line = self._saved(), self.line_at(pipeline[0].start)
            if pipeline[0].words == [DIRECTIVE] and not pipeline[0].joiner:
                found = self._directive(line)
            else:
                found = self._pipeline(self._place(line), pipeline)
            if doubt and self._shell != before:
                raise Unsupported(f"the shell's state depends on {doubt}")
            steps += [_doubted(step, doubt) if doubt else self._checked(step) for step in found]
            if program_of(pipeline[-1]) in _TESTS:
                doubt = doubt or "the result of a test"
        return steps

    def _words(self, written: list[str]) -> list[str]:
        words = [
            word for each in written for word in self._listed(each) or expand_word(each, self._variables())
        ]
        self._macros.spend(len(words) + sum(map(len, words)) // 32)
        return words

    def _listed(self, word: str) -> list[str]:
        """The names that `$(cat %{SOURCE4})` stands for, if that file is at hand and holds only names."""
        if found := _LISTING.fullmatch(word):
            with suppress(Unsupported):
                text = self._macros.read_file(found[1] or found[2])
                return text.split() if _NAMES.fullmatch(text) else []
        return []

    def _variables(self) -> Mapping[str, str]:
        here = self._shell.directory
        known = {} if has_wildcard(here) else {"PWD": posixpath.normpath(f"{BUILD_DIRECTORY}/{here}")}
        return ChainMap(self._shell.variables, known, _FIXED_VARIABLES)

    def _pipeline(self, place: Place, pipeline: list[Command]) -> list[Step]:
        steps: list[Step] = []
        piped = None
        expanded = [self._words(list(itertools.dropwhile(self._is_setting, each.words))) for each in pipeline]
        for index, (command, words) in enumerate(zip(pipeline, expanded, strict=True)):
            written, read = self._redirects(command)
            name = commands.program(words[0]) if words else ""
            if name == "xargs" and index == 1 and expanded[0][:1] == ["find"]:
                steps += find(place, expanded[0][1:], xargs_command(words[1:]))
            elif words[:2] in (["git", "init"], ["/usr/bin/git", "init"]) and set(words[2:]) <= {"-q", "."}:
                self._repository = place.directory
            elif name in _FED:
                steps += _FED[name](place, words[1:], read or piped)
            elif name in ("cd", "pushd", "popd", "(", ")", "export", "set", "") and len(pipeline) == 1:
                steps += self._builtin(place, name, command, words[1:])
            elif words:
                steps += find(place, words[1:]) if name == "find" else commands.command_steps(place, words)
            steps += place.taint(written) if name not in ("cd", "pushd", "popd") else []
            piped = piped_file(name, words[1:], read)
        return steps

    def _is_setting(self, word: str) -> bool:
        found = ASSIGNMENT.match(word)
        if found and _POWERFUL_VARIABLE.fullmatch(found[1]):
            raise Unsupported(f"it sets {found[1]}")
        if found:
            self._macros.spend(1, len(expand_value(found[2], self._variables())))
        return bool(found)

    def _redirects(self, command: Command) -> tuple[list[str], str | None]:
        """The files written, and the one read."""
        if any(map(runs_code, command.documents)):
            raise Unsupported("its here-document runs a command")
        written, read = [], None
        for operator, target in command.redirects:
            words = self._words([target])
            if operator == "<":
                read = "".join(words)
            elif ">" in operator and not (operator.endswith("&") and re.fullmatch("[0-9-]", target)):
                written += words
        return written, read

    def _builtin(self, place: Place, name: str, command: Command, words: list[str]) -> list[Step]:
        shell = self._shell
        if name == "(":
            self._outer.append(self._saved())
        elif name == ")" and self._outer:
            self._shell = self._outer.pop()
            return (
                [Enter(*place.at, self._shell.directory)] if self._shell.directory != shell.directory else []
            )
        elif name == "set":
            if not all(re.fullmatch(r"[-+][xv]+|-[euxo]+|pipefail", word) for word in words):
                raise Unsupported("it changes how the shell works")
        elif name in ("export", ""):
            for found in (ASSIGNMENT.match(word) for word in command.words if self._is_setting(word)):
                assert found
                shell.variables[found[1]] = expand_value(found[2], self._variables())
        else:
            return self._change_directory(place, name, words)
        return []

    def _change_directory(self, place: Place, name: str, words: list[str]) -> list[Step]:
        shell = self._shell
        if name == "popd" and shell.pushed and not words:
            target, shell.pushed = shell.pushed[-1], shell.pushed[:-1]
        elif name == "cd" and words == ["-"] and shell.previous:
            target = shell.previous
        elif name != "popd" and len(words) == 1 and not words[0].startswith(("-", "+")):
            target = posixpath.normpath(place.path(words[0]))
            shell.pushed += (shell.directory,) if name == "pushd" else ()
        else:
            raise Unsupported("the directory that it changes to is not known")
        shell.previous, shell.directory = shell.directory, target
        return [Enter(*place.at, target)]


_FED = {"tar": files.tar, "patch": commands.patch, "git": commands.git}


def _doubted(step: Step, doubt: str) -> Step:
    """What can be said of a step that may or may not happen."""
    if isinstance(step, Taint):
        return step
    if isinstance(step, Remove):
        return Taint(step.line, step.text, step.paths)
    if isinstance(step, RemoveFound):
        return Taint(step.line, step.text, step.paths, step.names if step.kind in ("f", "l") else ())
    if isinstance(step, Enter | ApplyPatch | Unpack | Opaque):
        raise Unsupported(f"it depends on {doubt}")
    if isinstance(step, MakeDirectory):
        return step
    assert isinstance(step, Copy | CopyIn | Link | Move)
    return Taint(step.line, step.text, (step.destination, *(step.paths if isinstance(step, Move) else ())))
