"""What workqueue-service is asked for: one draft merge request."""

from pydantic import Field

from cve_agent.base.schema import Record
from cve_agent.result import FileAction

BRANCH_PREFIX = "agent/cve/"


class WorkItem(Record):
    package: str
    project: str
    target_branch: str
    change_kind: str
    source_branch: str
    idempotency_key: str
    commit_message: str
    mr_title: str
    mr_description: str
    file_actions: list[FileAction]
    auto_merge: bool = False
    draft: bool = True
    labels: list[str] = []
    tickets: list[str]
    package_state: str | None = Field(default=None, exclude=True)
    """What the files were made from. The service has no field for it."""
    stream: str | None = Field(default=None, exclude=True)
