"""How long jobs tell their caller what they are doing. The flows turn both into Prefect records."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from cve_agent.base.schema import Record

T = TypeVar("T")


class Counts(Record):
    fetched: int = 0
    ingested: int = 0
    """New or changed."""
    deduplicated: int = 0
    """Already held, in the same or a later version."""

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            fetched=self.fetched + other.fetched,
            ingested=self.ingested + other.ingested,
            deduplicated=self.deduplicated + other.deduplicated,
        )

    def __str__(self) -> str:
        return f"{self.fetched:,} fetched, {self.ingested:,} ingested, {self.deduplicated:,} deduplicated"


Progress = Callable[[str, float], None]
"""Gets a line of counts, and the share of the job that is done, from 0 to 1."""


class Steps(Protocol):
    def __call__(self, name: str, work: Callable[[], T], /) -> T:
        """Run one named step, again after a transient failure if the caller's policy says so."""
        ...


def unwatched(line: str, share: float) -> None:
    pass


def directly(name: str, work: Callable[[], T], /) -> T:
    return work()
