"""What a sweep makes of its queue: which tickets get a run, and which are published together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cve_agent.decisions.options import Options
from cve_agent.decisions.streams import Lane, Streams
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.interface import QueueEntry


@dataclass(frozen=True)
class Screened:
    due: list[QueueEntry]
    cached: list[TicketOutcome]
    skipped: list[QueueEntry]

    @classmethod
    def of(
        cls, queue: Sequence[QueueEntry], answers: Mapping[str, TicketOutcome | QueueEntry | None]
    ) -> Self:
        """A ticket that was not screened is due if it is eligible."""
        found = [answers.get(entry.key, None if entry.standing == "eligible" else entry) for entry in queue]
        return cls(
            due=[entry for entry, answer in zip(queue, found, strict=True) if answer is None],
            cached=[answer for answer in found if isinstance(answer, TicketOutcome)],
            skipped=[answer for answer in found if isinstance(answer, QueueEntry)],
        )

    @property
    def embargoed(self) -> list[str]:
        return [entry.key for entry in self.skipped if entry.standing == "embargoed"]


def siblings_of(queue: Sequence[QueueEntry], streams: Streams) -> dict[Lane | None, str]:
    """Each lane's open tickets, as one text that all of them share."""
    keys: dict[Lane | None, list[str]] = {}
    for entry in queue:
        if (lane := streams.lane(entry.package, entry.stream)) and entry.is_open:
            keys.setdefault(lane, []).append(entry.key)
    return {lane: " ".join(names) for lane, names in keys.items()}


def groups_of(outcomes: Sequence[TicketOutcome], streams: Streams, options: Options) -> dict[Lane, list[str]]:
    groups: dict[Lane, list[str]] = {}
    for outcome in outcomes:
        result = outcome.result
        if (
            result
            and options.leaves_to_group(result)
            and (lane := streams.lane(result.package, result.stream))
        ):
            groups.setdefault(lane, []).append(outcome.ticket)
    return groups


def earlier_tickets(
    queue: Sequence[QueueEntry], outcomes: Sequence[TicketOutcome], streams: Streams, lanes: Collection[Lane]
) -> list[QueueEntry]:
    """The analyzed tickets of the lanes."""
    return [
        entry for entry in open_tickets_of(queue, outcomes, streams, lanes) if entry.standing == "analyzed"
    ]


def open_tickets_of(
    queue: Sequence[QueueEntry], outcomes: Sequence[TicketOutcome], streams: Streams, lanes: Collection[Lane]
) -> list[QueueEntry]:
    """Those of the lanes that have no outcome yet."""
    decided = {outcome.ticket for outcome in outcomes}
    entries = (entry for entry in queue if entry.is_open and entry.key not in decided)
    return [entry for entry in entries if streams.lane(entry.package, entry.stream) in lanes]


def undecided_members(
    members: Mapping[Lane, Sequence[str]], decided: Sequence[TicketOutcome]
) -> list[QueueEntry]:
    """The tickets on each lane's branch that the sweep has not come to, whatever their standing."""
    keys = {outcome.ticket for outcome in decided}
    return [
        QueueEntry(key, "analyzed", package=lane.package, stream=lane.stream)
        for lane in members
        for key in members[lane]
        if key not in keys
    ]


def published(decided: Sequence[TicketOutcome], written: Sequence[TicketOutcome]) -> list[TicketOutcome]:
    """Each ticket as its group left it. One whose own run failed stays failed."""
    outcomes = {outcome.ticket: outcome for outcome in decided}
    for outcome in written:
        own = outcomes.get(outcome.ticket) or outcome.model_copy(update={"cached": True})
        kept = own if own.error else outcome
        outcomes[outcome.ticket] = kept.model_copy(
            update={"cached": own.cached, "flow_run": own.flow_run, "writes": outcome.writes}
        )
    return list(outcomes.values())
