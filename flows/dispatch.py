"""The tasks through which a sweep starts its child runs. Whatever ends one must not stop the others."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

from httpx import HTTPError
from prefect import task
from prefect.concurrency.asyncio import ConcurrencySlotAcquisitionError

from blocks.services import Stopped, current_services
from cve_agent.base.errors import AgentError
from cve_agent.base.logs import log_scope
from cve_agent.decisions.options import Options
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.queue import (
    earlier_tickets,
    groups_of,
    open_tickets_of,
    published,
    siblings_of,
    undecided_members,
)
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.interface import QueueEntry
from flows.boundary import on_current_evidence, outcome_of
from flows.publish import publish_group
from flows.run import run
from tasks.fan_out import fan_out
from tasks.group_runs import update_ticket_runs
from tasks.policy import step
from tasks.runs import run_child
from tasks.screening import find_members, may_join_group
from tasks.store import note_failure, note_outcome

log = logging.getLogger(f"cve_agent.{__name__}")
_MAX_MESSAGE = 500


def run_tickets(
    entries: Sequence[QueueEntry], queue: Sequence[QueueEntry], options: Options, workers: int
) -> list[TicketOutcome]:
    streams = current_services().streams
    siblings = siblings_of(queue, streams)
    calls = [
        {
            "entry": entry,
            "options": options,
            "open_tickets": siblings.get(streams.lane(entry.package, entry.stream), ""),
        }
        for entry in entries
    ]
    return fan_out(start_run, calls, workers, "tickets")


def publish_groups(
    outcomes: list[TicketOutcome], queue: Sequence[QueueEntry], options: Options, workers: int
) -> list[TicketOutcome]:
    # A lane has one branch, so its new work item must keep the fixes that earlier sweeps put there.
    again, streams = replace(options, refresh=False), current_services().streams
    # An update is chosen for all of a package's open tickets.
    updatable = groups_of(outcomes, streams, Options())
    outcomes = outcomes + run_tickets(
        open_tickets_of(queue, outcomes, streams, updatable), queue, again, workers
    )
    lanes = groups_of(outcomes, streams, options)
    found = fan_out(find_members, [{"lane": lane, "known": lanes[lane]} for lane in lanes], workers)
    members = undecided_members(dict(zip(lanes, found, strict=True)), outcomes)
    outcomes = outcomes + run_tickets(members, queue, again, workers)
    analyzed = earlier_tickets(queue, outcomes, streams, groups_of(outcomes, streams, options))
    may_join = fan_out(may_join_group, [{"key": entry.key} for entry in analyzed], workers)
    outcomes = outcomes + run_tickets(list(compress(analyzed, may_join)), queue, again, workers)
    siblings = siblings_of(queue, streams)
    calls = [
        {"lane": lane, "keys": keys, "options": options, "open_tickets": siblings.get(lane, "")}
        for lane, keys in groups_of(outcomes, streams, options).items()
    ]
    return published(
        outcomes, [outcome for group in fan_out(start_group, calls, workers) for outcome in group]
    )


@task(**step("start-run", retried=False))
def start_run(entry: QueueEntry, options: Options, open_tickets: str) -> TicketOutcome:
    parameters = {
        "key": entry.key,
        "post_comment": options.post_comment,
        "submit_mr": options.submit_mr,
        "refresh": options.refresh,
        "from_sweep": {
            "siblings": [k for k in open_tickets.split() if k != entry.key],
            "grouped": options.grouped,
        },
    }
    run_id = None
    try:
        run_id, state = run_child(run, entry.key, parameters, [entry.package] if entry.package else [])
        outcome: TicketOutcome = outcome_of(state)
    except Stopped:
        raise
    except Exception as error:  # noqa: BLE001
        outcome = broken(entry.key, error).model_copy(update={"flow_run": run_id})
        note_failure(entry.key, is_passing=bool(outcome.retryable))
        note_outcome(outcome, is_alone=False)
    return outcome


@task(**step("start-publish", retried=False))
def start_group(lane: Lane, keys: list[str], options: Options, open_tickets: str) -> list[TicketOutcome]:
    siblings = [key for key in open_tickets.split() if key not in keys]
    try:
        with log_scope(None, lane.package):
            return list(on_current_evidence(partial(publish_group, lane, keys, options, siblings)).values())
    except Stopped:
        raise
    except Exception as error:  # noqa: BLE001
        outcomes = [broken(key, error) for key in keys]
    for outcome in outcomes:
        note_outcome(outcome, is_alone=False)
    update_ticket_runs(outcomes)
    return outcomes


def broken(key: str, error: Exception) -> TicketOutcome:
    """For a run that ended without an outcome."""
    message = str(error) if isinstance(error, AgentError) else f"{type(error).__name__}: {error}"
    with log_scope(key):
        log.error(message[:_MAX_MESSAGE])
    is_prefects = isinstance(error, HTTPError | ConcurrencySlotAcquisitionError)
    retryable = is_prefects or getattr(error, "retryable", False)
    return TicketOutcome(ticket=key, error=message[:_MAX_MESSAGE], retryable=retryable)
