"""The options that every task shares: its name in the UI, no caching, and the one retry policy."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

from prefect import Task
from prefect.cache_policies import NO_CACHE, CachePolicy
from prefect.client.schemas.objects import State, TaskRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.transactions import Transaction

from blocks.services import Stopped, current_services
from cve_agent.base.errors import CollectionError
from cve_agent.base.retry import MAX_ATTEMPTS


class Options(TypedDict):
    name: str
    task_run_name: str
    cache_policy: CachePolicy
    persist_result: bool
    retries: int
    retry_condition_fn: Callable[[Task[..., Any], TaskRun, State[Any]], bool]
    on_failure: list[Any]


def step(name: str, *, retried: bool = True) -> Options:
    """Prefect stores no result: one may hold a ticket's text, and the store is what remembers."""
    return Options(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=MAX_ATTEMPTS - 1 if retried else 0,
        retry_condition_fn=_is_transient,
        on_failure=[_name_the_step],
    )


@contextmanager
def separate_steps() -> Iterator[None]:
    """For a task that runs tasks. Within its transaction, one failed attempt would mark all RolledBack.

    An eager transaction would spare the finished steps, but not the task above them.
    """
    token = Transaction.__var__.set(None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        Transaction.__var__.reset(token)


def _is_transient(_task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    """Prefect's delays cannot see the exception, so Retry-After is waited out here."""
    try:
        retry = current_services().settings.retry
    except Stopped:
        return False
    return isinstance(state.data, BaseException) and retry.wait(state.data, task_run.run_count)


def _name_the_step(task: Task[..., Any], _run: TaskRun, state: State[Any]) -> None:
    error = getattr(state.data, "result", state.data)
    if isinstance(error, CollectionError):
        error.step = error.step or task.name


def _send_logs_to_prefect() -> None:
    """Show the agent's own log lines on the page of the run that wrote them."""
    logger = logging.getLogger("cve_agent")
    logger.setLevel(logging.INFO)
    handler = APILogHandler()
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    logger.addHandler(handler)
    # A line for each step that went well would bury them.
    logging.getLogger("prefect.task_runs").addFilter(lambda line: line.msg != "Finished in state Completed()")


_send_logs_to_prefect()
