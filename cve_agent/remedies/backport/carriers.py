"""What the package's own patches have to do with a fix."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cve_agent.package.patches.diff import Edit
from cve_agent.package.syntax.scope import extent
from cve_agent.package.syntax.text import Text, fragment
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.likeness import alike, is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit

_MAX_COMPARED = 200


def _fitting(commit: CommitFit) -> Iterator[tuple[str, Text, Edit]]:
    for file in commit.sources:
        for edit in file.essential:
            if edit.place and edit.state is State.FITS:
                yield file.path, commit.before.text(file.path), edit.place.edit


def _telling(lines: Sequence[bytes], text: Text) -> list[bytes]:
    """Those of the lines that are more than a comment or a brace, without their white space."""
    keys = fragment(list(lines), text.language).keys
    return [b"".join(line.split()) for line, key in zip(lines, keys, strict=True) if is_telling(key)]


def _downstream_changes(overlay: Overlay, path: str) -> Iterator[tuple[str, Counter[bytes], Counter[bytes]]]:
    """For each patch to the file, newest first: its name, and the lines that it added and removed."""
    file = overlay.base.files.get(path)
    for version in file.history() if file else ():
        if version.patch:
            after = Counter(version.read().split(b"\n"))
            before = Counter(version.earlier.read().split(b"\n") if version.earlier else ())
            added, removed = (
                Counter(b"".join(line.split()) for line in lines.elements())
                for lines in (after - before, before - after)
            )
            yield version.patch, added - removed, removed - added


def carriers(overlay: Overlay, undone: Sequence[CommitFit]) -> list[str]:
    """The downstream patches that made those changes of the fix that are present."""
    present: dict[str, tuple[set[bytes], set[bytes]]] = {}
    for path, text, edit in (found for commit in undone for found in _fitting(commit)):
        added, removed = present.setdefault(path, (set(), set()))
        added.update(_telling(text.lines[edit.start : edit.end], text))
        removed.update(_telling(edit.lines, text))
    found: list[str] = []
    for path, (added, removed) in present.items():
        added, removed = added - removed, removed - added
        for name, patch_added, patch_removed in _downstream_changes(overlay, path):
            if added & patch_added.keys() or removed & patch_removed.keys():
                found.append(name)
                added, removed = added - patch_added.keys(), removed - patch_removed.keys()
    return sorted(set(found))


def near_duplicate(commit: CommitFit) -> str | None:
    """Says so if a downstream patch already put most of what an edit adds into the same function."""
    for path, text, edit in _fitting(commit):
        new = set(_telling(edit.lines, text)) - set(_telling(text.lines[edit.start : edit.end], text))
        rows = extent(text, edit.start)
        found = new.intersection(b"".join(line.split()) for line in text.lines[rows.start : rows.stop])
        if 2 * len(found) <= len(new):
            continue
        for name, added, _ in _downstream_changes(commit.before, path):
            if 2 * len(found & added.keys()) > len(new):
                return f"the fix applies, but {name} already added such lines to that function of {path}"
    return None


def has_remnants(undone: Sequence[CommitFit]) -> bool:
    """Whether the function still has a line like one that the fix removes."""
    for _, text, edit in (found for commit in undone for found in _fitting(commit)):
        rows = extent(text, edit.start)
        remaining = text.code_between(rows.start, rows.stop)[: _MAX_COMPARED * 5]
        removed = filter(is_telling, fragment(list(edit.lines[:_MAX_COMPARED]), text.language).code)
        if any(alike(key, line) for key in removed for line in remaining):
            return True
    return False
