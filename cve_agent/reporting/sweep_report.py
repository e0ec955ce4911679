"""The sweep report's contract. `schemas/` holds its JSON Schema."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Record
from cve_agent.decisions.streams import Lane, Streams
from cve_agent.result import InvestigationResult, ModelUsage, Verdict
from cve_agent.services.tickets.interface import QueueEntry

Write = Literal["work_item", "comment", "attachment"]


class TicketOutcome(Record):
    """Has either `result` or `error`; keys without a value are left out."""

    ticket: str
    result: InvestigationResult | None = None
    error: str | None = None
    retryable: bool | None = Field(default=None, description="Whether the error may pass by itself.")
    diagnostic: InvestigationResult | None = Field(
        default=None, description="With `error`: what had been collected, or the verdict whose write failed."
    )
    cached: bool = False
    writes: list[Write] = Field(default=[], description="What this run wrote.")
    conflicts_with: list[str] = Field(default=[], description="Tickets whose MRs change the same package.")
    flow_run: str | None = Field(default=None, description="The id of the ticket's Prefect flow run.")
    decided_in: str | None = Field(
        default=None, description="If cached: the page of the run that decided it."
    )
    publish_run: str | None = Field(default=None, description="The id of the flow run that wrote for it.")
    branch: str | None = Field(default=None, description="The branch that its work item was submitted for.")

    @classmethod
    def failed(cls, key: str, error: CollectionError, diagnostic: InvestigationResult | None) -> Self:
        message = error.report
        return cls(ticket=key, error=message, retryable=error.retryable, diagnostic=diagnostic)

    @model_serializer(mode="wrap")
    def _without_gaps(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace the model's JSON Schema.
        fields: dict[str, Any] = serialize(self)
        return {name: value for name, value in fields.items() if value is not None}


class Counts(Record):
    scanned: int
    skipped: int = Field(description="The sum of the three kinds that follow.")
    skipped_embargoed: int
    skipped_analyzed: int
    skipped_out_of_scope: int
    cached: int = Field(description="Reported from the cache, without a run.")
    deferred: int = Field(description="Eligible, but beyond --limit.")
    attempted: int
    succeeded: int
    failed: int
    prepared: int = Field(description="Results that carry a change, cached ones included.")
    verdicts: dict[Verdict, int]


class SweepReport(Record):
    schema_version: Literal[1] = 1
    counts: Counts
    tickets: list[TicketOutcome]
    model_usage: ModelUsage = Field(description="What this sweep spent; cached results cost nothing.")

    @property
    def totals(self) -> str:
        counts, usage = self.counts, self.model_usage
        parts = {
            "attempted": counts.attempted,
            "from the cache": counts.cached,
            "beyond the limit": counts.deferred,
            "skipped as embargoed": counts.skipped_embargoed,
            "skipped as analyzed": counts.skipped_analyzed,
            "skipped as out of scope": counts.skipped_out_of_scope,
        }
        line = ", ".join(f"{count} {name}" for name, count in parts.items() if count) or "nothing to do"
        model = f" Model: {usage.calls} calls, ${usage.cost_usd:.4f}." if usage.calls else ""
        return (
            f"{counts.scanned} tickets: {line}. Prepared: {counts.prepared}. Failed: {counts.failed}.{model}"
        )


def sweep_report(
    queue: Sequence[QueueEntry],
    passed_over: Sequence[QueueEntry],
    ended: Sequence[TicketOutcome],
    spent: ModelUsage,
) -> SweepReport:
    """Tickets come in the queue's order. One that was neither passed over nor ended is beyond the limit."""
    by_key = {outcome.ticket: outcome for outcome in ended}
    outcomes = [by_key[entry.key] for entry in queue if entry.key in by_key]
    skipped = [entry for entry in passed_over if entry.key not in by_key]
    standings = Counter(entry.standing for entry in skipped)
    results = [outcome.result for outcome in outcomes if outcome.result]
    cached = sum(outcome.cached and not outcome.flow_run and not outcome.error for outcome in outcomes)
    counts = Counts(
        scanned=len(queue),
        skipped=len(skipped),
        skipped_embargoed=standings["embargoed"],
        skipped_analyzed=standings["analyzed"],
        skipped_out_of_scope=standings["out_of_scope"],
        cached=cached,
        deferred=len(queue) - len(skipped) - len(outcomes),
        attempted=len(outcomes) - cached,
        succeeded=len(results) - cached,
        failed=len(outcomes) - len(results),
        prepared=sum(result.is_prepared for result in results),
        verdicts=Counter(result.status for result in results),
    )
    return SweepReport(counts=counts, tickets=outcomes, model_usage=spent)


def _by_lane(outcomes: Sequence[TicketOutcome], streams: Streams) -> dict[Lane, list[TicketOutcome]]:
    """The outcomes that carry a change."""
    lanes: dict[Lane, list[TicketOutcome]] = {}
    for outcome in outcomes:
        result = outcome.result
        if result and result.is_prepared and (lane := streams.lane(result.package, result.stream)):
            lanes.setdefault(lane, []).append(outcome)
    return lanes


def with_conflicts(outcomes: Sequence[TicketOutcome], streams: Streams) -> list[TicketOutcome]:
    """Separate backports to one package in one stream take the same Release and patch number."""
    rivals = {
        outcome.ticket: [other.ticket for other in siblings if other is not outcome]
        for siblings in _by_lane(outcomes, streams).values()
        for outcome in siblings
        if not (outcome.result and outcome.result.remedy)
    }
    return [item.model_copy(update={"conflicts_with": rivals.get(item.ticket, [])}) for item in outcomes]
