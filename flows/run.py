"""One ticket: collect, recall or decide, publish."""

import logging
from functools import partial
from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import BaseModel, Field

from blocks.services import current_services, open_services, using
from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import ticket_key
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.options import Options
from cve_agent.decisions.reviews import is_settled
from cve_agent.decisions.streams import Lane
from cve_agent.decisions.verdicts import undecidable
from cve_agent.reporting.queue import open_tickets_of
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.store.rows import Decision, StoredResult
from cve_agent.services.tickets.ticket import Embargoed, Ticket
from flows.boundary import foreseeable, outcome_of
from flows.decide import collect, decide, prepare_cited
from flows.parameters import BlockName, ConfigFile, PostComment, SubmitMr, TypedKey, Workspace
from flows.publish import publish_group, write_out
from flows.ticket_end import announce, end_of_ticket
from tasks.collect import facts_for, read_ticket
from tasks.dashboard import show_queue
from tasks.erasure import forget_tickets
from tasks.failures import knowing
from tasks.limits import ticket_slot
from tasks.queue import search_tickets
from tasks.runs import current_run, end_children, name_run, run_child
from tasks.screening import has_pending_write
from tasks.store import as_reviewed, read_cache, store_result

log = logging.getLogger(f"cve_agent.{__name__}")
HOOKS: list[Any] = [end_children]


class FromSweep(BaseModel):
    siblings: list[str] = []
    grouped: bool = False


@flow(name="run", persist_result=False, on_crashed=HOOKS, on_cancellation=HOOKS)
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
        name_run(key := ticket_key(key, services.settings.jira.project))
        services.require(submit_mr=submit_mr)
        ending = end_of_ticket(key, options, partial(_settle, key, options, from_sweep))
        if _is_alone(from_sweep):
            show_queue()
    return ending


def _settle(key: str, options: Options, sweep: FromSweep | None) -> TicketOutcome:
    siblings = sweep.siblings if sweep else []
    with ticket_slot([key], current_services().settings.limits):
        if (ticket := read_ticket(key)) is None:
            raise Embargoed(key)
        with knowing(alone := facts_for(ticket, None)):
            services = current_services().for_subject(alone.subject)
        with using(services):
            outcome, cached = _decide_and_write(ticket, options, siblings)
    if _is_alone(sweep) and services.lane and outcome.result and options.leaves_to_group(outcome.result):
        others = _decide_others(outcome, services.lane) if outcome.result.remedy else []
        outcome = publish_group(services.lane, [key, *others], options, siblings)[key]
    return outcome.model_copy(update={"cached": bool(cached), "decided_in": cached and cached.run_url})


def _is_alone(sweep: FromSweep | None) -> bool:
    """A retried run has no sweep that would publish its group, or show the queue."""
    return sweep is None or current_run().run_count > 1


def _decide_others(own: TicketOutcome, lane: Lane) -> list[str]:
    """The package's other open tickets that an update may settle. Each gets a run that writes nothing."""
    keys, queue = [], search_tickets()
    forget_tickets([entry.key for entry in queue if entry.standing == "embargoed"])
    for entry in open_tickets_of(queue, [own], current_services().streams, [lane]):
        _, state = run_child(run, entry.key, {"key": entry.key, "from_sweep": {}}, [lane.package])
        outcome: TicketOutcome = outcome_of(state)
        keys += [entry.key] if outcome.result and outcome.result.remedy else []
    return keys


def _decide_and_write(
    ticket: Ticket, options: Options, siblings: list[str]
) -> tuple[TicketOutcome, StoredResult | None]:
    """Also the cached result, if it was used."""
    announce(facts := collect(ticket))
    key, fingerprint = ticket.key, facts.fingerprint(current_services().method)
    with knowing(facts):
        recalled = read_cache(key, fingerprint, refresh=options.refresh)
        stored = recalled or store_result(_decide(facts), facts)
        if stored.cited:
            stored = store_result(prepare_cited(facts, stored), facts)
        result = as_reviewed(stored)
    outcome = TicketOutcome(ticket=key, result=result)
    if has_pending_write(ticket, result, options):
        (outcome,) = write_out([key], options, siblings)
    return outcome, recalled if stored is recalled else None


def _decide(facts: Facts) -> Decision:
    """A lasting fault, such as a dead link, does not reopen a ticket that a person has settled."""
    try:
        return decide(facts)
    except CollectionError as error:
        last = current_services().store.result(facts.ticket.key)
        if error.retryable or not is_settled(facts, news := last.news if last else ()):
            raise
        log.warning("%s; the reviewer's decision stands", error.report)
        return undecidable(facts).model_copy(update={"news": news})
