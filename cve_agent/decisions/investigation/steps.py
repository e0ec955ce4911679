"""Lets the caller run each model call and tool call under its own policies, without seeing the contents."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from cve_agent.base.schema import Record
from cve_agent.result import ModelUsage, Outcome

T = TypeVar("T")
StepKind = Literal["model", "tool"]


class StepReport(Record):
    """Safe to log and show: names, counts and provenance, never source or model text."""

    outcome: Outcome
    details: dict[str, str] = {}
    usage: ModelUsage = ModelUsage()


class Step(Generic[T]):
    """A plain class, so that Prefect neither walks nor stores what it holds."""

    def __init__(
        self, kind: StepKind, name: str, work: Callable[[], T], report: Callable[[T], StepReport]
    ) -> None:
        self.kind = kind
        self.name = name
        self._work = work
        self._report = report
        self._done: list[T] = []

    def __repr__(self) -> str:
        return f"Step({self.kind}, {self.name})"

    def run(self) -> StepReport:
        """May be called again after a failure. The work is not repeated once it has succeeded."""
        return self._report(self.value())

    def value(self) -> T:
        if not self._done:
            self._done.append(self._work())
        return self._done[0]


Hook = Callable[[Step[Any]], object]
"""Calls `step.run()`, in any thread, and returns once that has succeeded."""
