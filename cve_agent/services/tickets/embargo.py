"""The one rule for whether a ticket is embargoed."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cve_agent.base.identifiers import cve_ids
from cve_agent.services.tickets.settings import JiraSettings

_WORD = re.compile(r"(?<![a-z])embargo(?:ed|(?![a-z]))", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Markers:
    """The parts of a ticket that can show an embargo."""

    summary: str = ""
    labels: Sequence[str] = ()
    level: str | None = None
    flags: Sequence[str | None] = ()
    description: str = ""
    comments: Callable[[], Iterable[str]] = tuple
    """Called only when the rest does not settle it, since it may cost requests."""

    @property
    def text(self) -> str:
        return "\n".join((self.summary, *self.labels, self.description))

    def cves(self) -> list[str]:
        """The ids that an embargo of this ticket keeps secret."""
        return cve_ids(self.text) or cve_ids("\n".join(self.comments()))


class EmbargoRule:
    def __init__(self, settings: JiraSettings, cves: Iterable[str] = ()) -> None:
        """`cves` are the ids that the settings list as embargoed."""
        self._levels = {name.casefold() for name in settings.embargo_levels}
        self.cves = frozenset(cve.upper() for cve in cves)

    def covers(self, ticket: Markers) -> bool:
        level = (ticket.level or "").strip().casefold()
        return (
            level.startswith("embargo")
            or level in self._levels
            or any(flag and flag.strip().casefold() not in {"false", "no", "none"} for flag in ticket.flags)
            or any(map(_WORD.search, (ticket.summary, *ticket.labels)))
            or (bool(self.cves) and (self._lists(ticket.text) or any(map(self._lists, ticket.comments()))))
        )

    def _lists(self, text: str) -> bool:
        return not self.cves.isdisjoint(cve_ids(text))
