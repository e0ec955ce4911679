"""A store of builds and SBOMs as it was at a past moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from cve_agent.services.builds.interface import Build, BuildStore, SbomLocation
from cve_agent.services.builds.source_rpm import SourceRpm

Upload = TypeVar("Upload", Build, SbomLocation)


def was_published(uploaded: datetime, moment: datetime) -> bool:
    """Pulp lists whole minutes, so a file from the moment's own minute may have come after it."""
    return uploaded + timedelta(minutes=1) <= moment


def can_be_placed(uploads: Sequence[Build] | Sequence[SbomLocation]) -> bool:
    """False if there are files, and none has a date."""
    return not uploads or any(upload.uploaded for upload in uploads)


@dataclass(frozen=True)
class StoreAsOf:
    today: BuildStore
    moment: datetime
    package: str
    """The one package whose files are shown even if none has a date. The caller reports that."""
    kept_sbom: Callable[[str], bytes | None] = lambda _: None
    """A workspace's SBOM by its path, from git: None without history, no bytes if it did not exist yet."""

    @property
    def has_builds(self) -> bool:
        return self.today.has_builds

    def builds(self, package: str) -> list[Build]:
        return self._published(self.today.builds(package), package)

    def source_rpm(self, build: Build) -> SourceRpm | None:
        """A published build never changes."""
        return self.today.source_rpm(build)

    def sboms(self, package: str) -> list[SbomLocation]:
        sboms = self.today.sboms(package)
        if (kept := self.kept_sbom(sboms[-1].url) if sboms else None) is None:
            return self._published(sboms, package)
        return sboms if kept else []

    def read_sbom(self, location: SbomLocation) -> bytes:
        return self.kept_sbom(location.url) or self.today.read_sbom(location)

    def _published(self, uploads: list[Upload], package: str) -> list[Upload]:
        if package == self.package and not can_be_placed(uploads):
            return uploads
        return [item for item in uploads if item.uploaded and was_published(item.uploaded, self.moment)]
