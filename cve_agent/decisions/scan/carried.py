"""Whether downstream patches fix a copy, by what they change. It serves when the fix is not at hand."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cve_agent.base.errors import Unsupported
from cve_agent.base.wording import first_of
from cve_agent.decisions.scan.finding import Standing
from cve_agent.decisions.scan.functions import Functions, Part
from cve_agent.decisions.scan.references import Ties
from cve_agent.package.components.changes import Changed, built_code, changes
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.syntax.outline import outline
from cve_agent.package.syntax.text import has_word

# A line outside any function that only imports something, or gives the release's number.
_INERT = re.compile(rb'(?i).*version|(import|from|use|package|extern crate)\b|//|[\w.]*"[^"]*"$|\W*$')
_BUNDLE = re.compile(r"([.-](min|bundle)|/dist/.*)\.[cm]?js$")
# Shorter lines turn up in any code.
_MIN_LINE_BYTES = 12
_MAX_NAMES = 6


def by_structure(inventory: Inventory, copy: Declared, parts: Sequence[Part], tied: Ties) -> Standing:
    """Raises Unsupported with the reason why the patches are not shown to fix the copy."""
    every = changes(inventory, copy, tied.carrying)
    found = list(filter(_is_telling, every))
    if not found:
        raise Unsupported("no code that is built is changed")
    for part in parts:
        if not any(part.holds(copy, each.path) for each in found):
            raise Unsupported(f"the code of {part.name} is not changed")
    doubts = chain(_doubts(inventory, copy, parts, tied, found), _missing(inventory, copy, tied, every))
    if doubt := next(doubts, None):
        raise Unsupported(doubt)
    named = [part for part in parts if part.symbols]
    if len(named) < len(parts) and not tied.cites_fix:
        raise Unsupported("the advisory names no function, and its own fix is not cited")
    patches = ", ".join(tied.carrying)
    if names := Functions(inventory, copy, named, found, tied).changed_and_listed() if named else []:
        changed = first_of(names, _MAX_NAMES)
        said = f"{patches} changes {changed}, which accounts for the functions that the advisory names."
        return Standing("patched", "patched_functions", (said,))
    files = first_of(list(dict.fromkeys(each.path for each in found)), _MAX_NAMES)
    return Standing("patched", "cited_fix", (f"{patches} cites the advisory's fix, and changes {files}.",))


def _is_telling(change: Changed) -> bool:
    """What nothing calls yet cannot be the fix by itself."""
    if change.name:
        return bool(change.before.lines)
    lines = set(change.before.lines) ^ set(change.after.lines)
    return bool(set(change.before.lines) - set(change.after.lines)) and not all(map(_INERT.match, lines))


def _doubts(
    inventory: Inventory, copy: Declared, parts: Sequence[Part], tied: Ties, found: Sequence[Changed]
) -> Iterator[str]:
    source = inventory.source
    touched = [
        path for path, patches in inventory.patched_in(copy).items() if set(patches) & {*tied.carrying}
    ]
    changed = list(dict.fromkeys(each.path for each in found))
    others = [path for path in inventory.files_of(copy) if path not in changed]
    vulnerable = (path for path in others if any(part.holds(copy, path) for part in parts))
    code = [path for path in vulnerable if built_code(inventory, copy, path) is not None]
    yield from filter(None, map(source.taint, (*touched, *code)))
    yield from filter(None, (inventory.building.why_unused(copy), rewritten_in_build(source, changed)))
    for patch in tied.mentioning:
        if patch not in inventory.downstream.applied:
            yield f"%prep does not apply {patch}, which may be a part of the fix"
        elif patch in inventory.downstream.reverts:
            yield f"{patch} reverts a change, which may be the fix"
    for patch in tied.carrying:
        if path := inventory.downstream.lost(patch):
            yield f"the change to {path} does not last to the end of %prep"
    if copy.component.ecosystem != "Go":
        yield from _twins(inventory, copy, code, found)
    yield from sorted(source.files.failed_patches)


def _missing(inventory: Inventory, copy: Declared, tied: Ties, every: Sequence[Changed]) -> Iterator[str]:
    """Signs that a part of the fix was lost in backporting."""
    files = inventory.files_of(copy)
    for patch in tied.carrying:
        cut = inventory.downstream.cut(patch)
        # A diffstat names upstream's paths or the package's, but `/util.go` is not `/inner/util.go`.
        for path in (path for path in files if f"/{path}".endswith(cut)):
            inner = path.removeprefix(f"{copy.directory}")
            is_meant = any(f"/{path}".endswith(end) and end.endswith(inner) for end in cut)
            if (is_meant or path in inventory.downstream.patched) and built_code(inventory, copy, path):
                yield f"{patch} changes less of {path} than its diffstat lists"
    for new in (each for each in every if each.path.endswith(".go") and each.name and not each.before.lines):
        name, folder = new.name[-1], posixpath.dirname(new.path)
        if name[:1].islower() and name != "init":
            near = (path for path in files if posixpath.dirname(path) == folder)
            pieces = (outline(path, built_code(inventory, copy, path) or b"").items() for path in near)
            others = (code.lines for each in pieces for own, code in each if own != new.name)
            if not any(has_word(line, name.encode()) for lines in others for line in lines):
                yield f"nothing calls {name}, which is added to {new.path}"


def _twins(
    inventory: Inventory, copy: Declared, unchanged: Sequence[str], found: Sequence[Changed]
) -> Iterator[str]:
    """A package often ships its code again, bundled or for another kind of module."""
    samples = [(_long_lines(each.before.lines), _long_lines(each.after.lines)) for each in found]
    for path in unchanged:
        pieces = outline(path, built_code(inventory, copy, path) or b"").values()
        lines = _long_lines(line for each in pieces for line in each.lines)
        is_bundle = copy.component.ecosystem == "npm" and _BUNDLE.search(
            path.removeprefix(f"{copy.directory}")
        )
        if is_bundle or any(
            3 * len(old & lines) > 2 * len(old) > 2 and not new <= lines for old, new in samples
        ):
            yield f"{path} may hold the same code, and is not changed"


def _long_lines(lines: Iterable[bytes]) -> set[bytes]:
    return {line.strip() for line in lines if len(line.strip()) >= _MIN_LINE_BYTES}
