from pydantic import Field

from blocks.base import ServiceBlock
from cve_agent.services.builds.pulp import PulpStore
from cve_agent.services.builds.settings import PulpSettings


class PulpBlock(ServiceBlock):
    """The Pulp server that publishes source RPMs and SBOMs."""

    _block_type_name = "CVE Agent Pulp"

    pulp: PulpSettings = Field(default_factory=PulpSettings)

    def client(self) -> PulpStore:
        return PulpStore(self.pulp)
