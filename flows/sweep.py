"""Every eligible ticket: search, screen, a run for each, the report."""

import logging
from functools import partial
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import Services, open_services
from cve_agent.base.errors import InputError
from cve_agent.decisions.options import DEFAULT_WORKERS, Options
from cve_agent.reporting.sweep_report import SweepReport, TicketOutcome, sweep_report, with_conflicts
from cve_agent.services.tickets.interface import QueueEntry
from flows.boundary import failed, foreseeable
from flows.dispatch import Dispatcher
from flows.group import group_all
from flows.parameters import BlockName, ConfigFile, PostComment, SubmitMr, Workers, Workspace
from tasks.artifacts import publish_sweep
from tasks.cache import cache_of
from tasks.pool import each
from tasks.queue import read_queue
from tasks.runs import end_children
from tasks.screening import screen

log = logging.getLogger(f"cve_agent.{__name__}")


@flow(name="sweep", persist_result=False, on_crashed=[end_children], on_cancellation=[end_children])
@foreseeable
def sweep(
    limit: Annotated[
        int | None, Field(ge=0, description="Attempt at most this many tickets, the most urgent first.")
    ] = None,
    workers: Workers = DEFAULT_WORKERS,
    post_comment: PostComment = False,
    submit_mr: SubmitMr = False,
    group: Annotated[
        bool, Field(description="Combine each package's backports in one merge request.")
    ] = False,
    refresh: Annotated[
        bool,
        Field(description="Also take analyzed tickets whose evidence has changed, and bypass the cache."),
    ] = False,
    max_cost: Annotated[
        float | None, Field(ge=0, description="Start no model call once this many US dollars are spent.")
    ] = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> SweepReport | State:
    """Decide every eligible CVE ticket, each in a run of its own."""
    options = Options(post_comment, submit_mr, refresh, group)
    with open_services(config, workspace, blocks) as services:
        services.require(submit_mr=submit_mr)
        _cap_spending(services, max_cost)
        queue = read_queue(services)
        cache_of(services)  # Opened here, because screening threads do not see this run's Prefect settings.
        screened = each(services, partial(screen, services, options=options), queue, workers, recorded=False)
        due = [entry for entry, answer in zip(queue, screened, strict=True) if answer is None]
        log.info("%d tickets in the queue, %d due", len(queue), len(due))

        dispatcher = Dispatcher(services, queue, workers)
        outcomes = [answer for answer in screened if isinstance(answer, TicketOutcome)]
        outcomes += dispatcher.run_all(due[:limit], options)
        skipped = [answer for answer in screened if isinstance(answer, QueueEntry)]
        outcomes = group_all(dispatcher, outcomes, skipped, options) if group else with_conflicts(outcomes)

        by_key = {outcome.ticket: outcome for outcome in outcomes}
        report = sweep_report(
            skipped=[entry for entry in skipped if entry.key not in by_key],
            deferred=len(due) - len(due[:limit]),
            outcomes=[by_key[entry.key] for entry in queue if entry.key in by_key],
            spent=services.budget.spent,
        )
        publish_sweep(report, services.tracker_url)
    if broken := [outcome.ticket for outcome in report.tickets if outcome.error]:
        return failed(report, f"{len(broken)} of {len(report.tickets)} tickets failed: {', '.join(broken)}")
    return report


def _cap_spending(services: Services, max_cost: float | None) -> None:
    model = services.settings.model
    if max_cost and model and not (model.input_price or model.output_price):
        raise InputError("a spending cap needs model.input_price and model.output_price")
    services.budget.cap_usd = max_cost
