"""One ticket: collect, recall or decide, publish."""

from functools import partial
from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import BaseModel, Field

from blocks.services import current_services, open_services, using
from cve_agent.base.identifiers import ticket_key
from cve_agent.decisions.options import Options
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.queue import open_tickets_of
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.ticket import Embargoed, Ticket
from flows.boundary import foreseeable, outcome_of
from flows.decide import collect, decide, prepare_cited
from flows.parameters import BlockName, ConfigFile, Key, PostComment, SubmitMr, TypedKey, Workspace
from flows.publish import publish_group, write_out
from flows.ticket_end import announce, end_of_ticket
from tasks.collect import facts_for, read_ticket
from tasks.failures import knowing
from tasks.limits import ticket_slot
from tasks.queue import search_tickets, with_priority
from tasks.runs import current_run, end_children, run_child
from tasks.screening import has_pending_write
from tasks.store import forget_tickets, read_cache, store_result

HOOKS: list[Any] = [end_children]


class FromSweep(BaseModel):
    siblings: list[Key] = []
    grouped: bool = False


@flow(name="run", flow_run_name="{key}", persist_result=False, on_crashed=HOOKS, on_cancellation=HOOKS)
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
    """Decide one CVE ticket, and prepare its change if one can be verified."""
    sweep = from_sweep or FromSweep()
    options = Options(post_comment, submit_mr, refresh, sweep.grouped)
    with open_services(config, workspace, blocks) as services:
        services.require(submit_mr=submit_mr)
        key = ticket_key(key, services.settings.jira.project)
        return end_of_ticket(key, options, partial(_settle, key, options, from_sweep))


def _settle(key: str, options: Options, sweep: FromSweep | None) -> TicketOutcome:
    siblings = sweep.siblings if sweep else []
    with ticket_slot([key], current_services().settings.limits):
        if (ticket := read_ticket(key)) is None:
            raise Embargoed(key)
        with knowing(alone := facts_for(ticket, None)):
            services = current_services().for_subject(alone.subject)
        with using(services):
            outcome, is_cached = _decide_and_write(ticket, options, siblings)
    # A retried run has no sweep that would publish its group.
    is_alone = sweep is None or current_run().run_count > 1
    if is_alone and services.lane and outcome.result and options.leaves_to_group(outcome.result):
        others = _decide_others(outcome, services.lane) if outcome.result.remedy else []
        outcome = publish_group(services.lane, [key, *others], options, siblings)[key]
    return outcome.model_copy(update={"cached": is_cached})


def _decide_others(own: TicketOutcome, lane: Lane) -> list[str]:
    """The package's other open tickets that an update may settle. Each gets a run that writes nothing."""
    keys, queue = [], search_tickets()
    forget_tickets([entry.key for entry in queue if entry.standing == "embargoed"])
    for entry in open_tickets_of(queue, [own], current_services().streams, [lane]):
        _, state = run_child(run, entry.key, {"key": entry.key, "from_sweep": {}}, [lane.package])
        outcome: TicketOutcome = outcome_of(state)
        keys += [entry.key] if outcome.result and outcome.result.remedy else []
    return keys


def _decide_and_write(ticket: Ticket, options: Options, siblings: list[str]) -> tuple[TicketOutcome, bool]:
    """Also whether the result was the cached one."""
    announce(facts := collect(ticket))
    key, revision = ticket.key, facts.shipped.package_state
    fingerprint = facts.fingerprint(current_services().method)
    with knowing(facts):
        recalled = read_cache(key, fingerprint, refresh=options.refresh)
        decision = recalled or store_result(decide(facts), fingerprint, revision)
        if decision.cited:
            decision = store_result(prepare_cited(facts, decision), fingerprint, revision)
    outcome = TicketOutcome(ticket=key, result=with_priority(decision.result))
    if has_pending_write(ticket, decision.result, options):
        (outcome,) = write_out([key], options, siblings)
    return outcome, decision is recalled
