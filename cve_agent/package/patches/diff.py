"""The parts of a unified diff. Text stays bytes, and every line keeps its own ending."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple


def split_lines(data: bytes) -> list[bytes]:
    """Split at LF alone, as patch and git do; `bytes.splitlines` also splits at a lone CR."""
    return io.BytesIO(data).readlines()


class Edit(NamedTuple):
    """One run of changed lines, as a slice of a file or of a hunk's old side, and what replaces it."""

    start: int
    end: int
    lines: tuple[bytes, ...]


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    """Both count from 0 and name the first line of their side, or the gap where an empty side lies."""
    heading: bytes
    """The text after the second `@@`: usually the start of the enclosing function."""
    lines: tuple[bytes, ...]
    """Each begins with a space, `-` or `+`."""

    @cached_property
    def old(self) -> list[bytes]:
        return [line[1:] for line in self.lines if not line.startswith(b"+")]

    @cached_property
    def new(self) -> list[bytes]:
        return [line[1:] for line in self.lines if not line.startswith(b"-")]

    @cached_property
    def edits(self) -> list[Edit]:
        """The runs of changed lines, placed in `old`."""
        edits: list[Edit] = []
        start = position = 0
        added: list[bytes] = []
        for line in (*self.lines, b" "):
            if line.startswith(b"+"):
                added.append(line[1:])
                continue
            if line.startswith(b" "):
                if added or start < position:
                    edits.append(Edit(start, position, tuple(added)))
                start, added = position + 1, []
            position += 1
        return edits

    @property
    def header(self) -> bytes:
        old, new = _range(self.old_start, len(self.old)), _range(self.new_start, len(self.new))
        return (b"@@ -%s +%s @@ %s" % (old, new, self.heading)).rstrip()

    def reversed(self) -> "Hunk":
        opposite = {b"+": b"-", b"-": b"+", b" ": b" "}
        lines = tuple(opposite[line[:1]] + line[1:] for line in self.lines)
        return Hunk(self.new_start, self.old_start, self.heading, lines)


def _range(start: int, count: int) -> bytes:
    return b"%d" % (start + 1) if count == 1 else b"%d,%d" % (start + bool(count), count)


@dataclass(frozen=True)
class FileDiff:
    old_path: str | None
    new_path: str | None
    """As written, `a/` and `b/` included. None on the side where the file does not exist."""
    hunks: tuple[Hunk, ...] = ()
    old_mode: str | None = None
    new_mode: str | None = None
    renamed: bool = False
    copied: bool = False
    obstacle: str | None = None
    """Why `hunks` is not the whole change: it is binary, say, or malformed."""
    raw: bytes = field(default=b"", repr=False)

    def reversed(self) -> "FileDiff":
        hunks = tuple(hunk.reversed() for hunk in self.hunks)
        return FileDiff(
            self.new_path,
            self.old_path,
            hunks,
            self.new_mode,
            self.old_mode,
            self.renamed,
            self.copied,
            self.obstacle,
            self.raw,
        )


class Patch(NamedTuple):
    preamble: bytes
    files: tuple[FileDiff, ...]
    hides_diff: bool
    """Text outside `files` holds something that GNU patch would apply too, such as an indented diff."""


def strip_path(path: str, count: int | None) -> str | None:
    """The path as `-p` leaves it; None if it has too few components. Without `-p`, the base name."""
    first, *rest = path.split("/")
    parts = [first, *filter(None, rest)]
    return parts[-1] if count is None else "/".join(parts[count:]) or None


def apply_edits(lines: list[bytes], edits: list[Edit]) -> list[bytes]:
    """The edits are in order and do not overlap."""
    result: list[bytes] = []
    position = 0
    for edit in edits:
        result += lines[position : edit.start]
        result += edit.lines
        position = edit.end
    return result + lines[position:]
