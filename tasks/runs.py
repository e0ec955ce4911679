"""Child flow runs that execute in this process, and can still be retried alone from the UI."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID, uuid4

from prefect import Flow, Task
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext, TagsContext
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Crashed, Pending

from blocks.services import Services, current_services
from tasks.policy import separate_steps
from tasks.server import keeps_history

WATCHED_TAG = "cve-agent"
"""Marks the runs whose heartbeats are frequent enough for the crash automation."""


def run_child(
    flow: Flow[..., Any], name: str, parameters: Mapping[str, Any], tags: Sequence[str] = ()
) -> tuple[str, State[Any]]:
    """Runs `flow` below the current run, with its services: as a run of its deployment, if it has one."""
    parent, client, services = current_run(), current_client(), current_services()
    inherited = {WATCHED_TAG} & {*parent.tags, *TagsContext.get().current_tags}
    common: dict[str, Any] = {
        "name": name,
        "parameters": {**parameters, **services.parameters()},
        "tags": [*inherited, *tags],
        "state": Pending(),
    }
    deployment = None
    if keeps_history():
        # The UI lists a run under its parent only if a task run of the parent links them.
        link = client.create_task_run(_link(flow), parent.id, uuid4().hex, name=name, state=Pending())
        common["parent_task_run_id"], deployment = link.id, _deployment_of(flow.name, services)
    if deployment:
        child = client.create_flow_run_from_deployment(deployment, idempotency_key=uuid4().hex, **common)
    else:
        child = client.create_flow_run(flow, **common)
    with separate_steps():
        state = run_flow(flow, flow_run=child, return_type="state")
    assert isinstance(state, State)
    return str(child.id), state


@lru_cache
def _link(flow: Flow[..., Any]) -> Task[..., Any]:
    return Task(flow.fn, name=flow.name)


@lru_cache(maxsize=4)
def _deployment_of(name: str, _during: Services) -> UUID | None:
    try:
        return current_client().read_deployment_by_name(f"{name}/{name}").id
    except ObjectNotFound:
        return None


def current_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run


def current_client() -> SyncPrefectClient:
    context = FlowRunContext.get()
    assert context and isinstance(context.client, SyncPrefectClient)
    return context.client


def add_tag(tag: str | None) -> None:
    run = current_run()
    if tag and tag not in run.tags and keeps_history():
        current_client().update_flow_run(run.id, tags=[*run.tags, tag])


def end_children(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A state hook. Child runs have no process of their own, so nobody else would report their end."""
    ending = Crashed if state.is_crashed() else Cancelled
    unfinished = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    with get_client(sync_client=True) as client:
        parents = [flow_run.id]
        while parents:
            below = FlowRunFilter.model_validate(
                {"parent_flow_run_id": {"any_": parents}, "state": unfinished}
            )
            parents = [child.id for child in client.read_flow_runs(flow_run_filter=below)]
            for child in parents:
                client.set_flow_run_state(child, ending(message=f"Its {flow.name} run ended."), force=True)
