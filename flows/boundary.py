"""How a flow ends: with its outcome in hand, and a state that tells the UI what happened."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Failed

from cve_agent.base.errors import AgentError
from cve_agent.base.logs import printable
from tasks.step import Stopped

P = ParamSpec("P")
T = TypeVar("T")
_MAX_MESSAGE = 500


class Held:
    """Carries a flow's outcome in its state, where Prefect neither walks nor stores it."""

    def __init__(self, value: object) -> None:
        self.value = value


def failed(outcome: object, message: str) -> State[Any]:
    return Failed(data=Held(outcome), message=printable(message[:_MAX_MESSAGE]))


def foreseeable(function: Callable[P, T]) -> Callable[P, T | State[Any]]:
    """Goes under @flow. A foreseeable error fails the run with its message, and with no traceback."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | State[Any]:
        try:
            return function(*args, **kwargs)
        except Stopped as error:
            return Cancelled(data=Held(error), message=str(error))
        except AgentError as error:
            return failed(error, str(error))

    return guarded


def outcome_of(state: State[Any]) -> Any:
    """What the flow returned or held. Raises the error that ended it without an outcome."""
    value = getattr(state.data, "result", state.data)
    value = value.value if isinstance(value, Held) else value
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
