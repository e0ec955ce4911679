"""Three-way merge by tokens: upstream's file shows which tokens of the packaged one an edit changes."""

from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, split_lines
from cve_agent.package.syntax.scope import scope_at
from cve_agent.package.syntax.text import Text, fragment, words
from cve_agent.remedies.backport.alignment import (
    MAX_TOKENS,
    Token,
    Window,
    compared,
    offset_of,
    paired,
    spelled,
    tokens_around,
    tokens_of,
    window_around,
)
from cve_agent.remedies.backport.likeness import STRUCTURE, alike, assigned, is_telling, variables
from cve_agent.remedies.backport.pattern import EDGE, Method, Place, Wanted
from cve_agent.remedies.backport.site import KnownSite, Relation
from cve_agent.remedies.backport.span import span, with_endings

# The share of tokens that the edited lines must have in common with upstream's.
_SHARED = 0.6
_SHARED_IF_REPLACED = 0.75
_MAX_UNSHARED_LINES = 12


class _Sides(NamedTuple):
    """An edit's tokens, and the packaged ones around it."""

    old: list[Token]
    new: list[Token]
    ours: list[Token]
    pairs: dict[int, int]
    """From an index that counts from the first of `old` to one in `ours`."""


def merged(text: Text, wanted: Wanted) -> Place | None:
    """None if the release's own changes to those lines conflict with the edit."""
    site = wanted.site
    if not (text.language and isinstance(site, KnownSite)):
        return None
    if not (window := window_around(text, site, len(wanted.removed))):
        return None
    theirs, ours = tokens_around(site.text, window.upstream), tokens_around(text, window.packaged)
    old, new = tokens_of(wanted.old.excerpt(wanted.edit.start, wanted.edit.end)), tokens_of(wanted.added)
    if max(map(len, (theirs, ours, new))) > MAX_TOKENS:
        return None
    start = sum(token.row < site.row for token in theirs)
    sides = _Sides(old, new, ours, {left - start: right for left, right in paired(theirs, ours).items()})
    shared = [token.text for index, token in enumerate(old) if index in sides.pairs]
    if old:
        edit = _changed(text, wanted, sides) if 2 * len(shared) >= len(old) else None
    else:
        edit = _between_neighbours(text, wanted, sides) or _past_unshared(text, wanted, site, window)
    if edit is None or (related := site.relation(text, edit.start)) not in (Relation.SAME, Relation.MOVED):
        return None
    if not text.has_braces and _indents(text, edit)[:1] != _indents(wanted.old, wanted.edit)[:1]:
        return None
    return Place(edit, Method.MERGED, related is Relation.MOVED, firm=sum(map(is_telling, shared)) > 3)


def _indents(text: Text, edit: Edit) -> list[int]:
    """Of the lines that it replaces, or else of the next one."""
    first = text.position_of(edit.start)
    code = text.code[first : max(text.position_of(edit.end), first + 1)]
    return sorted({len(key) - len(key.lstrip()) for key in code})


def _between_neighbours(text: Text, wanted: Wanted, sides: _Sides) -> Edit | None:
    """A `;` pairs with any other, so added lines need upstream's lines, perhaps edited, on both sides."""
    image = _image(sides.pairs, 0, 0)
    position = None if image is None else _position(text, sides.ours, image.start)
    if position is None:
        return None
    neighbours = (
        (wanted.before, text.code[position - 1 : position]),
        (wanted.after, text.code[position : position + 1]),
    )
    is_enclosed = all(
        theirs[:1] in ([], [EDGE]) or any(alike(key, line) for key in theirs[:2] for line in ours)
        for theirs, ours in neighbours
    )
    return span(text, wanted, position) if is_enclosed else None


def _past_unshared(text: Text, wanted: Wanted, site: KnownSite, window: Window) -> Edit | None:
    """Beside a shared line, where the lines that only one file has there do not concern the added ones."""
    gap = site.text.position_of(site.row)
    theirs, ours = (
        file.code[part.start : part.stop] for file, part in zip((site.text, text), window, strict=True)
    )
    if max(len(theirs), len(ours)) > _MAX_UNSHARED_LINES or not site.scope.function:
        return None
    used = variables(wanted.added.code)
    if not used.isdisjoint(word for key in ours for word in words(key)) or not used.isdisjoint(
        assigned(theirs)
    ):
        return None
    if ours and gap not in (window.upstream.start, window.upstream.stop):
        return None
    # Where both would do, the earlier place guards more.
    position = window.packaged.start if gap == window.upstream.start else window.packaged.stop
    # It must follow a whole statement, and run as often as upstream's does.
    is_alike = scope_at(text, text.line_of(position)).arms == site.scope.arms
    is_between = text.has_braces and text.code[position - 1].endswith((b";", b"{", b"}", b"#endif"))
    return span(text, wanted, position) if is_alike and is_between and not _leaves(ours) else None


def _leaves(unshared: list[bytes]) -> bool:
    """Whether a jump that is not upstream's would decide if the added lines run."""
    return any(key.startswith((b"return", b"goto", b"break", b"continue")) for key in unshared[-1:])


