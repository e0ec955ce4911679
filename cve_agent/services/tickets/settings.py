"""The `jira` section."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit, urlunsplit

from pydantic import Field, StringConstraints, field_validator

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section

_PAGE = re.compile(r"/(?:browse|projects|issues|secure|rest|plugins|login\.jsp)(?:/.*)?$")
_FIX_LABELS = (
    *("Fix", "Fixes", "Fixed by", "Fix commit", "Fix commits", "Fix PR", "Fix MR", "Patch", "Patches"),
    *("Upstream fix", "Upstream fixes", "Upstream fix commit", "Upstream fix commits"),
    *("Upstream patch", "Upstream patches", "Upstream PR", "Upstream PRs", "Upstream MR", "Upstream MRs"),
    *("Upstream pull request", "Upstream merge request", "Upstream commit", "Upstream commits"),
)


class JiraFields(Section):
    """Custom field ids, which differ between sites. Each default gives way to a field of the usual name."""

    fixed_in_build: str = "customfield_10578"
    affected_component: str = "customfield_10632"
    embargo_status: str = "customfield_10860"


class JiraSettings(Section):
    url: ServiceUrl | None = None
    """The site, such as https://example.atlassian.net. Links to tickets start with it."""
    api_url: ServiceUrl | None = None
    """Where the API is, if not at the site: https://api.atlassian.com/ex/jira/CLOUD_ID for a scoped token."""
    deployment: Literal["cloud", "data_center"] = "cloud"
    project: Annotated[str, StringConstraints(to_upper=True, pattern=r"^[A-Za-z][A-Za-z0-9_]*$")] = "HUM"
    component: str = "Security"
    labels: list[str] = Field(default=["cve-needs-attention", "upstream-fix-available"], min_length=1)
    """Any one of them puts a ticket in a sweep's scope."""
    analysis_authors: list[str] = []
    """Account ids (Data Center: user names) whose analysis is trusted. Empty: no fast path."""
    affected_pattern: str = r"AFFECTED\s*($|[-:.,;(\u2013\u2014])"
    """An ASSESSMENT that starts with a match, ignoring case, asserts that the package is affected."""
    fix_labels: list[str] = list(_FIX_LABELS)
    """The labels under which an analysis block gives the fix. No other wording makes a link the fix."""
    embargo_levels: list[str] = ["Embargoed Security Issue"]
    """Security levels that mark an embargo, besides any whose name starts with "Embargo"."""
    fields: JiraFields = Field(default_factory=JiraFields.model_construct)
    timeout: float = Field(default=30, gt=0)
    """Seconds to wait for an answer."""

    @field_validator("url", "api_url")
    @classmethod
    def _site(cls, url: str | None) -> str | None:
        """People paste the address of the page that they have open."""
        if url is None:
            return None
        parts = urlsplit(url)
        # Data Center may be below a path, and Cloud never is.
        path = "" if (parts.hostname or "").endswith(".atlassian.net") else _PAGE.sub("", parts.path)
        return urlunsplit((parts.scheme, parts.netloc, path, "", ""))

    @field_validator("affected_pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern
