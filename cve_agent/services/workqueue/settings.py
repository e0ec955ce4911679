"""The `workqueue` section."""

from pydantic import Field

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class WorkqueueSettings(Section):
    url: ServiceUrl | None = None
    """The service's address; WORKQUEUE_SERVICE_URL sets it too."""
    project: str = "redhat/hummingbird/rpms"
    target_branch: str = "main"
    change_kind: str = "cve-fix"
    timeout: float = Field(default=30, gt=0)
    """Seconds to wait for an answer."""
