"""A check that a fix adds is worth something only above the code for which upstream wrote it."""

import re
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import nodes_of, text_of
from cve_agent.package.syntax.scope import Definition, extent, node_of, scope_at
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.likeness import TOKEN, shown, variables
from cve_agent.remedies.backport.pattern import Method, Place, Wanted
from cve_agent.remedies.backport.site import KnownSite

_CHECKS = (b"if", b"elif", b"assert")
_ARITHMETIC = frozenset(b"+ - * / % << >> += -= *= /= <<= ++ --".split())
_COMPARISONS = frozenset(b"< > <= >=".split())
_NUMBER_TYPE = re.compile(
    rb"(?:(?:un)?signed|char|short|int|long|byte|\w*(?:size|int\d*|off|ptrdiff)_t|[iu]\w{1,4}\d|[iu]size|\s)+"
)
_DECLARING = {
    "c": ("declaration", "parameter_declaration"),
    "cpp": ("declaration", "parameter_declaration"),
    "java": ("local_variable_declaration", "formal_parameter"),
    "go": ("var_spec", "parameter_declaration"),
    "rust": ("let_declaration", "parameter"),
}
_TYPE_LIMIT = re.compile(
    rb"(S?SIZE|U?(INT\d*|LONG|LLONG|SHRT|CHAR)|PTRDIFF)_(MAX|MIN)|MAX(_VALUE)?|Max(Ui|I)nt\d*|~"
)
_FAILURE = re.compile(
    rb"if\((?:!(?P<negated>[\w.>-]+)|(?P<compared>[\w.>-]+)(?:==(?:NULL|nullptr|null|-1)|<0))\)\{?"
)
_NEAR = 3
_REACH = 30


class _Check(NamedTuple):
    operands: set[bytes]
    """The variables and fields that it tests."""
    tokens: set[bytes]


def other_guarded_code(text: Text, place: Place, located: Wanted, made: Wanted) -> str | None:
    """Why a check that `made` adds would guard other code here than upstream.

    `located` is the same edit, or its reverse: whichever was found at the place.
    """
    check, site = _check_in(made), located.site
    if not check.operands or follows_its_call(text, text.position_of(place.edit.start), made):
        return None
    theirs = located.old.code_between(located.edit.end, len(located.old.lines))[:_NEAR]
    is_for_overflow = bool(_COMPARISONS & check.tokens) and any(map(_TYPE_LIMIT.fullmatch, check.tokens))
    if is_for_overflow and isinstance(site, KnownSite):
        row = site.row + located.edit.end - located.edit.start
        farther = site.text.code_between(row, min(extent(site.text, row).stop, row + _REACH))[len(theirs) :]
        theirs += [key for key in farther if not _ARITHMETIC.isdisjoint(TOKEN.findall(key))]
    elif place.method is Method.EXACT:
        return None
    end = place.edit.end
    ours = text.code_between(end, min(extent(text, end).stop + _NEAR, end + 2 * _REACH))
    guarded = next((key for key in theirs if check.operands.intersection(words(key))), b"")
    if _joined([guarded]) not in _joined(ours):
        return f"the check that it adds guards `{shown(guarded)}`, which reads differently in this release"
    if is_for_overflow and isinstance(site, KnownSite):
        return _other_type(text, place, site, check.operands | set(words(guarded)))
    return None


def follows_its_call(text: Text, position: int, made: Wanted) -> bool:
    """Whether the edit only tests the call before it for failure, and that call stands here as upstream's.

    Such a check belongs to the call, whatever comes next.
    """
    conditions, added = _conditions(made.added.code), made.added.code
    if made.removed or not text.has_braces or len(conditions) != 1 or not added[0].startswith(b"if"):
        return False
    if not (test := _FAILURE.fullmatch(b"".join(conditions[0]))):
        return False
    target = test["negated"] or test["compared"]
    start = next((count for count, key in enumerate(made.before[:_NEAR], 1) if key.startswith(target)), 0)
    call = made.before[:start][::-1]
    is_call = re.fullmatch(rb"%s=[^=;]*\([^;]*\);" % re.escape(target), b"".join(call))
    # The added lines must be the one `if`, and the call no body of another.
    body = b"".join(added)[len(added[0].removesuffix(b"{")) :]
    is_alone = re.fullmatch(rb"\{[^{}]*\}|[^{};]*;", body)
    above = text.code[max(position - start - 1, 0) : position]
    return bool(is_call and is_alone) and above[1:] == call and above[0].endswith((b";", b"{", b"}"))


def operands_of(made: Wanted) -> set[bytes]:
    """What the checks that the edit adds or changes test."""
    return variables([b" ".join(condition) for condition in _conditions(made.added.code)])


def adds_check(made: Wanted) -> bool:
    return bool(_check_in(made).tokens)


def is_bound(made: Wanted) -> bool:
    return not _COMPARISONS.isdisjoint(_check_in(made).tokens)


def _joined(code: list[bytes]) -> bytes:
    """Layout and the wording of messages may differ."""
    tokens = (token for key in code for token in TOKEN.findall(key) if token not in b"{}")
    return b" ".join(b'""' if token.startswith(b'"') and b"\1" in token else token for token in tokens)


def _check_in(made: Wanted) -> _Check:
    """The conditions that an edit adds, unless it only rewrites as many."""
    added, removed = (_conditions(code) for code in (made.added.code, made.removed))
    tokens = [token for condition in added if condition not in removed for token in condition]
    tokens = tokens if len(added) > len(removed) else []
    return _Check(variables([b" ".join(tokens)]), set(tokens))


def _conditions(code: list[bytes]) -> list[list[bytes]]:
    conditions: list[list[bytes]] = []
    is_open = False
    for key in code[:200]:
        tokens = TOKEN.findall(key)
        if is_open:
            conditions[-1] += tokens
        elif tokens[:1] != [b"#"] and set(tokens[:3]).intersection(_CHECKS):
            conditions.append(tokens)
        else:
            continue
        is_open = conditions[-1].count(b"(") > conditions[-1].count(b")") or tokens[-1] in (b"&&", b"||")
    return conditions


def _other_type(text: Text, place: Place, site: KnownSite, names: set[bytes]) -> str | None:
    ours, theirs = scope_at(text, place.edit.start).function, site.scope.function
    if not (ours and theirs):
        return None
    here, upstream = _number_types(text, ours), _number_types(site.text, theirs)
    for name in sorted(names & here.keys() & upstream.keys()):
        if here[name].isdisjoint(upstream[name]):
            parts = map(shown, (name, min(upstream[name]), min(here[name])))
            return "the bound that it checks is for `{}` as {}, and this release has it as {}".format(*parts)
    return None


def _number_types(text: Text, function: Definition) -> dict[bytes, set[bytes]]:
    def search() -> dict[bytes, set[bytes]]:
        assert text.language
        kinds = _DECLARING.get(text.language.grammar)
        found: dict[bytes, set[bytes]] = {}
        for node in nodes_of(text.language.grammar, node_of(text, function), kinds) if kinds else ():
            spelled = b" ".join(text_of(node.child_by_field_name("type")).split())
            if _NUMBER_TYPE.fullmatch(spelled):
                for name in _declared(node):
                    found.setdefault(name, set()).add(re.sub(rb"(?<=\w) int$", b"", spelled))
        return found

    return text.remember(("numbers", function.rows), search)


def _declared(node: Node) -> list[bytes]:
    parts = (
        part for field in ("declarator", "name", "pattern") for part in node.children_by_field_name(field)
    )
    return [name for part in parts if not text_of(part).startswith(b"*") for name in words(text_of(part))[:1]]
