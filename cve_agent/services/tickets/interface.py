"""What the agent asks of a tracker. Reading and writing are separate objects, so a reader cannot write."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from cve_agent.services.tickets.embargo import EmbargoRule
from cve_agent.services.tickets.ticket import FieldChange, Ticket

Standing = Literal["eligible", "analyzed", "embargoed", "out_of_scope"]


@dataclass(frozen=True)
class QueueEntry:
    key: str
    standing: Standing
    cves: tuple[str, ...] = ()
    package: str | None = None
    """Like the CVEs, left out for an embargoed ticket."""
    stream: str | None = None
    title: str = ""
    created: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.standing in ("eligible", "analyzed")


@dataclass(frozen=True)
class Passage:
    """A part of a comment. A tracker shows `lines` exactly as they are, with no markup applied."""

    heading: str
    lines: list[str]


class TicketReader(Protocol):
    """Every method raises CollectionError when the tracker does not deliver."""

    embargo: EmbargoRule

    @property
    def embargoed_cves(self) -> frozenset[str]:
        """The ids of every embargoed ticket, also closed ones and those outside a sweep. Asked once."""
        ...

    def queue(self) -> list[QueueEntry]:
        """The open security tickets, in the tracker's order."""
        ...

    def ticket(self, key: str) -> Ticket:
        """Raises Embargoed for an embargoed ticket."""
        ...

    def changelog(self, key: str) -> list[FieldChange]:
        """Oldest first."""
        ...


class TicketWriter(Protocol):
    def post_comment(self, key: str, passages: list[Passage]) -> None: ...

    def attach(self, key: str, filename: str, content: bytes) -> None: ...
