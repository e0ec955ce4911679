"""Three-way merge by tokens: upstream's file shows which tokens of the packaged one an edit changes."""

from bisect import bisect_left
from difflib import SequenceMatcher
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, split_lines
from cve_agent.package.syntax.scope import scope_of
from cve_agent.package.syntax.text import Text, fragment
from cve_agent.remedies.backport.likeness import TOKEN, alike, is_telling
from cve_agent.remedies.backport.pattern import EDGE, Method, Place, Wanted
from cve_agent.remedies.backport.site import KnownSite, Relation, namesakes
from cve_agent.remedies.backport.span import span, with_endings

_MAX_TOKENS = 1500
_MAX_LINES = 30_000
# The share of tokens that the edited lines and their two neighbours must have in common with upstream's.
_SHARED = 0.6


class _Token(NamedTuple):
    text: bytes
    row: int
    start: int
    end: int


class Alignment(NamedTuple):
    """Lines of code that a definition has in both files, as positions, between two that bound it."""

    upstream: list[int]
    packaged: list[int]


def merged(text: Text, wanted: Wanted) -> Place | None:
    """None if the release has changed a token that the edit changes or touches."""
    site = wanted.site
    if not isinstance(site, KnownSite) or not (alignment := alignment_of(text, site)):
        return None
    base = site.text
    first = base.position_of(site.row)
    last = first + len(wanted.removed)
    low, high = bisect_left(alignment.upstream, first) - 1, bisect_left(alignment.upstream, last)
    if low < 0 or high == len(alignment.upstream):
        return None
    theirs, ours = (
        _tokens(file, range(max(anchors[low], 0), min(anchors[high] + 1, len(file.code))))
        for file, anchors in zip((base, text), alignment, strict=True)
    )
    if max(len(theirs), len(ours)) > _MAX_TOKENS:
        return None
    pairs = _pairs(theirs, ours)
    near = range(base.line_of(max(first - 1, 0)), base.line_of(last) + 1)
    close = [index for index, token in enumerate(theirs) if token.row in near]
    if sum(index in pairs for index in close) < _SHARED * len(close):
        return None
    start = sum(token.row < site.row for token in theirs)
    edit = _edit(text, wanted, theirs, ours, pairs, start)
    if edit is None or site.relation(text, edit.start) is not Relation.SAME:
        return None
    if not _has_neighbours(text, wanted, edit):
        return None
    return Place(edit, Method.MERGED, firm=_is_firm(wanted, [theirs[i].text for i in close if i in pairs]))


def _has_neighbours(text: Text, wanted: Wanted, edit: Edit) -> bool:
    """A `;` pairs with any other, so added lines need upstream's lines, perhaps edited, on both sides."""
    first, last = text.position_of(edit.start), text.position_of(edit.end)
    if not text.has_braces and _indents(text.code[first : last + (first == last)]) != _indents(
        wanted.removed or wanted.after[:1]
    ):
        return False
    sides = (
        (wanted.before, text.code[max(first - 3, 0) : first][::-1]),
        (wanted.after, text.code[last : last + 3]),
    )
    return bool(wanted.removed) or all(
        not theirs or theirs[0] == EDGE or any(alike(key, line) for key in theirs[:2] for line in ours[:1])
        for theirs, ours in sides
    )


def _indents(code: list[bytes]) -> list[int]:
    return [len(key) - len(key.lstrip()) for key in code if key != EDGE]


def _is_firm(wanted: Wanted, shared: list[bytes]) -> bool:
    return bool(wanted.removed) and sum(map(is_telling, shared)) > 3


def alignment_of(text: Text, site: KnownSite) -> Alignment | None:
    base = site.text
    definition = site.scope.function or site.scope.definition
    # An edit of a function's header starts in the gap before the function.
    definition = definition or scope_of(base, site.row).function
    theirs, ours = range(len(base.code)), range(len(text.code))
    if definition:
        found = namesakes(text, definition.names)
        found = [each for each in found if each.signature == definition.signature] or found
        if len(found) != 1:
            return None
        theirs, ours = base.positions_of(definition.rows), text.positions_of(found[0].rows)
    if max(len(theirs), len(ours)) > _MAX_LINES:
        return None
    return text.remember((base, theirs), lambda: _aligned(base, theirs, text, ours))


def _aligned(base: Text, theirs: range, text: Text, ours: range) -> Alignment:
    matcher = SequenceMatcher(None, base.code[theirs.start : theirs.stop], text.code[ours.start : ours.stop])
    found = Alignment([theirs.start - 1], [ours.start - 1])
    for left, right, size in matcher.get_matching_blocks():
        # Braces alone match anywhere.
        if any(map(is_telling, base.code[theirs.start + left : theirs.start + left + size])):
            found.upstream.extend(theirs[left : left + size])
            found.packaged.extend(ours[right : right + size])
    found.upstream.append(theirs.stop)
    found.packaged.append(ours.stop)
    return found


