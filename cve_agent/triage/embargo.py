"""Which CVE ids must stay on this machine: those of the settings, and those of the tracker's tickets."""

import logging
from collections.abc import Callable, Collection

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.services.tickets.interface import TicketReader
from cve_agent.triage.settings import TriageSettings

log = logging.getLogger(__name__)
Tracker = Callable[[], TicketReader | None]
"""Opens the tracker, if one is set. It is called only when something is about to leave the machine."""


def no_tracker() -> None:
    return None


def embargoed_cves(settings: TriageSettings, tracker: Tracker) -> frozenset[str]:
    """Raises CollectionError if the tracker cannot be asked: then any id may be a secret."""
    try:
        reader = tracker()
        return frozenset(settings.embargoed).union(reader.embargoed_cves if reader else ())
    except (CollectionError, InputError) as error:
        raise CollectionError(
            f"the tracker could not say which CVEs are embargoed, so nothing was sent: {error}"
        ) from None


def may_leave(cves: Collection[str], settings: TriageSettings, tracker: Tracker) -> bool:
    """For what can also be done here: false too if the tracker cannot be asked."""
    try:
        return not cves or embargoed_cves(settings, tracker).isdisjoint(cves)
    except CollectionError as error:
        log.warning("%s", error)
        return False
