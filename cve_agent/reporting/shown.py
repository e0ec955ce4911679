"""What a reviewer is shown of a ticket. The dashboard and `review` both read it here, so they agree."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from cve_agent.base.files import digest_of
from cve_agent.decisions.reviews import evidence_id, reviewed, ruling, stamp
from cve_agent.reporting.work_item import change_digest
from cve_agent.result import InvestigationResult
from cve_agent.services.store.rows import GroupChange, StoredReview, TicketRows
from cve_agent.services.store.store import TicketStore


@dataclass(frozen=True)
class Change:
    """A prepared change, of one ticket or a group."""

    results: Mapping[str, InvestigationResult]
    """Also those of the tickets that a group leaves out."""
    rows: Mapping[str, TicketRows]
    """Of the tickets that it settles."""
    package_state: str | None
    digest: str

    @property
    def diff(self) -> str:
        report = next(result.report for result in self.results.values() if result.file_actions)
        return (report and report.diff) or ""

    @property
    def was_submitted_as_it_is(self) -> bool:
        lasts = (rows.state.submitted for rows in self.rows.values())
        return all(last and last.change == self.digest for last in lasts)

    def approval(self, key: str) -> StoredReview | None:
        reviews = self.rows[key].reviews
        return reviews[-1] if reviews and reviews[-1].change == self.digest else None

    def approved_results(self) -> dict[str, InvestigationResult]:
        """Those of the tickets that it settles name who approved it."""
        approvals = {key: review.public for key in self.rows if (review := self.approval(key))}
        return {
            key: result.revised(review=approvals[key]) if key in approvals else result
            for key, result in self.results.items()
        }

    def submitted_to(self, key: str) -> str | None:
        """The branch that has this change, or another with the same fix for this ticket."""
        rows = self.rows[key]
        if not (rows.stored and (last := rows.state.submitted)) or last.is_void:
            return None
        return (
            last.branch if last.change == self.digest or last.evidence == evidence_id(rows.stored) else None
        )


@dataclass(frozen=True)
class Shown:
    rows: TicketRows
    result: InvestigationResult | None = None
    change: Change | None = None
    outdated: str | None = None
    """Why its package's change has to be made again."""
    group: Set[str] = frozenset()
    """The tickets that were published with it, and itself. Empty if it was shown alone."""

    @property
    def key(self) -> str:
        return self.rows.key

    @property
    def id(self) -> str | None:
        """Changes with anything that a reviewer of this ticket has read."""
        if not (self.result and (stored := self.rows.stored)):
            return None
        found = self.result.label, self.result.proposal and dict(self.result.proposal)
        return digest_of(stamp(stored, self.rows.reviews), found, self.change and self.change.digest)[:8]

    @property
    def ruling(self) -> StoredReview | None:
        stored = self.rows.stored
        return ruling(self.rows.reviews, stored.basis, stored.news) if stored else None

    @property
    def approval(self) -> StoredReview | None:
        return self.change.approval(self.key) if self.change else None


def shown(store: TicketStore, keys: Sequence[str]) -> Iterator[Shown]:
    """In no order. Only one group is held at a time."""
    lanes: dict[str, list[str]] = {}
    for rows in store.rows(keys):
        if rows.stored and rows.state.group:
            lanes.setdefault(rows.state.group, []).append(rows.key)
        else:
            yield _alone(rows)
    for lane, members in lanes.items():
        group = store.group_change(lane) or GroupChange(results={}, stamps={}, package_state=None)
        everyone = {rows.key: rows for rows in store.rows(list({*members, *group.results}))}
        yield from _in_group(lane, group, everyone, members)


def _alone(rows: TicketRows) -> Shown:
    if (stored := rows.stored) is None:
        return Shown(rows)
    result = reviewed(stored, rows.reviews)
    if result.remedy:
        return Shown(rows, result, outdated="its package's update has not been tried")
    results = {rows.key: result}
    if not result.file_actions:
        return Shown(rows, result)
    return Shown(
        rows, result, Change(results, {rows.key: rows}, stored.package_state, change_digest([result]))
    )


def _in_group(
    lane: str, group: GroupChange, everyone: Mapping[str, TicketRows], keys: Sequence[str]
) -> Iterator[Shown]:
    prepared = {key: everyone[key] for key, result in group.results.items() if result.is_prepared}
    moved = {key: why for key in group.results if (why := _why_moved(everyone[key], lane, group))}
    outdated = next((moved[key] for key in prepared if key in moved), None)
    change = None
    if prepared:
        change = Change(group.results, prepared, group.package_state, change_digest(group.results.values()))
    for key in keys:
        alone = _alone(everyone[key])
        if key in group.results and key not in moved:
            own = (change, outdated) if key in prepared else (None, None)
            yield Shown(everyone[key], group.results[key], *own, group=group.results.keys())
        else:
            # Its own change is not the one that its package's reviewers have seen.
            is_in_change = alone.change or alone.outdated
            yield replace(alone, outdated="its group has changed") if is_in_change else alone


def _why_moved(rows: TicketRows, lane: str, group: GroupChange) -> str | None:
    if rows.stored is None or rows.state.group != lane:
        return f"{rows.key} has left its group"
    if stamp(rows.stored, rows.reviews) != group.stamps[rows.key]:
        return f"{rows.key}, which is in its group, has been decided or reviewed since"
    return None
