"""Chooses among branch-tagged links for a shipped version."""

import re
from collections.abc import Sequence

from cve_agent.base.errors import Unsupported
from cve_agent.services.forges.branches import DEVELOPMENT_BRANCHES, closeness, numbers_in
from cve_agent.services.forges.links import Link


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
