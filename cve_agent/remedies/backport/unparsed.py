"""Places an edit in a file that has no grammar, where only the hunk's outer lines have drifted."""

from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.pattern import Method, Place, Wanted
from cve_agent.remedies.backport.site import KnownSite
from cve_agent.remedies.backport.span import span


def between_neighbours(text: Text, wanted: Wanted) -> Place | None:
    """Its lines must stand once, between upstream's neighbours, and under the same lines by indentation.

    Without upstream's file, only an entry of a list is placed.
    """
    before, after = _through_telling(wanted.before), _through_telling(wanted.after)
    if not (before and after):
        return None
    window = [*reversed(before), *wanted.removed, *after]
    if len(starts := text.code_index.find(window)) != 1:
        return None
    position = starts[0] + len(before)
    if isinstance(site := wanted.site, KnownSite):
        is_same = len(site.text.code_index.find(window)) == 1 and _outline(text, position) == _outline(
            site.text, site.text.position_of(site.row)
        )
    else:
        is_same = all(len(key.rstrip(b"\\").split()) == 1 for key in (*window, *wanted.added.code))
    return Place(span(text, wanted, position), Method.ANCHORED) if is_same else None


def _through_telling(context: list[bytes]) -> list[bytes]:
    """A comment says nothing of the code beside it."""
    telling = (
        count
        for count, key in enumerate(context, 1)
        if is_telling(key) and not key.lstrip().startswith((b"#", b"dnl ", b"//", b'" '))
    )
    return context[: next(telling, 0)]


def _outline(text: Text, position: int) -> tuple[bytes, ...]:
    """The lines above that are each indented less than the one after: the class, method and conditions."""
    return text.remember("outlines", lambda: _outlines(text))[position]


def _outlines(text: Text) -> list[tuple[bytes, ...]]:
    found = []
    above: tuple[bytes, ...] = ()
    for key in text.code:
        found.append(tuple(each for each in above if _indent(each) < _indent(key)))
        if _through_telling([key]):
            above = (*found[-1], key)
    return found


def _indent(key: bytes) -> int:
    return len(key[: len(key) - len(key.lstrip())].expandtabs())
