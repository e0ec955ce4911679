"""How long jobs tell their caller what they are doing. The flows turn both into Prefect records."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from cve_agent.base.schema import Record
from cve_agent.services.feeds.items import MAX_LISTED, Skipped, Skips

T = TypeVar("T")


class Counts(Record):
    fetched: int = 0
    ingested: int = 0
    """New or changed."""
    deduplicated: int = 0
    """Already held, in the same or a later version."""
    skipped: int = 0
    """Records that cannot be read, and damaged files of a folder or an archive."""
    skipped_records: tuple[Skipped, ...] = ()
    """The first of them."""
    damaged_files: int = 0

    @classmethod
    def of(cls, skips: Skips) -> "Counts":
        return cls(
            skipped=skips.count, skipped_records=tuple(skips.listed), damaged_files=skips.damaged_files
        )

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            fetched=self.fetched + other.fetched,
            ingested=self.ingested + other.ingested,
            deduplicated=self.deduplicated + other.deduplicated,
            skipped=self.skipped + other.skipped,
            skipped_records=(*self.skipped_records, *other.skipped_records)[:MAX_LISTED],
            damaged_files=self.damaged_files + other.damaged_files,
        )

    def __str__(self) -> str:
        read = f"{self.fetched:,} fetched, {self.ingested:,} ingested, {self.deduplicated:,} deduplicated"
        return f"{read}, {self.skipped:,} skipped" if self.skipped else read


Progress = Callable[[str, float], None]
"""Gets a line of counts, and the share of the job that is done, from 0 to 1."""


class Steps(Protocol):
    def __call__(self, name: str, work: Callable[[], T], /) -> T:
        """Run one named step, again after a transient failure if the caller's policy says so."""
        ...


def unwatched(line: str, share: float) -> None:
    pass
