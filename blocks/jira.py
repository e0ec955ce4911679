from pydantic import Field, SecretStr

from blocks.base import ServiceBlock, reveal
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.tickets.settings import JiraSettings


class JiraBlock(ServiceBlock):
    """The Jira site that holds the CVE tickets."""

    _block_type_name = "CVE Agent Jira"

    jira_user: str | None = Field(default=None, description="The account's e-mail; empty for a bearer token.")
    jira_token: SecretStr | None = None
    jira: JiraSettings = Field(default_factory=JiraSettings)

    def client(self) -> JiraApi:
        return JiraApi(self.jira, user=self.jira_user, token=reveal(self.jira_token))
