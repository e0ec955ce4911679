"""Rewrites a fix in the words of this release, where its lines and their neighbours name things otherwise.

If upstream's `find(data, key)` is `find(conn, key)` throughout the packaged function, the fix's own calls
become that too. Arithmetic, numbers and types are rewritten only in a returned value: elsewhere a
difference in them may be the flaw.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.package.patches.diff import FileDiff, Hunk
from cve_agent.package.syntax.scope import extent
from cve_agent.package.syntax.text import Text, words
from cve_agent.remedies.backport.alignment import (
    MAX_TOKENS,
    Token,
    compared,
    spelled,
    tokens_around,
    window_around,
)
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.guarded import operands_of
from cve_agent.remedies.backport.likeness import STRUCTURE, TOKEN, shown
from cve_agent.remedies.backport.pattern import Versions, Wanted
from cve_agent.remedies.backport.series import CommitFit, FileFit
from cve_agent.remedies.backport.site import KnownSite
from cve_agent.remedies.backport.upstream import UpstreamCommit

_NAMING = re.compile(rb"(?!\w+_t$|(?:un)?signed$|char$|short$|int$|long$)[A-Za-z_]\w*|->|::|[.,()&]")
_LINE_START = b"\n"
_CONTEXT = 2
_MAX_RUN = 6
_MAX_EDITS = 50
_SHARED = 0.75


class _Spelling(NamedTuple):
    lead: tuple[bytes, ...]
    tokens: tuple[bytes, ...]
    trail: tuple[bytes, ...]
    own: bytes
    """What the release has between `lead` and `trail`."""
    rows: range
    """Upstream's function."""


def respelled(fits: Sequence[CommitFit]) -> list[UpstreamCommit] | None:
    """None if there is nothing to rewrite."""
    commits = [_respelled(fit) for fit in fits]
    return commits if any(new is not fit.commit for new, fit in zip(commits, fits, strict=True)) else None


def _respelled(fit: CommitFit) -> UpstreamCommit:
    commit = fit.commit
    diffs, contents, notes = {}, {}, []
    for file in fit.sources:
        versions, text = commit.versions(file.diff), fit.before.text(file.path)
        misfits = [each.wanted for each in file.essential if each.state is not State.FITS and each.wanted]
        spellings = {each for wanted in misfits[:_MAX_EDITS] for each in _spellings(text, wanted)}
        # One that the fix does away with is a conflict or no matter; the merge judges that.
        spellings = {each for each in spellings if versions and _survives(each, versions.after)}
        if not (versions and spellings):
            continue
        diff, after, changed = _rewritten(file, versions, sorted(spellings, key=lambda each: each[:4]))
        if diff != file.diff:
            diffs[file.diff], contents[file.diff.new_path] = diff, after
            notes += [
                f"{file.path}: `{shown(old)}` is written `{shown(new)}` here" for old, new in changed.items()
            ]
            notes += [] if changed else [f"{file.path}: the lines that it changes are spelled otherwise here"]
    return commit.rewritten(diffs, contents, notes)


def _spellings(text: Text, wanted: Wanted) -> Iterator[_Spelling]:
    site = wanted.site
    if not isinstance(site, KnownSite) or not (function := site.scope.function):
        return
    if not (window := window_around(text, site, len(wanted.removed))):
        return
    theirs, ours = tokens_around(site.text, window.upstream), tokens_around(text, window.packaged)
    if max(len(theirs), len(ours)) > MAX_TOKENS or (matcher := compared(theirs, ours)).ratio() < _SHARED:
        return
    rows = extent(text, text.line_of(window.packaged.start))
    packaged = [_with_start(line) for line in text.bare[rows.start : rows.stop]]
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind != "equal" and start and first and end < len(theirs) and last < len(ours):
            found = _spelling(text, theirs, range(start, end), ours, range(first, last), function.rows)
            # It is the release's way of saying so only if the release never says it upstream's way.
            if found and not any(_places(line, found) for line in packaged):
                yield found


