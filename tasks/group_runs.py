"""Keeps the runs of a group's tickets true, since they end before their group is published."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from prefect import task
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Failed

from blocks.services import current_services
from cve_agent.base.logs import printable
from cve_agent.reporting.sweep_report import TicketOutcome
from tasks.artifacts import show_ticket
from tasks.policy import step
from tasks.runs import current_client, current_run
from tasks.server import keeps_history

AWAITS_GROUP = "AwaitsGroup"
_GROUP_FAILED = "GroupFailed"


@task(**step("update-ticket-runs", retried=False))
def update_ticket_runs(outcomes: Sequence[TicketOutcome]) -> None:
    client, store = current_client(), current_services().store
    for outcome in outcomes if keeps_history() else ():
        stored = store.result(outcome.ticket)
        if not (stored and stored.flow_run):
            continue
        with suppress(ObjectNotFound):
            run = client.read_flow_run(UUID(stored.flow_run))
            if run.state_name in (AWAITS_GROUP, _GROUP_FAILED):
                show_ticket(outcome, run.id)
                done: State[None] = Completed(
                    message=f"Its group went through the publish run {current_run().name}."
                )
                failed: State[None] = Failed(name=_GROUP_FAILED, message=printable(outcome.error or ""))
                client.set_flow_run_state(run.id, failed if outcome.error else done, force=True)
