"""What the agent asks of the place where builds and SBOMs are published."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from cve_agent.base.nvr import Nvr

MAX_SBOM_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class Build:
    nvr: Nvr
    uploaded: datetime | None
    source: str
    """The listing or file that names it."""


@dataclass(frozen=True)
class SbomLocation:
    url: str
    identity: str
    """Changes whenever the document does."""
    uploaded: datetime | None = None


class BuildStore(Protocol):
    """Every method raises CollectionError when the store does not deliver."""

    def builds(self, package: str) -> list[Build]:
        """Every published source build of exactly this package, in no order."""
        ...

    def sboms(self, package: str) -> list[SbomLocation]:
        """The package's SBOMs, oldest first."""
        ...

    def read_sbom(self, location: SbomLocation) -> bytes: ...


def latest(builds: Iterable[Build]) -> Build | None:
    return max(builds, key=lambda build: build.nvr, default=None)
