"""Reads a patch file: git's diffs and the plain unified ones of older tools."""

import codecs
import os
import re
from dataclasses import dataclass, field

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff, Hunk, Patch, split_lines

BINARY = "it is a binary change"
_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_GIT_HEADER = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|rename from|rename to|copy from|copy to|index"
    rb"|similarity index|dissimilarity index) (.*)"
)
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*)"')
_TIMESTAMP = re.compile(rb" (\d{4}-\d\d-\d\d \d\d:|(Mon|Tue|Wed|Thu|Fri|Sat|Sun) [A-Z][a-z]{2} )")
_EPOCH = re.compile(rb"\s(1970-01-01|1969-12-31) \d\d:\d\d:00")
# The start of a unified, context or normal hunk, as GNU patch finds it under any indentation.
_STRAY_HUNK = re.compile(rb"[ \tX]*(@@ -\d|\*{8,}\r?\n[ \tX]*\*\*\* \d|\d[\d,]*[acd][\d,]+\r?\n[ \tX]*[<>] )")


def parse_patch(data: bytes) -> Patch:
    """Raises Unsupported if the data holds no diff. A damaged file section gets an `obstacle`."""
    lines = split_lines(data)
    files: list[FileDiff] = []
    first = position = 0
    hides_diff = False
    while position < len(lines):
        if _starts_file(lines, position):
            first = first if files else position
            diff, position = _read_file(lines, position)
            files.append(diff)
        else:
            hides_diff = hides_diff or bool(_STRAY_HUNK.match(b"".join(lines[position : position + 2])))
            position += 1
    if not files:
        raise Unsupported("it holds no unified diff")
    return Patch(b"".join(lines[:first]), tuple(files), hides_diff)


def _at(lines: list[bytes], position: int) -> bytes:
    return lines[position] if position < len(lines) else b""


def _starts_file(lines: list[bytes], position: int) -> bool:
    if lines[position].startswith(b"diff --git "):
        following = _at(lines, position + 1)
        return bool(_GIT_HEADER.match(following)) or following.startswith(b"--- ")
    return _has_names(lines, position)


def _has_names(lines: list[bytes], position: int) -> bool:
    marker = _at(lines, position)[:4]
    if marker == b"--- ":
        return _at(lines, position + 1).startswith(b"+++ ") and _at(lines, position + 2).startswith(b"@@ ")
    return (
        marker == b"*** "
        and _at(lines, position + 1).startswith(b"--- ")
        and _at(lines, position + 2).startswith(b"********")
    )


@dataclass
class _Section:
    old: str | None = None
    new: str | None = None
    headers: dict[bytes, bytes] = field(default_factory=dict)
    hunks: list[Hunk] = field(default_factory=list)
    obstacle: str | None = None


def _read_file(lines: list[bytes], start: int) -> tuple[FileDiff, int]:
    section = _Section()
    position = _read_git_header(lines, start, section) if lines[start].startswith(b"diff ") else start
    if _has_names(lines, position) and not section.obstacle:
        section.old, section.new = read_name(lines[position][4:]), read_name(lines[position + 1][4:])
        position = _read_hunks(lines, position + 2, section)
    elif not section.obstacle and not section.headers.keys() - {b"index"}:
        section.obstacle = "its diff is cut short"
    if section.obstacle:
        position = max(position, start + 1)
        while position < len(lines) and not _starts_file(lines, position):
            position += 1
    headers = section.headers
    kept_mode = headers.get(b"index", b"").partition(b" ")[2]
    old_mode = headers.get(b"old mode") or headers.get(b"deleted file mode") or kept_mode
    new_mode = headers.get(b"new mode") or headers.get(b"new file mode") or kept_mode
    diff = FileDiff(
        old_path=None if b"new file mode" in headers else section.old,
        new_path=None if b"deleted file mode" in headers else section.new,
        hunks=tuple(section.hunks),
        old_mode=os.fsdecode(old_mode) or None,
        new_mode=os.fsdecode(new_mode) or None,
        renamed=b"rename from" in headers,
        copied=b"copy from" in headers,
        obstacle=section.obstacle,
        raw=b"".join(lines[start:position]),
    )
    return diff, position


