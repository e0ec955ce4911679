"""How a flow ends: with its outcome in hand, and a state that tells the UI what happened."""

import logging
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Failed

from blocks.services import Stopped
from cve_agent.base.errors import AgentError, CollectionError, Outdated
from cve_agent.base.logs import printable
from cve_agent.reporting.sweep_report import TicketOutcome
from tasks.defaults import defaults_for

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(f"cve_agent.{__name__}")
_MAX_MESSAGE = 500
_ATTEMPTS = 3


class RunFailed(AgentError):
    """The data of a failed run's state, which Prefect expects to be an exception."""

    outcome: object = None


def failed(outcome: object, message: str) -> State[Any]:
    error = RunFailed(printable(message[:_MAX_MESSAGE]))
    error.outcome = outcome
    return Failed(data=error, message=str(error))


def unless_failed(report: T, outcomes: Sequence[TicketOutcome]) -> T | State[Any]:
    broken = [outcome for outcome in outcomes if outcome.error]
    if len(outcomes) == len(broken) == 1:
        return failed(report, f"{broken[0].ticket}: {broken[0].error}")
    keys = ", ".join(outcome.ticket for outcome in broken)
    return failed(report, f"{len(broken)} of {len(outcomes)} tickets failed: {keys}") if broken else report


def foreseeable(function: Callable[P, T]) -> Callable[P, T | State[Any]]:
    """Goes under @flow. A foreseeable error fails the run with its message, and with no traceback.

    Null parameters get their deployment's values here, as every flow passes this way.
    """

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | State[Any]:
        context, given = FlowRunContext.get(), signature(function).bind(*args, **kwargs)
        if context and context.flow and (defaults := defaults_for(given.arguments)):
            given.arguments |= context.flow.validate_parameters(given.arguments | defaults)
        try:
            return function(*given.args, **given.kwargs)
        except AgentError as error:
            ending = Cancelled if isinstance(error, Stopped) else Failed
            return ending(data=error, message=printable(str(error)[:_MAX_MESSAGE]))

    return guarded


def on_current_evidence(work: Callable[[], T]) -> T:
    """Starts the work again if its evidence changed under it."""
    for _ in range(_ATTEMPTS):
        try:
            return work()
        except Outdated as change:
            log.warning("%s; starting again", last := str(change))
    raise CollectionError(f"{last}, {_ATTEMPTS} times in a row", retryable=True)


def outcome_of(state: State[Any]) -> Any:
    """What the flow returned or failed with. Raises the error that ended it without an outcome."""
    value = getattr(state.data, "result", state.data)
    if isinstance(value, RunFailed):
        return value.outcome
    if isinstance(value, BaseException):
        raise value
    if value is None and not state.is_completed():
        raise AgentError(f"the run ended as {state.name}: {state.message}")
    return value


def run_to_end(flow: Flow[..., Any], **parameters: object) -> Any:
    """Run the flow here. Paths are passed as text, as a form would pass them."""
    typed = {
        name: str(value) if hasattr(value, "__fspath__") else value for name, value in parameters.items()
    }
    return outcome_of(flow(**typed, return_state=True))
