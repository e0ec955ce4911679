"""What the package's own patches have to do with a fix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cve_agent.package.patches.diff import Edit, FileDiff, split_lines
from cve_agent.package.patches.render import hunks_of
from cve_agent.package.source.tree import File
from cve_agent.package.syntax.scope import extent, scope_at
from cve_agent.package.syntax.text import Text, fragment
from cve_agent.remedies.backport.fit import EditFit, State
from cve_agent.remedies.backport.likeness import alike, is_telling
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.pattern import Wanted
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.site import KnownSite
from cve_agent.remedies.backport.upstream import UpstreamCommit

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


def _downstream_changes(overlay: Overlay, path: str) -> list[tuple[str, Counter[bytes], Counter[bytes]]]:
    """For each patch to the file, newest first: its name, and the lines that it added and removed."""
    file = overlay.base.files.get(path)
    return overlay.text(path).remember(("patches", file), lambda: list(_changes_of(file))) if file else []


def _changes_of(file: File) -> Iterator[tuple[str, Counter[bytes], Counter[bytes]]]:
    after = (
        Counter(file.read().split(b"\n")) if any(version.patch for version in file.history()) else Counter()
    )
    for version in filter(lambda each: each.patch, file.history()):
        before = Counter(version.earlier.read().split(b"\n") if version.earlier else ())
        gained: Counter[bytes] = Counter()
        for line in {line for line, _ in after.items() ^ before.items()}:
            gained[b"".join(line.split())] += after[line] - before[line]
        yield version.patch or "", +gained, -gained
        after = before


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


def is_carried(undone: CommitFit, file: FileFit, edit: EditFit) -> bool:
    """Whether a downstream patch made that very edit, in the part of the function where upstream did."""
    if not (edit.place and edit.wanted and isinstance(site := edit.wanted.site, KnownSite)):
        return False
    text, found = undone.before.text(file.path), edit.place.edit
    if scope_at(text, found.start).arms != site.scope.arms:
        return False
    added, removed = (
        set(_telling(text.lines[found.start : found.end], text)),
        set(_telling(found.lines, text)),
    )
    changes = _downstream_changes(undone.before, file.path)
    return bool(added ^ removed) and any(
        added - removed <= plus.keys() and removed - added <= minus.keys() for _, plus, minus in changes
    )


def before_likely_carriers(overlay: Overlay, fits: Sequence[CommitFit]) -> Iterator[Overlay]:
    """The source as it was before each of the patches that share most changed lines with the fix."""
    files = {file.path: file for fit in fits for file in fit.sources if overlay.original(file.path)}
    shared: Counter[str] = Counter()
    for fit in fits:
        for file in filter(lambda each: each.path in files, fit.sources):
            edits = [
                (hunk.old[edit.start : edit.end], edit.lines)
                for hunk in file.diff.hunks
                for edit in hunk.edits
            ]
            minus, plus = ({line for each in edits for line in _flat(each[side])} for side in (0, 1))
            for name, added, removed in _downstream_changes(overlay, file.path):
                shared[name] += len((plus - minus) & added.keys()) + len((minus - plus) & removed.keys())
    likely = [name for name, count in shared.most_common(len(fits) + 2) if count]
    order = list(dict.fromkeys(step.file for step in overlay.base.scripts.spec.builds[0].stack))
    for first in sorted(likely, key=order.index, reverse=True):
        left_out = set(order[order.index(first) :])
        versions = {
            path: next(
                (each for each in overlay.base.files[path].history() if each.patch not in left_out), None
            )
            for path in files
        }
        yield overlay.with_files(
            {path: version.read() if version else None for path, version in versions.items()}
        )


def _flat(lines: Sequence[bytes]) -> set[bytes]:
    return set(filter(is_telling, (b"".join(line.split()) for line in lines)))


def as_commit(fit: CommitFit) -> UpstreamCommit:
    """What was fitted of the commit's source files, as if upstream had made it on the packaged ones."""
    changes = [change for file in fit.sources for change in file.changes]
    files = tuple(
        FileDiff(
            None if change.before is None else change.path,
            None if change.deletes else change.path,
            tuple(hunks_of(split_lines(change.before or b""), change.edits)),
            raw=change.path.encode(errors="surrogateescape") + b"\n",
        )
        for change in changes
    )
    return replace(fit.commit, files=files, read_file=fit.after.read, history=None)


def near_duplicate(commit: CommitFit) -> str | None:
    """Says so if a downstream patch already put most of what an edit adds into the same function."""
    for path, text, edit in _fitting(commit):
        new = set(_telling(edit.lines, text)) - set(_telling(text.lines[edit.start : edit.end], text))
        rows = extent(text, edit.start)
        # A new function may well read like its neighbours; the guard sees that it is not defined twice.
        if text.has_braces and not scope_at(text, edit.start).definitions and b"{" in b"".join(edit.lines):
            continue
        found = new.intersection(b"".join(line.split()) for line in text.lines[rows.start : rows.stop])
        if 2 * len(found) <= len(new):
            continue
        for name, added, _ in _downstream_changes(commit.before, path):
            if 2 * len(found & added.keys()) > len(new):
                return f"the fix applies, but {name} already added such lines to that function of {path}"
    return None


def begun_downstream(commit: CommitFit) -> str | None:
    """Says so if patches have added one of the fix's imports, and changed a function that it changes."""
    for file in commit.sources:
        text, released = commit.before.text(file.path), commit.before.original(file.path)
        imports = (
            edit.wanted.added.code
            for edit in file.edits
            if edit.state is State.PRESENT and edit.wanted and edit.wanted.only_adds_imports
        )
        if not released or all(map(released.code_index.find, imports)):
            continue
        for rows in (extent(text, edit.place.edit.start) for edit in file.essential if edit.place):
            if (code := text.code_between(rows.start, rows.stop)) and not released.code_index.find(code):
                return (
                    f"the fix applies, but patches have added its import to {file.path} and changed that code"
                )
    return None


def has_remnants(undone: Sequence[CommitFit]) -> bool:
    """Whether the function still has a line like one that the fix removes, and that upstream's has not."""
    for commit in undone:
        for file in commit.sources:
            text = commit.before.text(file.path)
            for edit in file.essential:
                if edit.place and edit.wanted and _has_remnant(text, edit.place.edit.start, edit.wanted):
                    return True
    return False


def _has_remnant(text: Text, gap: int, reversal: Wanted) -> bool:
    rows = extent(text, gap)
    remaining = Counter(text.code_between(rows.start, rows.stop)[: _MAX_COMPARED * 5])
    if isinstance(site := reversal.site, KnownSite):
        rows = extent(site.text, site.row)
        remaining -= Counter(site.text.code_between(rows.start, rows.stop))
    removed = filter(is_telling, reversal.added.code[:_MAX_COMPARED])
    return any(alike(key, line) for key in removed for line in remaining)
