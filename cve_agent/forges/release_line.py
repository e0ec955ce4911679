"""Matches branch names to the release line of a shipped version."""

import re
from collections.abc import Sequence

from cve_agent.errors import Unsupported
from cve_agent.forges.links import DEVELOPMENT_BRANCHES, Link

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


def for_version(links: Sequence[Link], version: str) -> list[Link]:
    """The links tagged for the version's release line, and every untagged one.

    A development branch has no line: its links count only when no link names a release branch.
    """
    branches = {link: re.split(r",\s*|\s+and\s+", link.branch) for link in links if link.branch}
    named = list(dict.fromkeys(name for names in branches.values() for name in names))
    if all(name.lower() in DEVELOPMENT_BRANCHES for name in named):
        return list(links)
    scores = {name: closeness(name, version) for name in named}
    best = max(scores.values())
    chosen = {name for name in named if scores[name] == best}
    if not best or len({numbers_in(name) for name in chosen}) > 1:
        raise Unsupported(
            f"the upstream fix is tagged for branch {', '.join(named)}, "
            f"which does not single out the release line of the shipped version {version}"
        )
    return [link for link in links if link not in branches or chosen.intersection(branches[link])]
