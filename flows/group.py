"""`sweep --group`: one change, and one work item, for all the backports of a package."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from blocks.services import Services
from cve_agent.base.errors import CollectionError
from cve_agent.base.logs import log_scope
from cve_agent.decisions.options import Options
from cve_agent.reporting.comment import last_posted
from cve_agent.reporting.sweep_report import TicketOutcome, Write, by_package
from cve_agent.reporting.work_item import work_item
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.services.tickets.ticket import Embargoed
from cve_agent.services.workqueue.item import WorkItem
from flows.dispatch import Dispatcher, broken
from tasks.artifacts import publish_ticket
from tasks.cache import cache_of
from tasks.limits import ticket_slot
from tasks.pool import each
from tasks.stacking import Stack
from tasks.step import run_step
from tasks.writes import PREPARATIONS, PackageChanged, TicketClosed, write_all

log = logging.getLogger(f"cve_agent.{__name__}")


def group_all(
    dispatcher: Dispatcher, outcomes: list[TicketOutcome], skipped: Sequence[QueueEntry], options: Options
) -> list[TicketOutcome]:
    services, prepared = dispatcher.services, by_package(outcomes)
    # A package has one branch, so its new work item must keep the fixes that earlier sweeps put there.
    analyzed = [entry for entry in skipped if entry.standing == "analyzed" and entry.package in prepared]
    earlier = [entry for entry in analyzed if _may_be_in_open_mr(services, entry.key)]
    outcomes = outcomes + dispatcher.run_all(earlier, replace(options, refresh=False))

    packages: dict[str, list[TicketOutcome]] = {}
    for outcome in outcomes:
        if outcome.result and outcome.result.package and options.leaves_to_group(outcome.result):
            packages.setdefault(outcome.result.package, []).append(outcome)
    work = partial(_group, services, options=options, interrupted=_interrupted(outcomes))
    groups = each(services, work, list(packages.items()), dispatcher.workers)
    revised = {outcome.ticket: outcome for group in groups for outcome in group}
    return [revised.get(outcome.ticket, outcome) for outcome in outcomes]


def _interrupted(outcomes: list[TicketOutcome]) -> set[str]:
    return {outcome.ticket for outcome in outcomes if outcome.retryable}


def _may_be_in_open_mr(services: Services, key: str) -> bool:
    try:
        posted = last_posted(run_step("read-ticket", lambda: services.tickets.ticket(key)))
    except Embargoed:
        return False
    except CollectionError:
        return True
    return posted is not None and posted.needs_change


def _group(
    services: Services, group: tuple[str, list[TicketOutcome]], options: Options, interrupted: set[str]
) -> list[TicketOutcome]:
    package, members = group
    written: dict[str, list[Write]] = {}
    try:
        with (
            log_scope(None, package),
            ticket_slot([item.ticket for item in members], services.settings.limits),
        ):
            outcomes = _stack_and_write(services, members, options, written, interrupted)
    except Exception as error:  # noqa: BLE001 - whatever ends one package must not stop the others
        outcomes = [broken(member.ticket, error) for member in members]
    outcomes = [
        outcome.model_copy(
            update={
                "cached": member.cached,
                "flow_run": member.flow_run,
                "writes": written.get(member.ticket, []),
            }
        )
        for member, outcome in zip(members, outcomes, strict=True)
    ]
    for outcome in outcomes:
        if outcome.result and (outcome.flow_run or outcome.writes):
            publish_ticket(outcome, services.tracker_url)
    return outcomes


def _stack_and_write(
    services: Services,
    members: list[TicketOutcome],
    options: Options,
    written: dict[str, list[Write]],
    interrupted: set[str],
) -> list[TicketOutcome]:
    for _ in range(PREPARATIONS):
        with Stack(services, members) as stack:
            stack.prepare()
            item = None
            if options.submit_mr and stack.included:
                item = _item(services, stack, interrupted | _interrupted(stack.outcomes))
            try:
                write_all(
                    services,
                    stack.open_results,
                    written,
                    post_comment=options.post_comment,
                    item=item,
                    package_state=stack.package_state,
                )
            except (PackageChanged, TicketClosed, Embargoed) as change:
                log.warning("%s; preparing the group again", change)
            else:
                return stack.outcomes
    raise CollectionError(f"the package or its tickets changed {PREPARATIONS} times in a row", retryable=True)


def _item(services: Services, stack: Stack, interrupted: set[str]) -> WorkItem:
    package, cache = stack.included[0].package, cache_of(services)
    assert package
    branch = cache.read_branch(package)
    if waiting := sorted(interrupted.intersection(branch.tickets)):
        message = (
            f"the group waits for {', '.join(waiting)}, which is in its merge request and failed this time"
        )
        raise CollectionError(message, retryable=True)
    branch = branch.holding([result.ticket for result in stack.included if result.ticket])
    # Before the submission: a crash in between must not leave a fix on the branch unrecorded.
    cache.write_branch(package, branch)
    return work_item(stack.included, services.settings.workqueue, group=branch, left_out=stack.left_out)
