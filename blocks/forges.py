from pydantic import Field, SecretStr

from blocks.base import ServiceBlock
from cve_agent.base.credentials import Credentials
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.settings import ForgeSettings


class ForgesBlock(ServiceBlock):
    """The hosts that upstream patches may come from. The tokens need read access only."""

    _block_type_name = "CVE Agent Forges"

    github_token: SecretStr | None = None
    gitlab_token: SecretStr | None = None
    forges: ForgeSettings = Field(default_factory=ForgeSettings)

    def client(self) -> Forges:
        tokens = Credentials.model_construct(github_token=self.github_token, gitlab_token=self.gitlab_token)
        return Forges(self.forges, tokens)