def _read_git_header(lines: list[bytes], start: int, section: _Section) -> int:
    position = start + 1
    while header := _GIT_HEADER.match(_at(lines, position)):
        section.headers[header[1]] = header[2].rstrip(b"\r")
        position += 1
    moved_from = section.headers.get(b"rename from") or section.headers.get(b"copy from")
    section.old, section.new = _git_names(lines[start][len(b"diff --git ") :].rstrip(b"\r\n"), moved_from)
    if _at(lines, position).startswith((b"GIT binary patch", b"Binary files ")):
        section.obstacle = BINARY
    return position


def _git_names(text: bytes, moved_from: bytes | None) -> tuple[str | None, str | None]:
    """The two names may hold spaces, so the split needs the old name, or both being the same."""
    if quoted := _QUOTED.match(text):
        middle = quoted.end()
    elif moved_from and moved_from + b" " in text:
        middle = text.index(moved_from + b" ") + len(moved_from)
    else:
        middle = text.index(b" ") if text.count(b" ") == 1 else len(text) // 2
    return read_name(text[:middle]), read_name(text[middle + 1 :])


def read_name(text: bytes) -> str | None:
    if _EPOCH.search(text):
        return None
    if quoted := _QUOTED.match(text):
        name = codecs.decode(quoted[1], "unicode_escape").encode("latin-1")
    else:
        name = _TIMESTAMP.split(text.partition(b"\t")[0], maxsplit=1)[0].strip()
    return None if name == b"/dev/null" else os.fsdecode(name)


def _read_hunks(lines: list[bytes], position: int, section: _Section) -> int:
    if lines[position].startswith(b"*"):
        section.obstacle = "it is a context diff, not a unified one"
        return position
    # Where the header lines end in CRLF, the whole file was converted, and GNU patch undoes that.
    converted = lines[position - 1].endswith(b"\r\n")
    while _at(lines, position).startswith(b"@@ "):
        hunk, end = _read_hunk(lines, position, converted)
        if hunk is None:
            section.obstacle = f"the hunk at line {position + 1} of the patch is malformed or cut short"
            return position + 1
        section.hunks.append(hunk)
        position = end
    following = _at(lines, position)
    if following.startswith((b"+", b"-")) and not following.startswith((b"--", b"+++ ")):
        section.obstacle = f"line {position + 1} of the patch is a change that lies outside every hunk"
    return position


def _read_hunk(lines: list[bytes], position: int, converted: bool) -> tuple[Hunk | None, int]:
    header = _HUNK.match(lines[position])
    if header is None:
        return None, position
    old_left, new_left = int(header[2] or 1), int(header[4] or 1)
    old_start, new_start = int(header[1]) - bool(old_left), int(header[3]) - bool(new_left)
    body: list[bytes] = []
    position += 1
    while old_left > 0 or new_left > 0:
        line = _at(lines, position)
        if converted and line.endswith(b"\r\n"):
            line = line[:-2] + b"\n"
        sign = line[:1]
        if sign not in (b" ", b"+", b"-"):
            if not line.startswith((b"\n", b"\t", b"\r\n")):
                return None, position
            line = b" " + line  # Mail and editors eat the space before a context line.
        old_left -= sign != b"+"
        new_left -= sign != b"-"
        position += 1
        if position == len(lines):
            line = line.removesuffix(b"\n") + b"\n"
        elif lines[position][:1] == b"\\":
            line, position = line.removesuffix(b"\n"), position + 1
        body.append(line)
    if old_left or new_left:
        return None, position
    return Hunk(max(old_start, 0), max(new_start, 0), header[5].rstrip(), tuple(body)), position
