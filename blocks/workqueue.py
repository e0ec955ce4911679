from pydantic import Field, SecretStr

from blocks.base import ServiceBlock, reveal
from cve_agent.services.workqueue.client import Workqueue
from cve_agent.services.workqueue.settings import WorkqueueSettings


class WorkqueueBlock(ServiceBlock):
    """The workqueue-service that opens the draft merge requests."""

    _block_type_name = "CVE Agent Workqueue"

    workqueue_service_token: SecretStr | None = None
    workqueue: WorkqueueSettings = Field(default_factory=WorkqueueSettings)

    def client(self) -> Workqueue:
        return Workqueue(self.workqueue, reveal(self.workqueue_service_token))
