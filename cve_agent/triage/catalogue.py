"""What a KEV catalogue changes in the knowledge base, whether it was fetched or is a file."""

import logging
from datetime import UTC, datetime, timedelta

from cve_agent.base.wording import first_of
from cve_agent.services.feeds.kev import Catalogue
from cve_agent.triage.progress import Counts
from cve_agent.triage.store import KevState
from cve_agent.triage.writer import Writer, read_state

# CISA withdraws a few entries a year. A file that lacks this many, and most of ours, is someone's selection.
_MAX_WITHDRAWN = 50
# The CSV has no count, and a spreadsheet makes it easy to filter.
_MAX_WITHDRAWN_BY_TABLE = 10
log = logging.getLogger(__name__)


def put_catalogue(writer: Writer, catalogue: Catalogue, *, is_fetched: bool = False) -> Counts:
    """Only a newer and whole one withdraws entries, and an older one brings none back."""
    known, now = read_state(writer.connection, "kev", KevState), datetime.now(UTC)
    released, latest = catalogue.released, known and known.released
    # One that is dated in the future must not shut out the true ones.
    if released and latest and released <= now + timedelta(days=1) < latest:
        known = latest = None
    if released and latest and released < latest:
        log.warning("the KEV catalogue of %s is not used: a newer one is loaded", released.date())
        return Counts(fetched=len(catalogue.entries), deduplicated=len(catalogue.entries))
    if catalogue.is_short:
        log.warning("the KEV catalogue holds fewer entries than it says, so it only adds to the store")
        return writer.put(catalogue.entries)
    added = max(entry.exploited_since for entry in catalogue.entries if entry.exploited_since)
    if released and catalogue.is_whole:
        is_newer = known is None or released > (latest or known.as_of)
        if not (is_newer or is_fetched) or _withdraw(writer, catalogue, released, is_fetched):
            latest = released
    elif catalogue.is_table and known and known.as_of < added <= now:
        _withdraw(writer, catalogue, added, is_fetched)
    as_of, fetched = (now, True) if is_fetched else (added, False)
    if known and not is_fetched and known.as_of >= as_of:
        as_of, fetched = known.as_of, known.fetched
    odd = catalogue.odd.union(known.odd if known and not catalogue.is_whole else ())
    writer.set_state("kev", KevState(as_of=as_of, fetched=fetched, released=latest, odd=frozenset(odd)))
    return writer.put(catalogue.entries)


def _withdraw(writer: Writer, catalogue: Catalogue, released: datetime, is_fetched: bool) -> bool:
    """Whether the catalogue was taken at its word."""
    held = writer.in_kev(by=released.date())
    gone = sorted(held - catalogue.odd - {entry.id for entry in catalogue.entries})
    half = len(held) // 2
    most = min(_MAX_WITHDRAWN_BY_TABLE, half) if catalogue.is_table else max(_MAX_WITHDRAWN, half)
    if not is_fetched and len(gone) > most:
        log.warning("the KEV catalogue lacks %d stored entries, so it is taken for a part", len(gone))
        return False
    if gone:
        log.info("no longer in KEV: %s", first_of(gone, 10))
        writer.delist(gone)
    return True
