"""Adds to a fix the imports that upstream's file had by then and this release's lacks."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace

from cve_agent.package.patches.diff import Edit, FileDiff
from cve_agent.package.patches.render import hunks_of
from cve_agent.package.syntax.imports import bound_name, import_rows
from cve_agent.package.syntax.languages import suffix_of
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.likeness import shown
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.upstream import UpstreamCommit


def with_imports(fits: Sequence[CommitFit], missing: Collection[bytes]) -> list[UpstreamCommit] | None:
    """None if no import brings any of the names that the guard found lacking."""
    done: set[tuple[str, bytes]] = set()
    commits = [_with_imports(fit, missing, done) for fit in fits]
    return commits if done else None


def _with_imports(fit: CommitFit, missing: Collection[bytes], done: set[tuple[str, bytes]]) -> UpstreamCommit:
    commit = fit.commit
    diffs, contents, notes = {}, {}, []
    for file in fit.sources:
        if not (versions := commit.versions(file.diff)):
            continue
        rows = [
            row
            for row in _lacking(fit, file, versions.before, missing)
            if (file.path, versions.before.keys[row]) not in done
        ]
        if rows:
            done.update((file.path, versions.before.keys[row]) for row in rows)
            diffs[file.diff] = _also_adding(file.diff, versions.before, rows)
            contents[file.diff.new_path] = b"".join(versions.after.lines)
            notes += [
                f"{file.path}: the import `{shown(versions.before.keys[row])}` is added" for row in rows
            ]
    return commit.rewritten(diffs, contents, notes)


def _lacking(fit: CommitFit, file: FileFit, upstream: Text, missing: Collection[bytes]) -> list[int]:
    added = [edit.wanted.added for edit in file.essential if edit.wanted]
    used = {word for text in added for key in text.code for word in words(key)}.intersection(missing)
    text = fit.after.text(file.path)
    used -= {bound_name(text, row) for row in import_rows(text)}
    changed = {
        hunk.old_start + row
        for hunk in file.diff.hunks
        for edit in hunk.edits
        for row in range(edit.start, edit.end)
    }
    return [
        row
        for row in import_rows(upstream)
        if bound_name(upstream, row) in used and row not in changed
        if _is_available(fit.before, file.path, upstream, row)
    ]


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


def _also_adding(diff: FileDiff, before: Text, rows: list[int]) -> FileDiff:
    """The diff from upstream's file without those lines."""
    edits = [
        Edit(hunk.old_start + edit.start, hunk.old_start + edit.end, edit.lines)
        for hunk in diff.hunks
        for edit in hunk.edits
    ]
    edits += [Edit(row, row + 1, (before.lines[row],)) for row in rows]

    def shifted(gap: int) -> int:
        return gap - sum(row < gap for row in rows)

    moved = (Edit(shifted(start), shifted(end), lines) for start, end, lines in sorted(edits))
    lines = [line for row, line in enumerate(before.lines) if row not in rows]
    return replace(diff, hunks=tuple(hunks_of(lines, tuple(moved))))