def _tokens(text: Text, positions: range) -> list[_Token]:
    rows = text.numbers[positions.start : min(positions.stop, positions.start + _MAX_TOKENS + 1)]
    return [_Token(found[0], row, *found.span()) for row in rows for found in TOKEN.finditer(text.bare[row])]


def _matcher(left: list[_Token], right: list[_Token]) -> SequenceMatcher[bytes]:
    return SequenceMatcher(None, [each.text for each in left], [each.text for each in right], autojunk=False)


def _pairs(theirs: list[_Token], ours: list[_Token]) -> dict[int, int]:
    blocks = _matcher(theirs, ours).get_matching_blocks()
    pairs = {left + step: right + step for left, right, size in blocks for step in range(size)}
    return pairs | {-1: -1, len(theirs): len(ours)}


def _image(pairs: dict[int, int], start: int, end: int) -> range | None:
    """Where those tokens are in the packaged file. As in git, a change that merely touches is a conflict."""
    if start - 1 not in pairs:
        return None
    shift = pairs[start - 1] - (start - 1)
    is_intact = all(pairs.get(index) == index + shift for index in range(start, end + 1))
    return range(start + shift, end + shift) if is_intact else None


def _edit(
    text: Text, wanted: Wanted, theirs: list[_Token], ours: list[_Token], pairs: dict[int, int], start: int
) -> Edit | None:
    old = _tokens(wanted.old, wanted.old.positions_of(range(wanted.edit.start, wanted.edit.end)))
    # Whole lines give way to upstream's, which keeps its comments and layout.
    if (whole := _image(pairs, start, start + len(old))) is not None:
        bounds = [_position(text, ours, index) for index in (whole.start, whole.stop)]
        if bounds[0] is not None and bounds[1] is not None:
            return span(text, wanted, bounds[0], bounds[1] - bounds[0])
    new = _tokens(wanted.added, range(len(wanted.added.code)))
    if not old or not new or len(new) > _MAX_TOKENS or (not text.has_braces and len(wanted.added.code) > 1):
        return None
    return _spliced(text, wanted.added, old, new, ours, {i - start: j for i, j in pairs.items()})


def _position(text: Text, ours: list[_Token], index: int) -> int | None:
    """Of the line of code that starts with that token; None if it starts none."""
    if index == len(ours):
        return text.position_of(ours[-1].row) + 1 if ours else None
    return text.position_of(ours[index].row) if not index or ours[index - 1].row < ours[index].row else None


def _spliced(
    text: Text, added: Text, old: list[_Token], new: list[_Token], ours: list[_Token], pairs: dict[int, int]
) -> Edit | None:
    """The packaged lines, with each run of changed tokens and the white space around it from upstream."""
    changes = []
    for kind, start, end, first, last in _matcher(old, new).get_opcodes():
        if kind != "equal":
            if (image := _image(pairs, start, end)) is None or not (image.start and image.stop < len(ours)):
                return None
            changes.append((image, first, last))
    if not changes:
        return None
    head, tail = changes[0], changes[-1]
    rows = range(ours[head[0].start - (head[1] > 0)].row, ours[tail[0].stop - (tail[2] == len(new))].row + 1)
    if not rows or any(
        image.start and ours[image.start - 1].row >= rows.start for image, first, _ in changes if not first
    ):
        return None
    if tail[2] == len(new) and ours[tail[0].stop].row in rows:
        return None
    data, theirs = b"".join(text.lines[rows.start : rows.stop]), b"".join(added.lines)
    for image, first, last in reversed(changes):
        start = _offset(text, rows.start, ours[image.start - 1], after=True) if first else 0
        end = _offset(text, rows.start, ours[image.stop]) if last < len(new) else len(data)
        since = _offset(added, 0, new[first - 1], after=True) if first else 0
        until = _offset(added, 0, new[last]) if last < len(new) else len(theirs)
        data = data[:start] + theirs[since:until] + data[end:]
    lines = split_lines(data)
    # The result must read as the packaged tokens with just those changes; a comment may have swallowed some.
    expected = [token.text for token in ours]
    for image, first, last in reversed(changes):
        expected[image.start : image.stop] = [token.text for token in new[first:last]]
    result = fragment(lines, text.language)
    outer = ([t.text for t in ours if t.row < rows.start], [t.text for t in ours if t.row >= rows.stop])
    found = [*outer[0], *(token.text for token in _tokens(result, range(len(result.code)))), *outer[1]]
    return Edit(rows.start, rows.stop, with_endings(tuple(lines), text)) if found == expected else None


def _offset(text: Text, first_row: int, token: _Token, *, after: bool = False) -> int:
    column = token.end if after else token.start
    return sum(map(len, text.lines[first_row : token.row])) + column
