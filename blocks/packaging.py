from pydantic import Field

from blocks.base import ServiceBlock
from cve_agent.services.packaging.remote import RemotePackaging
from cve_agent.services.packaging.settings import PackagingSettings


class PackagingBlock(ServiceBlock):
    """The git repository of spec files, and the caches of their source archives."""

    _block_type_name = "CVE Agent Packaging"

    packaging: PackagingSettings = Field(default_factory=PackagingSettings)

    def client(self, *, is_one_package: bool = False) -> RemotePackaging:
        return RemotePackaging(self.packaging, is_one_package=is_one_package)
