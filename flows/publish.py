"""Stored results, one or a package's group: load, stack or update, submit, comment, attach."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import Services, current_services, open_services, using
from cve_agent.base.errors import CollectionError, InputError, Outdated
from cve_agent.base.identifiers import PACKAGE_NAME, ticket_key
from cve_agent.base.logs import log_scope
from cve_agent.decisions import verdicts
from cve_agent.decisions.facts import Revision
from cve_agent.decisions.options import Options
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.batch import Batch, Publication, in_key_order, item_for, may_yet_fit, next_branch
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult
from cve_agent.services.store.rows import Failure, GroupBranch
from cve_agent.services.tickets.ticket import Embargoed
from flows.boundary import foreseeable, outcome_of, unless_failed
from flows.parameters import BlockName, ConfigFile, PostComment, SubmitMr, Workspace
from tasks import writes
from tasks.artifacts import show_publication
from tasks.collect import find_packaging
from tasks.dashboard import show_queue
from tasks.erasure import forget_tickets
from tasks.group_runs import update_ticket_runs
from tasks.limits import ticket_locks, writer_turn
from tasks.package import sandbox
from tasks.runs import current_run, run_child
from tasks.shown import store_group, store_submission
from tasks.store import note_outcome
from tasks.update import prepare_update
from tasks.writes import Loaded

log = logging.getLogger(f"cve_agent.{__name__}")


@flow(name="publish", persist_result=False)
@foreseeable
def publish(
    tickets: Annotated[list[str], Field(min_length=1, description="Tickets that have been decided.")],
    post_comment: PostComment = False,
    submit_mr: SubmitMr = False,
    group: Annotated[
        str | None,
        Field(description="The package whose one merge request they join. Empty: one ticket alone."),
    ] = None,
    stream: Annotated[
        str | None, Field(description="The group's release stream. Empty: that of its first ticket.")
    ] = None,
    siblings: Annotated[list[str] | None, Field(description="The package's other open tickets.")] = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> Publication | State:
    """Write out the stored results of tickets, without deciding them again."""
    if len(tickets) > 1 and not group:
        raise InputError("several tickets are published as a group; name their package in `group`")
    if group and not PACKAGE_NAME.fullmatch(group):
        raise InputError(f"`group` must be the name of one source package, not {group[:80]!r}")
    with open_services(config, workspace, blocks) as services:
        services.require(submit_mr=submit_mr)
        project = services.settings.jira.project
        tickets, others = ([ticket_key(key, project) for key in keys] for keys in (tickets, siblings or []))
        lane = _lane_of(services, tickets, group, stream)
        shared = lane if group else None
        with (
            log_scope(None if group else tickets[0], group),
            using(services.for_lane(lane) if lane else services),
        ):
            with ticket_locks([*tickets, *others] if group else tickets, shared):
                outcomes = write_out(tickets, Options(post_comment, submit_mr), others, shared)
            for outcome in outcomes:
                note_outcome(outcome, is_alone=not group)
            show_publication(outcomes, group or tickets[0])
            if group:
                update_ticket_runs(outcomes)
        if current_run().parent_task_run_id is None or current_run().run_count > 1:
            show_queue()
    return unless_failed(Publication(outcomes=outcomes), outcomes)


def _lane_of(services: Services, tickets: list[str], group: str | None, stream: str | None) -> Lane | None:
    """Each result is checked against its ticket when it is loaded."""
    result = next((stored.result for stored in map(services.store.result, tickets) if stored), None)
    stream = stream or (result.stream if result else None)
    lane = services.streams.lane(group or (result.package if result else None), stream)
    if group and lane is None:
        raise InputError(f"name the group's `stream`, one of {', '.join(services.streams.known)}")
    return lane


def write_out(
    tickets: Sequence[str], options: Options, siblings: list[str], group: Lane | None = None
) -> list[TicketOutcome]:
    """Raises Outdated if the evidence changed meanwhile.

    A ticket's own run calls this directly, since a second flow run for each would slow a sweep by a third.
    """
    with writer_turn([*tickets, *siblings] if group else tickets, group):
        if group:
            batch = _write_group(Batch(), group, tickets, options, siblings)
        else:
            batch = write_batch(_load(Batch(), tickets[0])[0], options, None, siblings, {})
    return batch.outcomes(str(current_run().id))


def publish_group(
    lane: Lane, keys: Sequence[str], options: Options, siblings: Sequence[str]
) -> dict[str, TicketOutcome]:
    """Runs `publish` below the current run. Raises Outdated as it does."""
    parameters = {
        "tickets": list(keys),
        "post_comment": options.post_comment,
        "submit_mr": options.submit_mr,
        "group": lane.package,
        "stream": lane.stream,
        "siblings": list(siblings),
    }
    _, state = run_child(publish, f"publish {lane.key}", parameters, [lane.package])
    publication: Publication = outcome_of(state)
    return {outcome.ticket: outcome for outcome in publication.outcomes}


def _write_group(
    batch: Batch, lane: Lane, tickets: Sequence[str], options: Options, siblings: list[str]
) -> Batch:
    branch, members = writes.read_branch(lane, tickets)
    keys = [key for key in in_key_order([*tickets, *members]) if key not in batch.set_aside]
    failures = writes.read_failures([*keys, *siblings])
    batch = write_batch(_stack(batch, lane, keys, failures), options, branch, siblings, failures)
    # The report and the pages show the change too.
    for key in writes.find_embargoed([key for key in batch.stacked if key in batch.results]):
        batch = _embargoed(batch, key)
    if batch.holds_embargoed_fix:
        return _write_group(batch.unstacked(), lane, tickets, options, siblings)
    return batch


def write_batch(
    batch: Batch,
    options: Options,
    branch: GroupBranch | None,
    siblings: list[str],
    failures: Mapping[str, Failure],
) -> Batch:
    if options.submit_mr and batch.prepared:
        batch = _submit(batch, branch, siblings)
    for key in batch.results if options.post_comment else ():
        if not batch.holds_embargoed_fix:
            batch = _recommend(batch, key, is_final=not may_yet_fit(batch, key, failures))
    return batch


def _load(batch: Batch, key: str) -> tuple[Batch, Loaded | None]:
    loaded = writes.load_result(key)
    if loaded is None:
        return _embargoed(batch, key), None
    if loaded.is_closed:
        log.warning("%s is closed, so nothing is written for it", key)
        return batch.without(TicketOutcome(ticket=key, result=loaded.stored.result)), None
    return replace(
        batch.with_results({key: loaded.stored.result}), package_state=loaded.stored.package_state
    ), loaded


def _stack(batch: Batch, lane: Lane, keys: list[str], failures: Mapping[str, Failure]) -> Batch:
    """Whatever goes wrong with one ticket leaves the others in the change."""
    members = {}
    for key in keys:
        try:
            if key in failures:
                reason = f"the latest run of {key} ended without a result; run it again"
                raise CollectionError(reason, retryable=failures[key] == "passing")
            batch, loaded = _load(batch, key)
            if (
                loaded
                and current_services().streams.lane(loaded.subject.package, loaded.subject.stream) != lane
            ):
                raise CollectionError(f"{key} is not a ticket of {lane.key}")
            if loaded and (loaded.is_stacked or loaded.stored.result.remedy):
                writes.recall_patches(loaded.stored.patches)
                members[key] = loaded
        except (CollectionError, Outdated) as error:
            batch = batch.without(TicketOutcome.failed(key, _as_failure(error, "load-result"), None))
    try:
        revision = Revision(lane.package, find_packaging(lane.package))
        results = _one_change(revision, members)
    except CollectionError as error:
        return batch.abandoned(error)
    stacked = tuple(key for key, result in results.items() if result.is_prepared)
    batch = replace(batch.with_results(results), package_state=revision.state, stacked=stacked)
    store_group(lane, batch, members)
    return batch


@sandbox()
def _one_change(revision: Revision, members: Mapping[str, Loaded]) -> dict[str, InvestigationResult]:
    fixes = {key: member for key, member in members.items() if member.is_stacked}
    results = {key: member.stored.result for key, member in members.items()}
    results |= writes.stack_backports(revision, fixes) if fixes else {}
    return (
        prepare_update(revision, members, results)
        if any(each.remedy for each in results.values())
        else results
    )


def _submit(batch: Batch, branch: GroupBranch | None, siblings: list[str]) -> Batch:
    keys = [key for key, result in batch.results.items() if result.is_prepared]
    services = current_services()
    assert services.lane
    try:
        branch = branch and next_branch(batch, branch)
        item = item_for(
            batch,
            services.settings.workqueue,
            services.lane,
            services.store,
            branch,
            siblings,
            services.settings.build.profile,
        )
        is_new = writes.submit_work_item(item, list(batch.results), batch.package_state, branch)
        store_submission(replace(batch, branch=item.source_branch))
    except CollectionError as error:
        log.error("the work item was not submitted: %s", error)
        return batch.having_failed(keys, _as_failure(error, "submit-work-item"))
    return replace(batch.having_written(keys if is_new else [], "work_item"), branch=item.source_branch)


def _recommend(batch: Batch, key: str, *, is_final: bool) -> Batch:
    """The attachment takes a ticket out of later sweeps, so it is added only after everything else."""
    result, others = batch.results[key], batch.told_of(key)
    try:
        with log_scope(key, result.package):
            if writes.post_comment(key, result, others):
                batch = batch.having_written([key], "comment")
            if not is_final:
                log.info("the ticket stays eligible: its fix may need that of a ticket that failed this time")
            elif key not in batch.errors and writes.attach_result(key, result, others):
                batch = batch.having_written([key], "attachment")
    except Embargoed as embargo:
        return _embargoed(batch, embargo.key)
    except CollectionError as error:
        log.error("%s failed for %s: %s", error.step, key, error)
        return batch.having_failed([key], error)
    return batch


def _embargoed(batch: Batch, key: str) -> Batch:
    forget_tickets([key])
    return batch.without(TicketOutcome(ticket=key, result=verdicts.embargoed(key)))


def _as_failure(error: CollectionError | Outdated, step: str) -> CollectionError:
    failure = error if isinstance(error, CollectionError) else CollectionError(str(error), retryable=True)
    failure.step = failure.step or step
    return failure
