"""Child flow runs that execute in this process, and can still be retried alone from the UI."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from prefect import Flow, Task
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext, TagsContext
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Crashed, Pending

WATCHED_TAG = "cve-agent"
"""Marks the runs whose heartbeats are frequent enough for the crash automation."""


class ChildRuns:
    """Starts runs of `flow` under the current flow run: as runs of its deployment, if it has one."""

    def __init__(self, flow: Flow[..., Any]) -> None:
        context = FlowRunContext.get()
        assert context and context.flow_run
        self._flow = flow
        self._parent = context.flow_run
        assert isinstance(context.client, SyncPrefectClient)
        self._client = context.client
        # The UI lists a run under its parent only if a task run of the parent links them.
        self._link: Task[..., Any] = Task(flow.fn, name=flow.name)
        try:
            self._deployment: UUID | None = self._client.read_deployment_by_name(
                f"{flow.name}/{flow.name}"
            ).id
        except ObjectNotFound:
            self._deployment = None

    def run(self, name: str, parameters: Mapping[str, Any], tags: list[str]) -> tuple[UUID, State[Any]]:
        attempt = f"{self._parent.run_count}-{name}"
        link = self._client.create_task_run(self._link, self._parent.id, attempt, name=name, state=Pending())
        inherited = {WATCHED_TAG} & {*self._parent.tags, *TagsContext.get().current_tags}
        common: dict[str, Any] = {
            "name": name,
            "parameters": dict(parameters),
            "tags": [*inherited, *tags],
            "state": Pending(),
            "parent_task_run_id": link.id,
        }
        if self._deployment:
            key = f"{self._parent.id}-{attempt}"
            child = self._client.create_flow_run_from_deployment(
                self._deployment, idempotency_key=key, **common
            )
        else:
            child = self._client.create_flow_run(self._flow, **common)
        state = run_flow(self._flow, flow_run=child, return_type="state")
        assert isinstance(state, State)
        return child.id, state


def add_tag(tag: str | None) -> None:
    context = FlowRunContext.get()
    if tag and context and context.flow_run and tag not in context.flow_run.tags:
        context.client.update_flow_run(context.flow_run.id, tags=[*context.flow_run.tags, tag])


def end_children(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A state hook. Child runs have no process of their own, so nobody else would report their end."""
    ending = Crashed if state.is_crashed() else Cancelled
    unfinished = FlowRunFilter.model_validate(
        {
            "parent_flow_run_id": {"any_": [flow_run.id]},
            "state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}},
        }
    )
    with get_client(sync_client=True) as client:
        for child in client.read_flow_runs(flow_run_filter=unfinished):
            client.set_flow_run_state(child.id, ending(message=f"Its {flow.name} run ended."), force=True)
