"""Adds to a fix the imports and small functions that upstream's file had by then and this release's lacks."""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, FileDiff
from cve_agent.package.patches.render import hunks_of
from cve_agent.package.syntax.imports import bound_name, import_rows
from cve_agent.package.syntax.languages import suffix_of
from cve_agent.package.syntax.scope import definitions_named
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.likeness import shown
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.upstream import UpstreamCommit

_MAX_HELPER_LINES = 40


class _Supply(NamedTuple):
    rows: range
    """In upstream's file before the fix."""
    note: str


_Search = Callable[[Overlay, str, Text, bytes], _Supply | None]


def with_imports(fits: Sequence[CommitFit], missing: Collection[bytes]) -> list[UpstreamCommit] | None:
    """None if no import brings any of the names that the guard found lacking."""
    return _supplied(fits, missing, _import)


def with_helpers(fits: Sequence[CommitFit], missing: Collection[bytes]) -> list[UpstreamCommit] | None:
    """None if none of those names is a small function of a file that the fix changes."""
    return _supplied(fits, missing, _helper)


def _supplied(
    fits: Sequence[CommitFit], missing: Collection[bytes], search: _Search
) -> list[UpstreamCommit] | None:
    """Each name comes with the first commit that uses it in a file."""
    done: set[tuple[str, bytes]] = set()
    commits = []
    for fit in fits:
        diffs, contents, notes = {}, {}, []
        for file in fit.sources:
            if not (versions := fit.commit.versions(file.diff)):
                continue
            names = sorted(name for name in _used(file) if name in missing and (file.path, name) not in done)
            found = {name: search(fit.after, file.path, versions.before, name) for name in names}
            supplies = {
                name: each for name, each in found.items() if each and _is_apart(file.diff, each.rows)
            }
            if supplies:
                done.update((file.path, name) for name in supplies)
                diffs[file.diff] = _also_adding(file.diff, versions.before, [*supplies.values()])
                contents[file.diff.new_path] = b"".join(versions.after.lines)
                notes += [f"{file.path}: {each.note}" for each in supplies.values()]
        commits.append(fit.commit.rewritten(diffs, contents, notes))
    return commits if done else None


def _used(file: FileFit) -> set[bytes]:
    added = (edit.wanted.added for edit in file.essential if edit.wanted)
    return {word for text in added for key in text.code for word in words(key)}


def _import(overlay: Overlay, path: str, upstream: Text, name: bytes) -> _Supply | None:
    text = overlay.text(path)
    if name in (bound_name(text, row) for row in import_rows(text)):
        return None
    # A variable may hide a module of its name, and may be what the release lacks.
    as_value = re.compile(rb"(?<![\w.\"'/])%s(?![\w.(])" % re.escape(name))
    rows = set(upstream.rows_with(name)).difference(import_rows(upstream))
    if name[:1].islower() and any(as_value.search(upstream.bare[row]) for row in rows):
        return None
    for row in import_rows(upstream):
        if bound_name(upstream, row) == name and _is_available(overlay, path, upstream, row):
            return _Supply(range(row, row + 1), f"the import `{shown(upstream.keys[row])}` is added")
    return None


def _helper(overlay: Overlay, path: str, upstream: Text, name: bytes) -> _Supply | None:
    """A static function of C or C++, with its comment. The guard then checks its names too."""
    found = definitions_named(upstream, name) if upstream.is_c else []
    if len(found) != 1 or not found[0].signature.startswith(b"static") or not found[0].is_function:
        return None
    start, stop = found[0].rows.start, found[0].rows.stop
    if stop - start > _MAX_HELPER_LINES or definitions_named(overlay.text(path), name):
        return None
    while start and upstream.lines[start - 1].strip() and not upstream.keys[start - 1]:
        start -= 1
    stop += upstream.lines[stop : stop + 1] in ([b"\n"], [b"\r\n"])
    return _Supply(range(start, stop), f"upstream's `{shown(name)}` is added, since the fix calls it")


def _is_available(overlay: Overlay, path: str, upstream: Text, row: int) -> bool:
    """From the standard library; in Go, also a dependency that the release imports elsewhere.

    One of the project's own modules could close a cycle.
    """
    line = upstream.lines[row]
    if suffix_of(path) == ".java":
        return line.startswith(b"import java.")
    if suffix_of(path) != ".go":
        return line.split()[1].partition(b".")[0].decode(errors="replace") in sys.stdlib_module_names
    package = line.split(b'"')[1]
    if b"." not in package.partition(b"/")[0]:
        return True
    own = (re.search(rb"(?m)^module\s+(\S+)", overlay.read(each) or b"") for each in overlay.named("go.mod"))
    modules = [found[1] for found in own if found]
    if not modules or any(package.startswith(module) for module in modules):
        return False
    others = (each for each in overlay.paths() if each.endswith(".go") and not each.endswith("_test.go"))
    return any(b'"%s"\n' % package in (overlay.read(each) or b"") for each in others)


def _edits(diff: FileDiff) -> list[Edit]:
    return [
        Edit(hunk.old_start + edit.start, hunk.old_start + edit.end, edit.lines)
        for hunk in diff.hunks
        for edit in hunk.edits
    ]


def _is_apart(diff: FileDiff, rows: range) -> bool:
    """Whether the fix leaves those lines as they are."""
    return not any(edit.start < rows.stop and rows.start < edit.end for edit in _edits(diff))


def _also_adding(diff: FileDiff, before: Text, supplies: list[_Supply]) -> FileDiff:
    """The diff from upstream's file without those lines."""
    rows = {row for each in supplies for row in each.rows}
    added = [Edit(r.start, r.stop, tuple(before.lines[r.start : r.stop])) for r, _ in supplies]

    def shifted(gap: int) -> int:
        return gap - sum(row < gap for row in rows)

    edits = (Edit(shifted(start), shifted(end), lines) for start, end, lines in sorted(_edits(diff) + added))
    lines = [line for row, line in enumerate(before.lines) if row not in rows]
    return replace(diff, hunks=tuple(hunks_of(lines, tuple(edits))))
