"""What the agent asks of a packaging repository."""

from contextlib import AbstractContextManager
from typing import Protocol

from cve_agent.services.packaging.checkout import PackageCheckout


class PackagingRepository(Protocol):
    """Every method raises CollectionError when the repository does not deliver."""

    def state(self, package: str) -> str | None:
        """A digest of the package's directory and metadata as they are now; None if it has no directory."""
        ...

    def checkout(self, package: str) -> AbstractContextManager[PackageCheckout]:
        """The package's files, until the context ends. Raises Unsupported if it has no directory."""
        ...
