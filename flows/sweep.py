"""Every eligible ticket: search, screen, a run for each, the groups, the report."""

import logging
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import open_services
from cve_agent.decisions.options import DEFAULT_WORKERS, Options
from cve_agent.reporting.sweep_report import SweepReport, sweep_report, with_conflicts
from flows.boundary import foreseeable, unless_failed
from flows.dispatch import publish_groups, run_tickets
from flows.parameters import BlockName, ConfigFile, PostComment, SubmitMr, Workers, Workspace
from tasks.artifacts import show_sweep
from tasks.dashboard import show_queue
from tasks.erasure import check_departed, forget_tickets
from tasks.queue import search_tickets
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
        services.budget.cap(max_cost, services.settings.model)
        queue = search_tickets()
        screened = screen(queue, options, workers)
        forget_tickets(screened.embargoed)
        check_departed([entry.key for entry in queue if entry.standing != "out_of_scope"])
        log.info("%d tickets in the queue, %d due", len(queue), len(screened.due))

        outcomes = screened.cached + run_tickets(screened.due[:limit], queue, options, workers)
        outcomes = publish_groups(outcomes, queue, options, workers)
        outcomes = outcomes if group else with_conflicts(outcomes, services.streams)

        report = sweep_report(queue, screened.skipped, outcomes, services.budget.spent)
        show_queue()
        show_sweep(report)
    return unless_failed(report, report.tickets)