def _spelling(
    text: Text, theirs: list[Token], old: range, ours: list[Token], new: range, rows: range
) -> _Spelling | None:
    row = theirs[old.start].row
    lead = [token.text for token in theirs[max(old.start - _CONTEXT, 0) : old.start] if token.row == row]
    trail = [token.text for token in theirs[old.stop : old.stop + _CONTEXT] if token.row == row]
    changed = spelled(theirs[old.start : old.stop] + ours[new.start : new.stop])
    is_result = b"return" in lead and STRUCTURE.isdisjoint(changed) and trail[:1] in ([b";"], [b")"])
    if not (is_result or all(map(_NAMING.fullmatch, changed))) or not STRUCTURE.isdisjoint(changed):
        return None
    before, after = ours[new.start - 1], ours[new.stop]
    if max(len(old), len(new)) > _MAX_RUN or not trail or (new and ours[new.start].row != after.row):
        return None
    start = before.end if lead and before.row == after.row else ours[new.start].start
    own = text.lines[after.row][start : after.start]
    tokens = tuple(spelled(theirs[old.start : old.stop]))
    return _Spelling(tuple(lead or [_LINE_START]), tokens, tuple(trail), own, rows)


def _survives(spelling: _Spelling, after: Text) -> bool:
    word = max((*spelling.lead, *spelling.tokens, *spelling.trail), key=lambda token: len(token.strip()))
    return any(_places(_with_start(line), spelling) for line in after.bare if word in line)


def _with_start(line: bytes) -> list[bytes]:
    return [_LINE_START, *TOKEN.findall(line)]


def _places(tokens: list[bytes], spelling: _Spelling) -> list[int]:
    sought = [*spelling.lead, *spelling.tokens, *spelling.trail]
    return [
        at
        for at, token in enumerate(tokens)
        if token == sought[0] and tokens[at : at + len(sought)] == sought
    ]


def _line(text: Text, row: int, spellings: list[_Spelling]) -> bytes:
    line, spans = text.lines[row], [(0, 0), *(found.span() for found in TOKEN.finditer(text.bare[row]))]
    cuts = set()
    for each in spellings:
        for at in _places(_with_start(text.bare[row]), each):
            first, after = at + len(each.lead), at + len(each.lead) + len(each.tokens)
            start = spans[first][0] if each.lead == (_LINE_START,) else spans[first - 1][1]
            cuts.add((start, spans[after][0], each.own))
    limit = len(line)
    for start, end, own in sorted(cuts, reverse=True):
        if end <= limit:
            line, limit = line[:start] + own + line[end:], start - 1
    return line


def _rewritten(
    file: FileFit, versions: Versions, spellings: list[_Spelling]
) -> tuple[FileDiff, bytes, dict[bytes, bytes]]:
    """The diff, upstream's file after it, and each added line that is rewritten."""
    after, changed = list(versions.after.lines), {}
    hunks = []
    for hunk, fitted in zip(file.diff.hunks, file.hunks, strict=True):
        # What a new check guards must be upstream's own code, so that stays as it is.
        operands = {name for edit in fitted.edits if edit.made for name in operands_of(edit.made)}
        old, new, lines = hunk.old_start, hunk.new_start, []
        for line in hunk.lines:
            own = [each for each in spellings if old in each.rows]
            mark = line[:1]
            result = _line(versions.after, new, own) if mark == b"+" else _line(versions.before, old, own)
            if mark == b" " and not operands.isdisjoint(words(line)):
                result = line[1:]
            if mark != b"-":
                after[new] = result
            if mark == b"+" and result != line[1:]:
                changed[line[1:].strip()] = result.strip()
            lines.append(mark + result)
            old, new = old + (mark != b"+"), new + (mark != b"-")
        hunks.append(Hunk(hunk.old_start, hunk.new_start, hunk.heading, tuple(lines)))
    return replace(file.diff, hunks=tuple(hunks)), b"".join(after), changed
