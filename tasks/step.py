"""Runs a piece of work as a Prefect task, under the one retry policy."""

import logging
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, Generic, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from blocks.services import current_services
from cve_agent.base.errors import AgentError, CollectionError, Unsupported
from cve_agent.base.retry import MAX_ATTEMPTS
from cve_agent.decisions.budget import BudgetSpent
from cve_agent.services.tickets.ticket import Embargoed

P = ParamSpec("P")
T = TypeVar("T")


class Stopped(AgentError):
    """The run was cancelled before this step began."""


def step(name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make each call of the function a task run of this name."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return run_step(name, partial(function, *args, **kwargs))

        return call

    return decorate


def run_step(name: str, work: Callable[[], T], *, retries: bool = True) -> T:
    """Outside a flow run the work is done directly, with the same retries."""
    services = current_services()
    if services.stopping.is_set():
        raise Stopped("the run was cancelled")
    try:
        if FlowRunContext.get() is None:
            return services.settings.retry.call(work) if retries else work()
        attempt = _Attempt(work)
        _task(name, retries)(attempt)
    except CollectionError as error:
        error.step = error.step or name
        raise
    if attempt.refusal:
        raise attempt.refusal
    return attempt.value


class _Attempt(Generic[T]):
    """Opaque to Prefect, which would walk a task's arguments and result: seconds for an SBOM."""

    value: T
    refusal: AgentError | None = None

    def __init__(self, work: Callable[[], T]) -> None:
        self.work = work


def _perform(attempt: _Attempt[Any]) -> None:
    try:
        attempt.value = attempt.work()
    except (Unsupported, Embargoed, BudgetSpent) as refusal:
        # These are answers, so the task has not failed.
        attempt.refusal = refusal


def _is_transient(_task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    """Prefect's delays cannot see the exception, so Retry-After is waited out here."""
    services = current_services()
    if services.stopping.is_set() or not isinstance(state.data, BaseException):
        return False
    return services.settings.retry.wait(state.data, task_run.run_count)


@cache
def _task(name: str, retries: bool) -> Task[[_Attempt[Any]], None]:
    return Task(
        _perform,
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=MAX_ATTEMPTS - 1 if retries else 0,
        retry_condition_fn=_is_transient,
    )


def _send_logs_to_prefect() -> None:
    """Show the agent's own log lines on the page of the run that wrote them."""
    logger = logging.getLogger("cve_agent")
    logger.setLevel(logging.INFO)
    handler = APILogHandler()
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    logger.addHandler(handler)


_send_logs_to_prefect()
