"""Three-way merge: upstream's file before the fix shows where a hunk belongs in the packaged one."""

from collections.abc import Sequence

from cve_agent.base.process import run_git
from cve_agent.base.scratch import scratch_dir
from cve_agent.package.patches.diff import Edit, Hunk, split_lines
from cve_agent.package.patches.exact import apply_unambiguous, occurrences
from cve_agent.package.patches.parse import parse_patch
from cve_agent.remedies.backport.anchor import position_of
from cve_agent.remedies.backport.locate import Method, Miss, Place
from cve_agent.remedies.backport.scope import Relation, relation, scope_at
from cve_agent.remedies.backport.text import Text


def merged_places(
    text: Text, hunks: Sequence[Hunk], upstream_after: bytes | None, located: list[list[Place | Miss]]
) -> list[list[Place | Miss]]:
    """`located`, with a place for each missed edit that git would merge cleanly inside the same function."""
    before = upstream_after and apply_unambiguous(upstream_after, [hunk.reversed() for hunk in hunks])
    if not before:
        return located
    base = Text(split_lines(before), text.syntax)
    if any(base.lines[hunk.old_start : hunk.old_start + len(hunk.old)] != hunk.old for hunk in hunks):
        return located
    drift = _drift(before, b"".join(text.lines))
    if drift is None:
        return located
    return [
        [
            _merged(
                text, base, drift, Edit(hunk.old_start + edit.start, hunk.old_start + edit.end, edit.lines)
            )
            or place
            if isinstance(place, Miss)
            else place
            for edit, place in zip(hunk.edits, places, strict=True)
        ]
        for hunk, places in zip(hunks, located, strict=True)
    ]


def _drift(base: bytes, packaged: bytes) -> tuple[Hunk, ...] | None:
    with scratch_dir() as folder:
        (folder / "base").write_bytes(base)
        (folder / "packaged").write_bytes(packaged)
        done = run_git("diff", "--no-index", "--text", "--histogram", "-U0", "base", "packaged", cwd=folder)
    if done.returncode != 1:
        return None if done.returncode else ()
    return parse_patch(done.stdout).files[0].hunks


def _merged(text: Text, base: Text, drift: tuple[Hunk, ...], edit: Edit) -> Place | None:
    shift = 0
    for change in drift:
        if change.old_start > edit.end:
            break
        # As in git, changes that merely touch are a conflict.
        if change.old_start + len(change.old) >= edit.start:
            return None
        shift += len(change.new) - len(change.old)
    if relation(scope_at(base, edit.start), text, edit.start + shift) is not Relation.SAME:
        return None
    # Where this release has more copies of the code than upstream had, the others would stay unfixed.
    lines = base.code[max(position_of(base, edit.start) - 1, 0) : position_of(base, edit.end) + 1]
    if lines and len(occurrences(text.code, lines)) > len(occurrences(base.code, lines)):
        return None
    return Place(Edit(edit.start + shift, edit.end + shift, edit.lines), Method.MERGED)
