"""What is known about a ticket before anything is judged. This is all that a model is told of it."""

from datetime import datetime

from cve_agent.base.schema import Record


class Remark(Record):
    """A comment by anyone but the agent, other than the one that holds the trusted analysis."""

    created: datetime | None
    body: str


class TicketFacts(Record):
    ticket: str
    package: str
    cves: list[str]
    summary: str
    description: str = ""
    labels: list[str] = []
    status: str | None = None
    resolution: str | None = None
    fixed_in_build: str | None = None
    affected_components: list[str] = []
    """The upstream components that the CVE names, which may be bundled in the package."""
    cve_analysis_block: str | None = None
    analysis_trusted: bool = False
    """Whether a configured analysis author wrote the block; if not, it is just another comment."""
    discussion: list[Remark] = []
    built_nvr: str | None = None
    sbom_nvr: str | None = None
    sbom_url: str | None = None
