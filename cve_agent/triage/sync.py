"""Brings the knowledge base up to date with NVD, KEV and EPSS. No CVE id is sent."""

from datetime import UTC, date, datetime, time, timedelta
from functools import partial

from cve_agent.base.batches import batches
from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.schema import Record
from cve_agent.services.feeds.epss import fetch_all_epss
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.kev import fetch_catalogue
from cve_agent.services.feeds.nvd import MAX_WINDOW
from cve_agent.triage.catalogue import put_catalogue
from cve_agent.triage.context import Context
from cve_agent.triage.progress import Counts, Progress, Steps, unwatched
from cve_agent.triage.store import KevState, Store

FIRST_CVE = datetime(1999, 1, 1, tzinfo=UTC)
KEV_CACHE = timedelta(hours=24)
# Each sync reads this much again, for clocks that differ and changes that NVD shows late.
_OVERLAP = timedelta(hours=2)
_NVD_CURRENT_FOR = timedelta(days=2)
# Raise it when more of a record is kept, so that the next sync reads the stored ones again.
_PARSER = 2


class _Cursor(Record):
    """How far NVD has been read. It is saved with each page, in the same transaction."""

    covers_from: datetime
    start: datetime
    end: datetime | None = None
    """Set while the window from `start` is partly read."""
    index: int = 0
    total: int = 0
    parser: int = 1


def start_of(day: date) -> datetime:
    start = datetime.combine(day, time(), UTC)
    if start > datetime.now(UTC):
        raise InputError(f"{day} has not begun yet in UTC, so NVD has no changes since then")
    return max(start, FIRST_CVE)


def sync_nvd(
    context: Context, steps: Steps, since: datetime | None = None, progress: Progress = unwatched
) -> Counts:
    """Read every change since the last sync, or since `since` if no sync has reached that far back."""
    now = datetime.now(UTC).replace(microsecond=0)
    cursor = context.store.state("nvd", _Cursor)
    if cursor is None or (since and since < cursor.covers_from):
        cursor = _Cursor(covers_from=since or FIRST_CVE, start=since or FIRST_CVE, parser=_PARSER)
    elif cursor.parser < _PARSER:
        cursor = _Cursor(covers_from=cursor.covers_from, start=cursor.covers_from, parser=_PARSER)
    elif cursor.end is None:
        cursor = _Cursor(covers_from=cursor.covers_from, start=cursor.start - _OVERLAP, parser=_PARSER)
    first, counts = cursor.start, Counts()
    while cursor.start < now:
        end = cursor.end or min(cursor.start + MAX_WINDOW, now)
        name = f"nvd {cursor.start:%Y-%m-%d} to {end:%Y-%m-%d} from {cursor.index}"
        cursor, added = steps(name, partial(_read_page, context, cursor, end))
        counts += added
        reached = cursor.start + (end - cursor.start) * (cursor.index / (cursor.total or 1))
        progress(str(counts), min(1, (reached - first) / (now - first)))
    return counts


def _read_page(context: Context, cursor: _Cursor, end: datetime) -> tuple[_Cursor, Counts]:
    page = context.nvd.modified(cursor.start, end, cursor.index)
    # A record that changes again leaves the window, and those behind it move up past our index.
    moved_up = cursor.total - page.total if cursor.index else 0
    index = max(0, cursor.index - moved_up) if moved_up > 0 else cursor.index + page.received
    if index < page.total:
        cursor = cursor.model_copy(update={"end": end, "index": index, "total": page.total})
    else:
        # Both ends of a window are included, so starting at the shared edge loses nothing.
        cursor = _Cursor(covers_from=cursor.covers_from, start=end, parser=_PARSER)
    with context.store.writing() as writer:
        writer.set_state("nvd", cursor)
        return cursor, writer.put(page.advisories) + Counts.of(page.skips)


def has_all_of_nvd(store: Store) -> bool:
    cursor = store.state("nvd", _Cursor)
    return bool(
        cursor and cursor.covers_from <= FIRST_CVE and datetime.now(UTC) - cursor.start < _NVD_CURRENT_FOR
    )


def sync_kev(context: Context) -> Counts:
    catalogue = fetch_catalogue(context.feeds, skips := Skips())
    with context.store.writing() as writer:
        return put_catalogue(writer, catalogue, is_fetched=True) + Counts.of(skips)


def kev_is_cached(store: Store) -> bool:
    kev = store.state("kev", KevState)
    return bool(kev and kev.fetched and timedelta(0) <= datetime.now(UTC) - kev.as_of < KEV_CACHE)


def sync_epss(context: Context, progress: Progress = unwatched) -> Counts:
    scores, counts = fetch_all_epss(context.feeds, skips := Skips()), Counts()
    with context.store.writing() as writer:
        for batch in batches(scores):
            counts += writer.put_epss(batch)
            progress(str(counts), 0)
    if not counts.fetched:
        raise CollectionError("the EPSS file holds no scores")
    return counts + Counts.of(skips)
