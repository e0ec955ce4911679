"""How a ticket's run reports itself: its log lines, its page and its final state."""

import logging
from collections.abc import Callable
from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Completed

from cve_agent.base.errors import CollectionError
from cve_agent.base.logs import log_scope, name_package
from cve_agent.decisions import verdicts
from cve_agent.decisions.budget import BudgetSpent
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.options import Options
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.services.tickets.ticket import Embargoed
from flows.boundary import on_current_evidence, unless_failed
from tasks.artifacts import show_ticket
from tasks.erasure import forget_tickets, forget_unreadable
from tasks.failures import failure
from tasks.group_runs import AWAITS_GROUP
from tasks.runs import add_tag, current_run
from tasks.store import note_failure, note_outcome

log = logging.getLogger(f"cve_agent.{__name__}")


def announce(facts: Facts) -> None:
    add_tag(facts.subject.package)
    name_package(facts.subject.package)
    log.info("collected facts for %s", facts.ticket.key)


def end_of_ticket(
    key: str, options: Options, settle: Callable[[], TicketOutcome]
) -> TicketOutcome | State[Any]:
    with log_scope(key):
        outcome = _outcome(key, settle).model_copy(update={"flow_run": str(current_run().id)})
        awaits_group = bool(
            outcome.result and options.leaves_to_group(outcome.result) and not outcome.publish_run
        )
        if outcome.result:
            may_update = ", until its package's update is tried" * bool(
                awaits_group and outcome.result.remedy
            )
            log.info("%s%s%s", outcome.result.label, " (cached)" if outcome.cached else "", may_update)
    note_outcome(outcome, is_alone=not (outcome.result and options.leaves_to_group(outcome.result)))
    show_ticket(outcome, awaits_group=awaits_group)
    if awaits_group:
        return Completed(name=AWAITS_GROUP, data=outcome, message="Its package's group is published later.")
    return unless_failed(outcome, [outcome])


def _outcome(key: str, settle: Callable[[], TicketOutcome]) -> TicketOutcome:
    try:
        return on_current_evidence(settle)
    except Embargoed:
        forget_tickets([key])
        return TicketOutcome(ticket=key, result=verdicts.embargoed(key))
    except BudgetSpent as cap:
        note_failure(key, is_passing=True)
        return TicketOutcome(ticket=key, result=verdicts.over_budget(cap))
    except CollectionError as error:
        if (error.step, error.status) == ("read-ticket", 404):
            forget_unreadable(key, error)
        else:
            note_failure(key, is_passing=error.retryable)
        return failure(key, error)
