"""What the engine is asked, and what it answers."""

from dataclasses import dataclass, field

from cve_agent.result import BackportReport, Evidence, FileAction
from cve_agent.services.forges.fix import Adaptation, Fix


@dataclass(frozen=True)
class Request:
    cves: tuple[str, ...]
    fixes: tuple[Fix, ...]
    """In apply order."""
    ticket: str | None = None
    title: str = ""
    """The flaw in a few words, or the ticket's whole summary. It names the patch."""
    adapt: bool = True
    """Whether a fix that does not apply as it is may be adapted."""
    leave_out: tuple[str, ...] = ()
    """Patterns for the files of the fix that the user says are not needed."""
    adaptation: Adaptation | None = None
    """It takes the place of the fix's diffs."""


@dataclass(frozen=True, kw_only=True)
class _Outcome:
    summary: str
    report: BackportReport
    evidence: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Change(_Outcome):
    """What a merge request does to the package. `change.compose` makes it.

    In a group, the files, the message and the report's diff are the whole group's. The rest is one request's.
    """

    file_actions: list[FileAction]
    commit_message: str
    paths: list[str]
    """The source files that its patches change."""


@dataclass(frozen=True, kw_only=True)
class AlreadyPresent(_Outcome):
    """Every source change of the fix is in the prepared source, and the fix does not also apply."""

    paths: list[str]


@dataclass(frozen=True, kw_only=True)
class Declined(_Outcome):
    """A person takes over; `summary` is the reason."""

    next_step: str
    unfixed: str | None = None
    """Set if the fix's lines are in the source, yet code that is built goes without them."""


Outcome = Change | AlreadyPresent | Declined
