"""A check that a fix adds is worth something only above the code for which upstream wrote it."""

import re

from tree_sitter import Node

from cve_agent.package.syntax.grammar import nodes_of, text_of
from cve_agent.package.syntax.scope import Definition, extent, node_of, scope_at
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.likeness import TOKEN, is_telling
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
_REACH = 30


def other_guarded_code(text: Text, place: Place, wanted: Wanted) -> str | None:
    """Why a check that the edit adds would guard other code here than upstream."""
    operands, is_bound = _operands(wanted)
    site = wanted.site
    if not operands or (place.method is Method.EXACT and not isinstance(site, KnownSite)):
        return None
    upstream, row = wanted.old, wanted.edit.end
    if isinstance(site, KnownSite):
        upstream, row = site.text, site.row + wanted.edit.end - wanted.edit.start
    end = extent(upstream, row).stop if isinstance(site, KnownSite) else len(upstream.lines)
    theirs = upstream.code_between(row, min(end, row + _REACH))
    ours = text.code_between(
        place.edit.end, min(extent(text, place.edit.end).stop, place.edit.end + 2 * _REACH)
    )
    guarded = next((key for key in theirs if operands.intersection(words(key))), b"")
    if _computes(guarded, operands, is_bound) and _joined([guarded]) not in _joined(ours):
        shown = guarded[:120].decode(errors="replace")
        return f"the check that it adds guards `{shown}`, which reads differently in this release"
    if is_bound and isinstance(site, KnownSite):
        return _other_type(text, place, site, operands | set(words(guarded)))
    return None


def _joined(code: list[bytes]) -> bytes:
    return b"".join(code).replace(b" ", b"").rstrip(b"{")


def _operands(wanted: Wanted) -> tuple[set[bytes], bool]:
    """The variables and fields that the added conditions test, and whether they compare sizes."""
    operands: set[bytes] = set()
    is_bound = is_open = False
    for key in wanted.added.code[:200]:
        tokens = TOKEN.findall(key)
        if key in wanted.removed or not (is_open or set(tokens[:3]).intersection(_CHECKS)):
            continue
        is_open = key.rstrip().endswith((b"&&", b"||", b",")) or key.count(b"(") > key.count(b")")
        is_bound = is_bound or not _COMPARISONS.isdisjoint(tokens)
        for token, following in zip(tokens, [*tokens[1:], b""], strict=True):
            is_name = token[:1].isalpha() and not token.isupper() and not token.endswith(b"_t")
            if (
                is_name
                and is_telling(token)
                and token not in _CHECKS
                and following not in (b"(", b"->", b".")
            ):
                operands.add(token)
    return operands - set(b"int unsigned long char sizeof not and or in is".split()), is_bound


def _computes(line: bytes, operands: set[bytes], is_bound: bool) -> bool:
    return bool(line)


def _other_type(text: Text, place: Place, site: KnownSite, names: set[bytes]) -> str | None:
    ours, theirs = scope_at(text, place.edit.start).function, site.scope.function
    if not (ours and theirs):
        return None
    here, upstream = _number_types(text, ours), _number_types(site.text, theirs)
    for name in sorted(names & here.keys() & upstream.keys()):
        if here[name].isdisjoint(upstream[name]):
            shown = [each.decode(errors="replace") for each in (name, min(upstream[name]), min(here[name]))]
            return "the bound that it checks is for `{}` as {}, and this release has it as {}".format(*shown)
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
