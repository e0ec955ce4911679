"""One ticket: collect, recall or decide, publish."""

import logging
from functools import partial
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed
from pydantic import BaseModel, Field

from blocks.services import current_services, open_services
from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import ticket_key
from cve_agent.base.logs import log_scope, name_package
from cve_agent.decisions import verdicts
from cve_agent.decisions.budget import BudgetSpent
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.options import Options
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.ticket import Embargoed
from flows.boundary import foreseeable, on_current_evidence, unless_failed
from flows.decide import collect, decide, prepare_cited
from flows.parameters import BlockName, ConfigFile, Key, PostComment, SubmitMr, TypedKey, Workspace
from flows.publish import start_publish
from tasks.artifacts import show_ticket
from tasks.collect import read_ticket
from tasks.failures import failure, knowing
from tasks.group_runs import AWAITS_GROUP
from tasks.limits import ticket_slot
from tasks.queue import with_priority
from tasks.runs import add_tag, current_run, end_children
from tasks.screening import has_pending_write
from tasks.store import forget_tickets, read_cache, store_result

log = logging.getLogger(f"cve_agent.{__name__}")


class FromSweep(BaseModel):
    siblings: list[Key] = []
    grouped: bool = False


@flow(
    name="run",
    flow_run_name="{key}",
    persist_result=False,
    on_crashed=[end_children],
    on_cancellation=[end_children],
)
@foreseeable
def run(
    key: TypedKey,
    post_comment: PostComment = False,
    submit_mr: SubmitMr = False,
    refresh: Annotated[bool, Field(description="Decide again, even if a result is cached.")] = False,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
    from_sweep: Annotated[FromSweep | None, Field(description="Set by a sweep. Leave it empty.")] = None,
) -> TicketOutcome | State:
    """Decide one CVE ticket, and prepare its backport if one can be verified."""
    sweep = from_sweep or FromSweep()
    options = Options(post_comment, submit_mr, refresh, sweep.grouped)
    with open_services(config, workspace, blocks) as services:
        services.require(submit_mr=submit_mr)
        with log_scope(key := ticket_key(key, services.settings.jira.project)):
            try:
                outcome = on_current_evidence(partial(_settle, key, options, sweep.siblings))
            except Embargoed:
                forget_tickets([key])
                outcome = TicketOutcome(ticket=key, result=verdicts.embargoed(key))
            except CollectionError as error:
                outcome = failure(key, error)
        outcome = outcome.model_copy(update={"flow_run": str(current_run().id)})
        awaits_group = bool(
            outcome.result and options.leaves_to_group(outcome.result) and not outcome.publish_run
        )
        show_ticket(outcome, awaits_group=awaits_group)
    if awaits_group:
        return Completed(name=AWAITS_GROUP, data=outcome, message="Its package's group is published later.")
    return unless_failed(outcome, [outcome])


def _settle(key: str, options: Options, siblings: list[str]) -> TicketOutcome:
    with ticket_slot([key], current_services().settings.limits):
        if (ticket := read_ticket(key)) is None:
            raise Embargoed(key)
        facts = collect(ticket)
        _announce(facts)
        try:
            outcome = _recall_or_decide(facts, refresh=options.refresh)
        except BudgetSpent as cap:
            return TicketOutcome(ticket=key, result=verdicts.over_budget(facts, str(cap)))
    assert outcome.result
    log.info("%s%s", outcome.result.label, " (cached)" if outcome.cached else "")
    # A retried run has no sweep that would publish its group.
    group = options.leaves_to_group(outcome.result) and current_run().run_count > 1
    if group or has_pending_write(ticket, outcome.result, options):
        published = start_publish([key], facts.subject.package, options, siblings, group=group)
        return published[key].model_copy(update={"cached": outcome.cached})
    return outcome


def _recall_or_decide(facts: Facts, *, refresh: bool) -> TicketOutcome:
    key, state = facts.ticket.key, facts.shipped.package_state
    fingerprint = facts.fingerprint(current_services().method)
    with knowing(facts):
        recalled = read_cache(key, fingerprint, refresh=refresh)
        decision = recalled or store_result(decide(facts), fingerprint, state)
        if decision.cited:
            decision = store_result(prepare_cited(facts, decision), fingerprint, state)
    return TicketOutcome(ticket=key, result=with_priority(decision.result), cached=decision is recalled)


def _announce(facts: Facts) -> None:
    add_tag(facts.subject.package)
    name_package(facts.subject.package)
    log.info("collected facts for %s", facts.ticket.key)
