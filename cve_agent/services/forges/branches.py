"""Reads release lines from the names of branches and tags."""

import re

DEVELOPMENT_BRANCHES = ("main", "master", "trunk", "develop", "devel", "dev")
# In order of trust, since a project's name can hold digits too: libxml2-2.9, glib-2-78, REL_15_STABLE.
_NUMBERS = (r"[0-9]{1,9}(?:[._][0-9]{1,9})+", r"[0-9]{1,9}(?:-[0-9]{1,9})+", r"[0-9]{1,9}(?=[^0-9]*$)")


def numbers_in(name: str) -> tuple[int, ...]:
    """(2, 4) for `release-2.4.x`; nothing for `main`."""
    match = next(filter(None, (re.search(pattern, name[:200]) for pattern in _NUMBERS)), None)
    return tuple(map(int, re.split("[._-]", match[0]))) if match else ()


def closeness(branch: str, version: str) -> int:
    """0 unless the branch is on the version's major.minor line; then how many numbers they share."""
    line = numbers_in(branch)
    leading = re.search(r"[0-9]{1,9}(?:\.[0-9]{1,9})*", version.rpartition(":")[2])
    shipped = (*numbers_in(leading[0]), 0) if leading else ()
    if not line or line[:2] != shipped[: len(line[:2])]:
        return 0
    return len(line) if line == shipped[: len(line)] else 2
