"""What a sweep makes of its queue: which tickets get a run, and which are published together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cve_agent.decisions.options import joins_group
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


def siblings_of(queue: Sequence[QueueEntry]) -> dict[str | None, str]:
    """Each package's open tickets, as one text that all of them share."""
    keys: dict[str | None, list[str]] = {}
    for entry in queue:
        if entry.package and entry.standing in ("eligible", "analyzed"):
            keys.setdefault(entry.package, []).append(entry.key)
    return {package: " ".join(names) for package, names in keys.items()}


def groups_of(outcomes: Sequence[TicketOutcome]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.result and outcome.result.package and joins_group(outcome.result):
            groups.setdefault(outcome.result.package, []).append(outcome.ticket)
    return groups


def earlier_tickets(queue: Sequence[QueueEntry], outcomes: Sequence[TicketOutcome]) -> list[QueueEntry]:
    """The analyzed tickets of each package that now has a group."""
    packages, decided = groups_of(outcomes), {outcome.ticket for outcome in outcomes}
    analyzed = (entry for entry in queue if entry.standing == "analyzed" and entry.key not in decided)
    return [entry for entry in analyzed if entry.package in packages]


def undecided_members(
    members: Mapping[str, Sequence[str]], decided: Sequence[TicketOutcome]
) -> list[QueueEntry]:
    """The tickets on each package's branch that the sweep has not come to, whatever their standing."""
    keys = {outcome.ticket for outcome in decided}
    entries = (QueueEntry(key, "analyzed", package=name) for name in members for key in members[name])
    return [entry for entry in entries if entry.key not in keys]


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
