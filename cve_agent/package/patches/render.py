"""Writes a git-style diff from edits whose place in the file is known."""

import os
import re
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, Hunk, apply_edits, split_lines

_CONTEXT = 3
_HEADING_BYTES = 80
_HEADING = re.compile(rb"[A-Za-z_$]")


class FileChange(NamedTuple):
    path: str
    before: bytes | None
    """None: the change creates the file."""
    edits: tuple[Edit, ...]
    deletes: bool = False
    old_mode: str | None = None
    new_mode: str | None = None

    @property
    def after(self) -> bytes | None:
        if self.deletes:
            return None
        return b"".join(apply_edits(split_lines(self.before or b""), list(self.edits)))


def render_diff(change: FileChange, strip: int | None = 1) -> bytes:
    """The diff, with as many leading components as `-p` will take off."""
    old, new = (_quoted(f"{side}/" * (strip or 0) + change.path) for side in "ab")
    text = b"diff --git %s %s\n" % (old, new)
    if change.before is None:
        text += b"new file mode %s\n" % (change.new_mode or "100644").encode()
        old = b"/dev/null"
    elif change.deletes:
        text += b"deleted file mode %s\n" % (change.old_mode or "100644").encode()
        text += b"" if change.before else b"index e69de29..0000000\n"  # GNU patch wants the empty blob's id.
        new = b"/dev/null"
    elif change.old_mode and change.new_mode and change.old_mode != change.new_mode:
        text += f"old mode {change.old_mode}\nnew mode {change.new_mode}\n".encode()
    hunks = hunks_of(split_lines(change.before or b""), change.edits)
    if hunks:
        end = b"\t\n" if " " in change.path else b"\n"
        text += b"--- " + old + end + b"+++ " + new + end
    return text + b"".join(render_hunk(hunk) for hunk in hunks)


def render_hunk(hunk: Hunk) -> bytes:
    lines = (
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunk.lines
    )
    return hunk.header + b"\n" + b"".join(lines)


def hunks_of(lines: list[bytes], edits: tuple[Edit, ...]) -> list[Hunk]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(edit)
        elif edit.lines or edit.start < edit.end:
            groups.append([edit])
    hunks: list[Hunk] = []
    growth = searched = 0
    heading = b""
    for group in groups:
        start = position = max(group[0].start - _CONTEXT, 0)
        body: list[bytes] = []
        for edit in group:
            body += (b" " + line for line in lines[position : edit.start])
            body += (b"-" + line for line in lines[edit.start : edit.end])
            body += (b"+" + line for line in edit.lines)
            position = edit.end
        body += (b" " + line for line in lines[position : position + _CONTEXT])
        heading = next(filter(_HEADING.match, reversed(lines[searched:start])), heading)
        hunks.append(Hunk(start, start + growth, heading[:_HEADING_BYTES].rstrip(), tuple(body)))
        growth += len(hunks[-1].new) - len(hunks[-1].old)
        searched = start
    return hunks


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"%s"' % escaped
