"""Which of an analysis block's links are this CVE's fix. A present commit clears a ticket only if it is."""

import re
from dataclasses import dataclass

from cve_agent.base.identifiers import cve_ids
from cve_agent.services.forges.links import Link, find_links
from cve_agent.services.forges.settings import ForgeSettings

_URL = re.compile(r"https?://\S+")
_ORIGIN = re.compile(r"introduc|caused|culprit|vulnerable (?:commit|since)", re.IGNORECASE)
_UNCLEAR = re.compile(r"regress|incomplete|partial|insufficient|revert|previous|earlier", re.IGNORECASE)
_FIX = re.compile(r"fix|patch|backport|upstream|resolv|\b[PM]Rs?\b|(?:pull|merge) request", re.IGNORECASE)


@dataclass(frozen=True)
class LinkRoles:
    fixes: tuple[Link, ...] = ()
    unclear: tuple[Link, ...] = ()
    """Links to an earlier attempt, a regression or another CVE. The fix may or may not need them."""
    all_labelled: bool = True
    """Whether the block calls each of `fixes` a fix, and does not merely mention it."""

    @property
    def incomplete(self) -> str | None:
        if self.unclear:
            return "the analysis also links commits whose part in the fix is unclear"
        return None if self.all_labelled else "the analysis links these commits without calling them the fix"


def link_roles(block: str, cve: str, settings: ForgeSettings) -> LinkRoles:
    labelled: list[str] = []
    mentioned: list[str] = []
    unclear: list[str] = []
    heading = ""
    for line in block.splitlines():
        words = _URL.sub("", line)
        if words == line:
            heading = line if line.rstrip().endswith(":") else ""
            continue
        label = words if ":" in words else f"{heading} {words}"
        is_origin = _ORIGIN.search(label)
        if is_origin and "fix" not in label.casefold():
            continue
        if is_origin or _UNCLEAR.search(label) or set(cve_ids(label)) - {cve}:
            unclear.append(line)
        else:
            mentioned.append(line)
            labelled += [line] if _FIX.search(label) else []
    fixes, called_fixes, others = (
        find_links("\n".join(lines), settings) for lines in (mentioned, labelled, unclear)
    )
    return LinkRoles(tuple(fixes), tuple(others), len(called_fixes) == len(fixes))
