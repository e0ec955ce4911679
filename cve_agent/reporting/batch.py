"""The results that one publish run takes, and what has become of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import TICKET_KEY
from cve_agent.base.schema import Record
from cve_agent.decisions.grouping import is_misfit
from cve_agent.decisions.streams import Lane
from cve_agent.package.spec.settings import ProfileName
from cve_agent.reporting.sweep_report import TicketOutcome, Write
from cve_agent.reporting.work_item import work_item
from cve_agent.result import InvestigationResult
from cve_agent.services.store.rows import Failure, GroupBranch
from cve_agent.services.store.store import TicketStore
from cve_agent.services.workqueue.item import BRANCH_PREFIX, WorkItem
from cve_agent.services.workqueue.settings import WorkqueueSettings


class Publication(Record):
    outcomes: list[TicketOutcome]


@dataclass(frozen=True)
class Batch:
    results: Mapping[str, InvestigationResult] = field(default_factory=dict)
    """Those that may be written."""
    set_aside: Mapping[str, TicketOutcome] = field(default_factory=dict)
    """Tickets that are closed, embargoed or unreadable."""
    package_state: str | None = None
    """What the prepared files were made from."""
    writes: Mapping[str, tuple[Write, ...]] = field(default_factory=dict)
    errors: Mapping[str, CollectionError] = field(default_factory=dict)
    branch: str | None = None
    stacked: tuple[str, ...] = ()
    """The tickets whose fixes went into a group's change."""

    @property
    def prepared(self) -> list[InvestigationResult]:
        return [result for result in self.results.values() if result.is_prepared]

    @property
    def holds_embargoed_fix(self) -> bool:
        """Only an embargo takes a ticket out once the change is made."""
        return any(key in self.set_aside for key in self.stacked)

    def told_of(self, key: str) -> list[str]:
        """The other tickets whose fixes this ticket's result tells of. It names each of them."""
        named = set(TICKET_KEY.findall(self.results[key].model_dump_json(exclude={"file_actions"})))
        return [other for other in self.stacked if other != key and other in named]

    def unstacked(self) -> Self:
        """What still stands when the change has to be made again."""
        return replace(self, results={}, errors={}, branch=None, stacked=())

    def with_results(self, results: Mapping[str, InvestigationResult]) -> Self:
        return replace(self, results={**self.results, **results})

    def without(self, outcome: TicketOutcome) -> Self:
        results = {key: result for key, result in self.results.items() if key != outcome.ticket}
        return replace(self, results=results, set_aside={**self.set_aside, outcome.ticket: outcome})

    def having_written(self, keys: Iterable[str], write: Write) -> Self:
        return replace(
            self, writes={**self.writes, **{key: (*self.writes.get(key, ()), write) for key in keys}}
        )

    def having_failed(self, keys: Iterable[str], error: CollectionError) -> Self:
        return replace(self, errors={**dict.fromkeys(keys, error), **self.errors})

    def abandoned(self, error: CollectionError) -> Self:
        """Each result was prepared alone, so none may be written for a group that was not stacked."""
        failed = {key: TicketOutcome.failed(key, error, None) for key in self.results}
        return replace(self, results={}, set_aside={**self.set_aside, **failed})

    def outcomes(self, publish_run: str | None) -> list[TicketOutcome]:
        outcomes = dict(self.set_aside)
        for key, result in self.results.items():
            error = self.errors.get(key)
            outcome = (
                TicketOutcome.failed(key, error, result)
                if error
                else TicketOutcome(ticket=key, result=result)
            )
            outcomes[key] = outcome.model_copy(update={"branch": self.branch if result.is_prepared else None})
        return [
            outcome.model_copy(update={"writes": list(self.writes.get(key, ())), "publish_run": publish_run})
            for key, outcome in outcomes.items()
        ]


def in_key_order(keys: Iterable[str]) -> list[str]:
    """Whichever tickets a sweep took first, the same group then gives the same files."""
    return sorted(set(keys), key=lambda key: (key.rpartition("-")[0], int(key.rpartition("-")[2])))


def next_branch(batch: Batch, branch: GroupBranch) -> GroupBranch:
    """Raises CollectionError rather than leave a fix behind for a passing fault."""
    waiting = [key for key in branch.tickets if key in batch.set_aside and batch.set_aside[key].retryable]
    if waiting:
        reason = "which is in its merge request and failed this time"
        raise CollectionError(f"the group waits for {', '.join(waiting)}, {reason}", retryable=True)
    return branch.holding([key for key, result in batch.results.items() if result.is_prepared])


def may_yet_fit(batch: Batch, key: str, failures: Mapping[str, Failure]) -> bool:
    """A fix may need that of a sibling that is missing for a passing fault. `failures` are the siblings'."""
    is_short = "passing" in failures.values() or any(other.retryable for other in batch.set_aside.values())
    return is_short and is_misfit(batch.results[key])


def ticket_branch(key: str, lane: Lane, store: TicketStore) -> str:
    """The name after the common prefix.

    It stays when the default stream changes. A ticket that moves to another stream does not take it along.
    """
    if not lane.stream:
        return key
    named = f"{key}-{lane.stream.replace('.', '_')}"
    plain = store.submission(BRANCH_PREFIX + key)
    is_plain = plain.stream == lane.stream if plain and plain.stream else lane.is_default
    return key if is_plain and not store.submission(BRANCH_PREFIX + named) else named


def ticket_item(
    result: InvestigationResult,
    settings: WorkqueueSettings,
    lane: Lane,
    store: TicketStore,
    siblings: Sequence[str] = (),
    profile: ProfileName = "hummingbird",
) -> WorkItem:
    item = work_item([result], settings, siblings=siblings, profile=profile)
    if (branch := ticket_branch(item.tickets[0], lane, store)) == item.tickets[0]:
        return item
    key = f"{item.idempotency_key}/{lane.stream}"
    return item.model_copy(update={"source_branch": BRANCH_PREFIX + branch, "idempotency_key": key})


def item_for(
    batch: Batch,
    settings: WorkqueueSettings,
    lane: Lane,
    store: TicketStore,
    group: GroupBranch | None,
    siblings: Sequence[str],
    profile: ProfileName,
) -> WorkItem:
    if group is None:
        item = ticket_item(batch.prepared[0], settings, lane, store, siblings, profile)
    else:
        left_out = [
            f"{key}: {result.summary}" for key, result in batch.results.items() if not result.is_prepared
        ]
        item = work_item(batch.prepared, settings, group=group, left_out=left_out, profile=profile)
    return item
