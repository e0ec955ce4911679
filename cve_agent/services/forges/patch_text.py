"""What can be told from a downloaded patch without applying it."""

import hashlib
import re
from collections.abc import Sequence

from cve_agent.base.errors import CollectionError
from cve_agent.services.forges.fix import Fix

_MAIL_START = re.compile(rb"^From ([0-9a-f]{40,64}) Mon Sep 17 00:00:00 2001\r?$", re.MULTILINE)
_DIFF_START = re.compile(rb"^diff --git ", re.MULTILINE)
_BLOBS = re.compile(rb"^index ([0-9a-f]{7})[0-9a-f]*\.\.([0-9a-f]{7})", re.MULTILINE)
_PICKED_FROM = re.compile(r"\((?:cherry[ -]picked|backported) from commit ([0-9a-f]{7,64})\)", re.IGNORECASE)


def is_html(body: bytes) -> bool:
    return re.match(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body)", body) is not None


def checked_diff(body: bytes, url: str) -> bytes:
    if _DIFF_START.match(body):
        return body
    raise not_a_patch(body, url)


def not_a_patch(body: bytes, url: str) -> CollectionError:
    if is_html(body):
        return CollectionError(f"{url} sent an HTML page, such as a sign-in or bot check, instead of a patch")
    return CollectionError(f"{url} sent {'something else' if body.strip() else 'nothing'} instead of a patch")


def mailed_commits(body: bytes) -> list[str]:
    """The commits in a download in mail format. A merge comes as the commits that it brought in."""
    return [found.decode() for found in _MAIL_START.findall(body)] if _MAIL_START.match(body) else []


def has_diff(body: bytes) -> bool:
    return _DIFF_START.search(body) is not None


def message(patch: bytes) -> str:
    return _split(patch)[0].decode(errors="replace")


def picked_from(text: str) -> list[str]:
    """The commits that a commit message says it is a copy of."""
    return _PICKED_FROM.findall(text)


def change_id(patch: bytes) -> str:
    """Equal for the same change to the same surroundings, wherever in the files it lies."""
    diff = re.sub(rb"\n-- \n[^\n]*\n*$", b"", _split(patch)[1])
    ignored = (b"@@", b"index ") if b"\n@@" in diff else ()
    lines = [line for line in diff.rstrip().split(b"\n") if not line.startswith(ignored)]
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def in_apply_order(fixes: Sequence[Fix]) -> list[Fix]:
    """As given, except that a fix waits for one that makes the very file version it starts from."""
    blobs = [[pair for pair in _BLOBS.findall(fix.patch) if pair[0] != pair[1]] for fix in fixes]
    needs = [{before for before, _ in pairs} - {b"0000000"} for pairs in blobs]
    makes = [{after for _, after in pairs} for pairs in blobs]
    waiting, ordered = list(range(len(fixes))), []
    while waiting:
        ready = (i for i in waiting if not any(needs[i] & makes[other] for other in waiting if other != i))
        index = next(ready, None)
        if index is None:  # A change and its revert each start from the other.
            return list(fixes)
        waiting.remove(index)
        ordered.append(fixes[index])
    return ordered


def _split(patch: bytes) -> tuple[bytes, bytes]:
    start = match.start() if (match := _DIFF_START.search(patch)) else len(patch)
    return patch[:start], patch[start:]
