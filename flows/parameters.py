"""The parameters that flows share, with the help and checks of their form fields."""

from typing import Annotated

from pydantic import Field

from cve_agent.decisions.options import MAX_WORKERS

# Keys have no pattern, since the form would answer a mistake by showing it. The flow checks them.
TypedKey = Annotated[str, Field(description="The ticket: HUM-1234, 1234 or its browse URL.")]
ConfigFile = Annotated[
    str | None,
    Field(description="A YAML settings file on the worker. None: the deployment's, else the workspace's."),
]
Workspace = Annotated[
    str | None, Field(description="A folder on the worker that stands in for Jira, Pulp and the workqueue.")
]
BlockName = Annotated[
    str | None,
    Field(description="The name of the saved CVE Agent blocks. None: the deployment's, if it has one."),
]
PostComment = Annotated[
    bool, Field(description="Post the recommendation on the ticket, and attach the result.")
]
SubmitMr = Annotated[bool, Field(description="Submit each prepared change as a draft merge request.")]
Workers = Annotated[
    int, Field(ge=1, le=MAX_WORKERS, description="Tickets at once, within the cve-agent-tickets limit.")
]
