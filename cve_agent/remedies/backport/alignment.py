"""Pairs the lines, and then the tokens, of upstream's function with those of the packaged one."""

from bisect import bisect_left
from difflib import SequenceMatcher
from typing import NamedTuple

from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.likeness import TOKEN, is_telling
from cve_agent.remedies.backport.site import KnownSite

MAX_TOKENS = 1500
_MAX_LINES = 30_000


class Token(NamedTuple):
    text: bytes
    row: int
    start: int
    end: int


class Window(NamedTuple):
    """The code around an edit in both files, as positions between the nearest lines that they share."""

    upstream: range
    packaged: range


def window_around(text: Text, site: KnownSite, count: int) -> Window | None:
    """Around that many lines of code at the site. None if the packaged file has no one such function."""
    base = site.text
    theirs, ours = range(len(base.code)), range(len(text.code))
    # An edit of a function's header starts in the gap before the function.
    own = site if site.scope.definitions or not count else KnownSite(base, site.row, inclusive=True)
    if definition := own.scope.definition:
        found = own.homes(text)
        found = [each for each in found if each.signature == definition.signature] or found
        if len(found) != 1:
            return None
        theirs, ours = base.positions_of(definition.rows), text.positions_of(found[0].rows)
    if max(len(theirs), len(ours)) > _MAX_LINES:
        return None
    upstream, packaged = text.remember((base, theirs, ours), lambda: _shared(base, theirs, text, ours))
    first = base.position_of(site.row)
    low, high = bisect_left(upstream, first) - 1, bisect_left(upstream, first + count)
    if low < 0 or high == len(upstream):
        return None
    return Window(range(upstream[low] + 1, upstream[high]), range(packaged[low] + 1, packaged[high]))


def _shared(base: Text, theirs: range, text: Text, ours: range) -> tuple[list[int], list[int]]:
    """The positions of equal lines, between two that bound the ranges."""
    matcher = SequenceMatcher(None, base.code[theirs.start : theirs.stop], text.code[ours.start : ours.stop])
    upstream, packaged = [theirs.start - 1], [ours.start - 1]
    for left, right, size in matcher.get_matching_blocks():
        is_last = (left + size, right + size) == (len(theirs), len(ours))
        # Braces alone match anywhere.
        if is_last or any(map(is_telling, base.code[theirs.start + left : theirs.start + left + size])):
            upstream += theirs[left : left + size]
            packaged += ours[right : right + size]
    return [*upstream, theirs.stop], [*packaged, ours.stop]


def tokens_of(text: Text, positions: range | None = None) -> list[Token]:
    """Of those lines of code, or of all; of no more lines than can be compared."""
    rows = text.numbers if positions is None else text.numbers[max(positions.start, 0) : positions.stop]
    return [
        Token(found[0], row, *found.span())
        for row in rows[: MAX_TOKENS + 1]
        for found in TOKEN.finditer(text.bare[row])
    ]


def tokens_around(text: Text, positions: range) -> list[Token]:
    """Of one side of a window, with the shared lines that bound it."""
    return tokens_of(text, range(positions.start - 1, positions.stop + 1))


def spelled(tokens: list[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def compared(left: list[Token], right: list[Token]) -> SequenceMatcher[bytes]:
    return SequenceMatcher(None, spelled(left), spelled(right), autojunk=False)


def paired(left: list[Token], right: list[Token]) -> dict[int, int]:
    """By index. The two starts and the two ends are pairs too."""
    blocks = compared(left, right).get_matching_blocks()
    pairs = {first + step: second + step for first, second, size in blocks for step in range(size)}
    return pairs | {-1: -1, len(left): len(right)}


def offset_of(text: Text, token: Token, first_row: int = 0) -> int:
    """Of the token's start, in the bytes of the lines from that row on."""
    return sum(map(len, text.lines[first_row : token.row])) + token.start
