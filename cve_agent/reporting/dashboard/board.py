"""The tracker's open tickets, joined with what the store knows of each."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO

from cve_agent.base.errors import CollectionError
from cve_agent.decisions.facts import subject_in
from cve_agent.decisions.reviews import lapse_note
from cve_agent.reporting.comment import evidence_line
from cve_agent.reporting.dashboard.needs import Standing, standing_of
from cve_agent.reporting.dashboard.report import HEADINGS, QueueItem, QueueReport
from cve_agent.reporting.shown import Shown, shown
from cve_agent.reporting.update_text import update_lines
from cve_agent.result import Priority, urgency
from cve_agent.services.store.store import TicketStore
from cve_agent.services.tickets.interface import QueueEntry, TicketReader
from cve_agent.services.tickets.ticket import Embargoed


class Diffs:
    """By change. They are kept on disk, since a long queue's would not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}

    def keep(self, change: str, diff: str) -> None:
        if change not in self._places:
            self._places[change] = self._file.seek(0, 2), self._file.write(diff.encode(errors="replace"))

    def __getitem__(self, change: str) -> str:
        start, size = self._places[change]
        self._file.seek(start)
        return self._file.read(size).decode()


@dataclass(frozen=True)
class Board:
    report: QueueReport
    diffs: Diffs

    def sharing(self) -> dict[str, list[str]]:
        """The tickets that wait for the approval of each change, in the order of the report."""
        keys: dict[str, list[str]] = {}
        for item in self.report.of("approve"):
            keys.setdefault(item.change or "", []).append(item.ticket)
        return keys


@contextmanager
def open_board(
    tickets: TicketReader,
    store: TicketStore,
    tracker_url: str | None,
    priorities: Callable[[Iterator[str]], Mapping[str, Priority]],
) -> Iterator[Board]:
    """The tracker is asked first, so that what was closed or embargoed since the last sweep is not shown."""
    queue, now = tickets.queue(), datetime.now(UTC)
    entries = {entry.key: entry for entry in queue if entry.is_open}
    hidden = {entry.key for entry in queue if entry.standing == "embargoed"}
    entries |= _run_by_hand(tickets, sorted(store.queued() - hidden - entries.keys()))
    known = priorities(cve for entry in entries.values() for cve in entry.cves)
    with tempfile.TemporaryFile() as file:
        items, diffs = {}, Diffs(file)
        for each in shown(store, list(entries)):
            entry = entries[each.key]
            item = _item(entry, each, standing_of(entry, each, entries.keys()), known, now, tracker_url)
            if each.change and item.need == "approve":
                diffs.keep(each.change.digest, each.change.diff)
            items[each.key] = item
        ordered = _in_order(_with_conflicts([items[key] for key in entries]), known)
        counts = Counter(item.need for item in ordered)
        totals = {need: counts[need] for need in HEADINGS}
        yield Board(QueueReport(as_of=now, counts=totals, embargoed=len(hidden), tickets=ordered), diffs)


def _run_by_hand(tickets: TicketReader, keys: Sequence[str]) -> dict[str, QueueEntry]:
    """Open tickets outside a sweep's scope. They are listed from their run until the next sweep."""
    entries = {}
    for key in keys:
        with suppress(Embargoed, CollectionError):
            if not (ticket := tickets.ticket(key)).closed:
                subject = subject_in(ticket)
                entries[key] = QueueEntry(
                    key, "out_of_scope", tuple(subject.cves), subject.package, subject.stream, subject.title
                )
    return entries


def _item(
    entry: QueueEntry,
    shown: Shown,
    standing: Standing,
    known: Mapping[str, Priority],
    now: datetime,
    tracker_url: str | None,
) -> QueueItem:
    result, stored, state = shown.result, shown.rows.stored, shown.rows.state
    since, review = entry.created or state.first_seen, shown.approval or shown.ruling
    return QueueItem(
        **standing._asdict(),
        ticket=entry.key,
        title=entry.title,
        package=entry.package,
        stream=result.stream if result else entry.stream,
        cves=list(entry.cves),
        priority=urgency(entry.cves, known) if known.keys() & entry.cves else None,
        age_days=max(0, (now - since).days) if since else None,
        status=result.status if result else None,
        notes=_notes(shown, is_open=standing.need in ("approve", "confirm", "by_hand")),
        evidence=list(map(evidence_line, result.evidence)) if result and standing.need == "confirm" else [],
        review=review and review.public,
        shown=shown.id,
        change=shown.change.digest if shown.change else None,
        ticket_url=tracker_url and f"{tracker_url}/browse/{entry.key}",
        run_url=state.error_url if state.error else stored and stored.run_url,
        fixes=result.backport.commits if result and result.backport else [],
    )


def _notes(shown: Shown, *, is_open: bool) -> list[str]:
    result, stored = shown.result, shown.rows.stored
    if not (result and stored):
        return []
    notes = [lapse_note(stored, shown.rows.reviews)]
    if is_open:
        notes += (
            line
            for patch in (result.backport.patches if result.backport else [])
            for line in patch.differences
        )
        notes += [*(update_lines(result.update) if result.update else []), *result.warnings]
    return [note for note in dict.fromkeys(notes) if note and note not in result.summary]


def _with_conflicts(items: list[QueueItem]) -> list[QueueItem]:
    lanes: dict[tuple[str | None, str | None], set[str | None]] = {}
    for item in items:
        if item.need == "approve" or item.branch:
            lanes.setdefault((item.package, item.stream), set()).add(item.branch or item.change)
    note = "Another open change to this package takes the same Release. A grouped sweep combines them."
    return [
        item.model_copy(update={"notes": [*item.notes, note]})
        if item.need == "approve" and len(lanes[item.package, item.stream]) > 1
        else item
        for item in items
    ]


def _in_order(items: list[QueueItem], known: Mapping[str, Priority]) -> list[QueueItem]:
    """Ties keep the tracker's order, as in a sweep."""
    needs = list(HEADINGS)
    return sorted(items, key=lambda item: (needs.index(item.need), -urgency(item.cves, known)))
