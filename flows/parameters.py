"""The parameters that flows share, with the help and checks of their form fields."""

from typing import Annotated

from pydantic import Field

from cve_agent.base.identifiers import PACKAGE_NAME, TICKET_KEY
from cve_agent.decisions.options import MAX_WORKERS

Key = Annotated[str, Field(pattern=f"^{TICKET_KEY.pattern}$")]
Package = Annotated[str, Field(pattern=f"^{PACKAGE_NAME.pattern}$")]
TypedKey = Annotated[
    str,
    Field(
        description="The ticket: HUM-1234, 1234 or its browse URL.",
        pattern=r"^\s*(https?://\S+/browse/)?([A-Za-z][A-Za-z0-9_]*-)?[0-9]+([/?#]\S*)?\s*$",
    ),
]
ConfigFile = Annotated[
    str | None, Field(description="A YAML settings file on the worker. Empty: the workspace's config.yaml.")
]
Workspace = Annotated[
    str | None, Field(description="A folder on the worker that stands in for Jira, Pulp and the workqueue.")
]
BlockName = Annotated[
    str | None,
    Field(
        description="The name of the saved CVE Agent blocks. Empty: the settings file and the environment."
    ),
]
PostComment = Annotated[
    bool, Field(description="Post the recommendation on the ticket, and attach the result.")
]
SubmitMr = Annotated[bool, Field(description="Submit each prepared backport as a draft merge request.")]
Workers = Annotated[
    int, Field(ge=1, le=MAX_WORKERS, description="Tickets at once, within the cve-agent-tickets limit.")
]
