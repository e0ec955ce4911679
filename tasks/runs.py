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
from tasks.server import keeps_history, ui_url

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
        common["parent_task_run_id"], deployment = link.id, deployment_of(flow.name, services)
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
def deployment_of(name: str, _during: Services) -> UUID | None:
    try:
        return current_client().read_deployment_by_name(f"{name}/{name}").id
    except ObjectNotFound:
        return None


def current_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run


def run_url(run: object = None) -> str | None:
    """The page of this run, or of `run`. A temporary server has none."""
    return ui_url(f"runs/flow-run/{run or current_run().id}")


def current_client() -> SyncPrefectClient:
    context = FlowRunContext.get()
    assert context and isinstance(context.client, SyncPrefectClient)
    return context.client


def name_run(name: str) -> None:
    run = current_run()
    if run.name != name and keeps_history():
        current_client().update_flow_run(run.id, name=name)
        run.name = name


def add_tag(tag: str | None) -> None:
    run = current_run()
    if tag and tag not in run.tags and keeps_history():
        current_client().update_flow_run(run.id, tags=[*run.tags, tag])


def end_children(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A state hook. Child runs have no process of their own, so nobody else would report their end."""
    ending = Crashed if state.is_crashed() else Cancelled
    with get_client(sync_client=True) as client:
        _end(
            client,
            {"parent_flow_run_id": {"any_": [flow_run.id]}},
            ending(message=f"Its {flow.name} run ended."),
        )


def end_runs(state: State[Any], ids: Sequence[UUID] | None = None) -> None:
    """Those of these runs that have not ended, and their children. Without `ids`, all of the agent's."""
    with get_client(sync_client=True) as client:
        if ids is None:
            _end(client, {"tags": {"all_": [WATCHED_TAG]}}, state)
        elif ids:
            _end(client, {"id": {"any_": ids}}, state)
            _end(client, {"parent_flow_run_id": {"any_": ids}}, state)


def _end(client: SyncPrefectClient, wanted: Mapping[str, object], state: State[Any]) -> None:
    unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate({**wanted, **unfinished}))
    for run in runs:
        client.set_flow_run_state(run.id, state.fresh_copy(), force=True)
    if runs:
        _end(client, {"parent_flow_run_id": {"any_": [run.id for run in runs]}}, state)
