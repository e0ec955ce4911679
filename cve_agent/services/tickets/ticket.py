"""A ticket, the same whichever tracker holds it."""

from cve_agent.base.errors import AgentError
from cve_agent.base.moments import Moment
from cve_agent.base.schema import Record
from cve_agent.result import VexJustification
from cve_agent.services.tickets.settings import JiraSettings

CLOSED_STATUSES = frozenset({"closed", "closed (invalid)", "done", "resolved", "won't fix"})


class Embargoed(AgentError):
    """Raised in place of returning the ticket, so that none of its text leaves the tracker."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is embargoed")
        self.key = key


class Comment(Record):
    body: str
    """Plain text, with preformatted blocks between {noformat} lines."""
    created: Moment | None = None
    updated: Moment | None = None
    trusted: bool = False
    """Written, and last edited, by someone whose analysis counts."""
    own: bool = False
    """Written with the agent's account."""
    restricted: bool = False
    """Hidden from some who see the ticket. Code may act on it, but no result or model gets its prose."""


class Attachment(Record):
    filename: str
    created: Moment | None = None
    own: bool = False
    """Made with the agent's account. Anyone else can attach a file of the same name."""


class FieldChange(Record):
    """One changelog item. `field` is a workspace ticket's key where there is one; a list is one text."""

    created: Moment
    field: str
    before: str | None = None
    after: str | None = None


class OwnVerdict(Record):
    """A workspace ticket's `affected: false`, with its reason."""

    reason: str
    justification: VexJustification | None = None
    reviewer: str | None = None
    owner: str = ""
    """Of the ticket's file, who signs if no reviewer is named."""
    saved: Moment | None = None
    """When that file was last saved."""


class Ticket(Record):
    key: str
    summary: str
    url: str | None = None
    description: str = ""
    labels: list[str] = []
    status: str | None = None
    closed: bool = False
    in_scope: bool = True
    """Whether its labels and component are those that a sweep searches for."""
    resolution: str | None = None
    resolved: Moment | None = None
    fixed_in_build: str | None = None
    affected_components: list[str] = []
    comments: list[Comment] = []
    """Oldest first."""
    attachments: list[Attachment] = []
    affected: bool = False
    """A workspace ticket's own statement, in place of an analysis comment."""
    verdict: OwnVerdict | None = None
    fixes: list[str] = []
    """A workspace ticket's fixes: URLs, or paths from the workspace root."""
    fixed_in: list[str] = []
    """A workspace ticket's fixed releases, one for each release line."""
    package: str | None = None
    """With `cves` and `stream`: a workspace ticket's own statement of its subject."""
    cves: list[str] = []
    stream: str | None = None


def attachment_name(key: str) -> str:
    """The attachment that holds a result, and marks the ticket as analyzed."""
    return f"{key}-cve-agent-analysis.json"


def has_scope_label(settings: JiraSettings, labels: list[str]) -> bool:
    return not {label.casefold() for label in labels}.isdisjoint(map(str.casefold, settings.labels))
