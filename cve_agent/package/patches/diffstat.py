"""Compares a commit's diff with its diffstat, which shows when a copy has lost a file or a hunk."""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.patches.parse import BINARY, read_name

_ENTRY = re.compile(rb" (\S[^\n]{0,1000}?) \| ++(?:(\d{1,9})(?: ++[-+!]*+)?|Bin\b.*)\r?")
_SUMMARY = re.compile(
    rb"^ \d+ files? changed.*\n(?: (?:create|delete|rename|copy|mode|rewrite) .*\n)*+", re.M
)


def shortfall(preamble: bytes, files: Sequence[FileDiff]) -> str | None:
    """What the diffstat lists and the diff lacks. Counts decide, since people edit the paths in a patch."""
    entries = _entries(preamble)
    if not entries:
        return None
    # Backwards, so that the paths that end alike sort together.
    ends = sorted((f"/{diff.new_path or diff.old_path}"[::-1], index) for index, diff in enumerate(files))
    changed = [_changed(diff) for diff in files]
    absent = []
    for name, count in entries:
        end = _ending(name)[::-1]
        first = bisect_left(ends, (end, 0))
        matches = [index for path, index in ends[first : first + 2] if path.startswith(end)]
        absent += [] if matches else [name]
        if len(matches) == 1 and not files[matches[0]].obstacle and (held := changed[matches[0]]) < count:
            return f"its diffstat counts {count} changed lines in {name[:200]!r}, but its diff has {held}"
    if len(files) < len(entries):
        which = f"; {absent[0][:200]!r} is missing" if absent else ""
        return f"its diffstat lists {len(entries)} files, but its diff has {len(files)}{which}"
    listed, held = sum(count for _, count in entries), sum(changed)
    if held < listed and all(diff.obstacle in (None, BINARY) for diff in files):
        return f"its diffstat counts {listed} changed lines, but its diff has {held}"
    return None


def without_diffstat(prose: bytes) -> bytes:
    """For a patch whose counts have changed."""
    lines = _SUMMARY.sub(b"", prose).split(b"\n")
    return (
        b"\n".join(line for line in lines if not _ENTRY.fullmatch(line)) if _SUMMARY.search(prose) else prose
    )


def cut_files(prose: bytes, files: Sequence[FileDiff]) -> list[str]:
    """The endings of the paths whose diffs are absent, or smaller than a patch's diffstats say."""
    listed: Counter[str] = Counter()
    start = 0
    for summary in _SUMMARY.finditer(prose):
        for name, count in _entries(prose[start : (start := summary.end())]):
            listed[_ending(name)] += count
    held: Counter[str] = Counter()
    for diff in files:
        path, size = f"/{diff.new_path or diff.old_path}", _changed(diff)
        held.update({path[start:]: size for start in range(len(path)) if path[start:] in listed})
    return [end for end, count in listed.items() if "/" in end and count > held[end]]


def _entries(preamble: bytes) -> list[tuple[str, int]]:
    """Of the last diffstat, unless the message only quotes it."""
    *_, summary = None, *_SUMMARY.finditer(preamble)
    if summary is None:
        return []
    before, after = preamble[: summary.start()], preamble[summary.end() :]
    if b"\n---\n" not in b"\n" + before and after.strip():
        return []
    entries = []
    for line in reversed(before.split(b"\n")[:-1]):
        if not (found := _ENTRY.fullmatch(line)):
            break
        entries.append((os.fsdecode(found[1].rstrip()), int(found[2] or 0)))
    return entries[::-1]


def _ending(name: str) -> str:
    """How the new path ends. git writes `.../end/of/path`, `old => new` and `dir/{old => new}/file`."""
    if " => " in name or name.startswith("..."):
        new = name.removeprefix("...").rpartition(" => ")[2]
        return new.replace("}", "").strip('"')
    return f"/{read_name(os.fsencode(name))}"


def _changed(diff: FileDiff) -> int:
    return sum(line[:1] != b" " for hunk in diff.hunks for line in hunk.lines)