def _image(pairs: dict[int, int], start: int, end: int) -> range | None:
    """Where those tokens are in the packaged file. As in git, a change that merely touches is a conflict."""
    if start - 1 not in pairs:
        return None
    shift = pairs[start - 1] - (start - 1)
    is_intact = all(pairs.get(index) == index + shift for index in range(start, end + 1))
    return range(start + shift, end + shift) if is_intact else None


def _position(text: Text, ours: list[Token], index: int) -> int | None:
    """Of the line of code that starts with that token; None if it starts none."""
    if index == len(ours):
        return text.position_of(ours[-1].row) + 1 if ours else None
    return text.position_of(ours[index].row) if not index or ours[index - 1].row < ours[index].row else None


def _changed(text: Text, wanted: Wanted, sides: _Sides) -> Edit | None:
    inside = [sides.pairs[index] for index in range(len(sides.old)) if index in sides.pairs]
    rows = range(sides.ours[inside[0]].row, sides.ours[inside[-1]].row + 1)
    own = [index for index, token in enumerate(sides.ours) if token.row in rows]
    ours = sides.ours[own[0] : own[-1] + 1]
    # Upstream's lines keep its comments and layout, so they replace the release's where those say the same.
    if spelled(ours) == spelled(sides.old):
        return _replacing(text, wanted, rows)
    if len(inside) >= _SHARED * len(sides.old) and (edit := _spliced(text, wanted.added, sides)):
        return edit
    shares_lines = set(own).intersection(sides.pairs.values()).difference(inside)
    # Lines that are merely like the fix's do not show that it was made.
    if shares_lines or wanted.pattern.undoes:
        return None
    return _replacing(text, wanted, rows) if _is_replaceable(wanted, sides._replace(ours=ours)) else None


def _replacing(text: Text, wanted: Wanted, rows: range) -> Edit:
    positions = text.positions_of(rows)
    return span(text, wanted, positions.start, len(positions))


def _spliced(text: Text, added: Text, sides: _Sides) -> Edit | None:
    """The packaged lines, with each run of changed tokens and the white space around it from upstream."""
    old, new, ours, pairs = sides
    changes = []
    for kind, start, end, first, last in compared(old, new).get_opcodes():
        if kind != "equal":
            if (image := _image(pairs, start, end)) is None or not (image.start and image.stop < len(ours)):
                return None
            changes.append((image, first, last))
    if not changes or not new:
        return None
    (head, since, _), (tail, _, until) = changes[0], changes[-1]
    rows = range(ours[head.start - (since > 0)].row, ours[tail.stop - (until == len(new))].row + 1)
    data, expected = b"".join(text.lines[rows.start : rows.stop]), spelled(ours)
    for image, first, last in reversed(changes):
        start, since = (0, 0)
        if first:
            start, since = _end_of(text, ours[image.start - 1], rows.start), _end_of(added, new[first - 1])
        end, until = len(data), len(added.data)
        if last < len(new):
            end, until = offset_of(text, ours[image.stop], rows.start), offset_of(added, new[last])
        data = data[:start] + added.data[since:until] + data[end:]
        expected[image.start : image.stop] = spelled(new[first:last])
    # A comment may have swallowed tokens, or the lines may have held more than upstream's did.
    lines = split_lines(data)
    above, below = (
        [t.text for t in ours if t.row < rows.start],
        [t.text for t in ours if t.row >= rows.stop],
    )
    if not rows or [*above, *spelled(tokens_of(fragment(lines, text.language))), *below] != expected:
        return None
    return Edit(rows.start, rows.stop, with_endings(tuple(lines), text))


def _end_of(text: Text, token: Token, first_row: int = 0) -> int:
    return offset_of(text, token, first_row) + len(token.text)


def _is_replaceable(wanted: Wanted, sides: _Sides) -> bool:
    """Whether the release's lines differ from upstream's only in what the fix does away with."""
    old, new, ours, _ = sides
    matcher = compared(old, ours)
    if matcher.ratio() < max(_SHARED_IF_REPLACED if new else _SHARED, compared(new, ours).ratio() + 0.01):
        return False
    if _structure(old) != _structure(ours) or (set(spelled(new)) - set(spelled(old))) & set(spelled(ours)):
        return False
    # Where both put something else in the place of the same tokens, neither may win.
    spans = (
        {op[1:3] for op in each.get_opcodes() if op[0] == "replace"} for each in (matcher, compared(old, new))
    )
    if set.intersection(*spans):
        return False
    added = b" ".join(token.text for each in wanted.pattern.wanted for token in tokens_of(each.added))
    differences = (
        old[max(start - 1, 0) : end + 1]
        for kind, start, end, _, _ in matcher.get_opcodes()
        if kind != "equal"
    )
    return not any(b" ".join(spelled(tokens)) in added for tokens in differences)


def _structure(tokens: list[Token]) -> list[bytes]:
    return [token.text for token in tokens if token.text in STRUCTURE]
