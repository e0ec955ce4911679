"""What the agent asks of the place where builds and SBOMs are published."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from cve_agent.base.errors import CollectionError
from cve_agent.base.nvr import Nvr
from cve_agent.services.builds.source_rpm import SourceRpm

MAX_SBOM_BYTES = 256 * 1024 * 1024
# Object stores answer 403 for a file that they lack.
_MISSES = (403, 404, 410)
_DIST_TAG = re.compile(r"\.[a-z]+[0-9]+")


@dataclass(frozen=True)
class Build:
    nvr: Nvr
    uploaded: datetime | None
    source: str
    """The listing or file that names it."""
    epoch: int = 0
    built: datetime | None = None
    """Where the store knows it. Packaging is then dated against this, as `uploaded` may be a copy's time."""
    is_published: bool = True
    """False for the spec's own NVR, which stands in where there is no list of builds."""

    def is_of(self, nvr: Nvr) -> bool:
        """Whether it has that NVR. A hand-written list of builds may leave the dist tag out."""
        rest = str(nvr).removeprefix(str(self.nvr))
        return str(nvr).startswith(str(self.nvr)) and (not rest or bool(_DIST_TAG.fullmatch(rest)))


@dataclass(frozen=True)
class SbomLocation:
    url: str
    identity: str
    """Changes whenever the document does."""
    uploaded: datetime | None = None


class BuildStore(Protocol):
    """Every method raises CollectionError when the store does not deliver."""

    @property
    def has_builds(self) -> bool:
        """False if there is no build service, so that `builds` can only name the spec's own NVR."""
        ...

    def builds(self, package: str) -> list[Build]:
        """Every published source build of exactly this package, in no order."""
        ...

    def source_rpm(self, build: Build) -> SourceRpm | None:
        """What the build's header lists; None if the file is missing, withheld or damaged.

        Raises Unsupported if the store has one that must not be trusted.
        """
        ...

    def sboms(self, package: str) -> list[SbomLocation]:
        """The package's SBOMs, oldest first."""
        ...

    def read_sbom(self, location: SbomLocation) -> bytes: ...


def is_miss(error: CollectionError) -> bool:
    """Whether the store says that it has no such file, rather than failing to say."""
    return error.status in _MISSES and not error.retryable


def latest(builds: Iterable[Build]) -> Build | None:
    return max(builds, key=lambda build: (build.epoch, build.nvr), default=None)
