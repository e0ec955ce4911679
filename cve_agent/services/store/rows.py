"""What the store holds."""

import secrets
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from cve_agent.base.schema import Record
from cve_agent.result import InvestigationResult
from cve_agent.services.feeds.advisory import Affected
from cve_agent.services.forges.fix import Adaptation, PatchRef

Failure = Literal["passing", "lasting"]
"""How a run ended without a result. A passing cause, such as an outage or a spent budget, ends by itself."""


class FixedReleases(Record):
    """What is said of the package's own releases and a ticket's CVE."""

    stated: tuple[str, ...] = ()
    ranges: tuple[Affected, ...] = ()


class Decision(Record):
    result: InvestigationResult
    patches: tuple[PatchRef, ...] = ()
    """The vetted fix, from which a group is stacked."""
    cited: tuple[str, ...] = ()
    """Commits that the model cited and that are not yet prepared. A retry goes on from here."""
    releases: FixedReleases | None = None
    """Kept if an update may settle the ticket."""
    fix_doubt: str | None = None
    """Why a release that has the fix may still have the flaw."""


class StoredResult(Decision):
    """A ticket's latest decision, as it was made alone."""

    fingerprint: str
    package_state: str | None
    stored: datetime
    flow_run: str | None = None


class HandedBack(Record):
    """A person's version of a ticket's fix. It outlasts the ticket's results."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    adaptation: Adaptation


class Submission(Record):
    """A branch's latest work item. It is recorded first, since the service cannot be asked for it."""

    number: int
    content: str
    """The same for the same tickets and files."""
    is_confirmed: bool = False
    stream: str | None = None


class GroupBranch(Record):
    """A package's branch, and the tickets whose fixes its merge request holds."""

    series: str = ""
    """Sets the branches of one store and stream apart from another's. Those of release 0.1.0 have none."""
    number: int = 1
    tickets: list[str] = []
    left_behind: list[str] = []
    """Tickets whose fixes are only on the package's previous branch."""

    @classmethod
    def first(cls, stream: str | None = None) -> "GroupBranch":
        """Another store, or a lost one, may have a merge request open that this one knows nothing of."""
        return cls(series="-".join(filter(None, [stream and stream.replace(".", "_"), secrets.token_hex(4)])))

    def holding(self, tickets: list[str]) -> "GroupBranch":
        """A work item replaces its branch, so one that lacks an earlier fix gets a new branch."""
        if lost := [key for key in self.tickets if key not in tickets]:
            return GroupBranch(series=self.series, number=self.number + 1, tickets=tickets, left_behind=lost)
        behind = [key for key in self.left_behind if key not in tickets]
        return GroupBranch(series=self.series, number=self.number, tickets=tickets, left_behind=behind)
