"""The report of `queue`. schemas/queue-report-v1.json is generated from it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from cve_agent.base.schema import Record
from cve_agent.result import Review, Verdict

Need = Literal["approve", "confirm", "by_hand", "failed", "undecided", "waiting", "settled"]
HEADINGS: dict[Need, str] = {
    "approve": "Approve a change",
    "confirm": "Confirm a proposal",
    "by_hand": "Finish by hand",
    "failed": "Failed",
    "undecided": "To be decided by a sweep",
    "waiting": "Waiting for upstream or a build",
    "settled": "Settled",
}


class QueueItem(Record):
    ticket: str
    need: Need
    title: str
    package: str | None
    stream: str | None
    cves: list[str]
    priority: float | None = Field(description="Null if the knowledge base has none of its CVEs.")
    age_days: int | None = Field(description="Since it was created, or else since its first run.")
    status: Verdict | None = None
    reason: str
    next_step: str
    notes: list[str] = Field(default=[], description="Caveats, differences from upstream, lapsed decisions.")
    evidence: list[str] = Field(default=[], description="With a proposal.")
    review: Review | None = None
    shown: str | None = Field(
        default=None, description="For `review KEY@SHOWN`, which refuses anything else."
    )
    change: str | None = Field(default=None, description="The same for the tickets that share one change.")
    branch: str | None = Field(default=None, description="Where its change was submitted.")
    ticket_url: str | None = None
    run_url: str | None = Field(default=None, description="The run that decided it, or that failed.")
    fixes: list[str] = []

    @property
    def pinned(self) -> str:
        return f"{self.ticket}@{self.shown}" if self.shown else self.ticket

    @property
    def age(self) -> str:
        days = self.age_days
        return "new" if days is None else {0: "today", 1: "1 day"}.get(days, f"{days} days")


class QueueReport(Record):
    schema_version: Literal[1] = 1
    as_of: datetime
    counts: dict[Need, int]
    embargoed: int = Field(description="Open tickets that are not listed.")
    tickets: list[QueueItem] = Field(description="By need, and within each the most urgent first.")

    def of(self, need: Need) -> list[QueueItem]:
        return [item for item in self.tickets if item.need == need]

    @property
    def totals(self) -> str:
        parts = [f"{HEADINGS[need].lower()}: {count}" for need, count in self.counts.items() if count]
        hidden = [f"embargoed, and not listed: {self.embargoed}"] if self.embargoed else []
        return "; ".join([f"Open tickets: {len(self.tickets)}", *parts, *hidden]) + "."
