"""The `builds` section, and the stores for a stream that has no builds of its own."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from cve_agent.base.errors import CollectionError
from cve_agent.base.nvr import Nvr
from cve_agent.base.schema import Section
from cve_agent.services.builds.interface import Build, BuildStore, SbomLocation
from cve_agent.services.builds.settings import PulpSettings, RepodataSettings
from cve_agent.services.builds.source_rpm import SourceRpm
from cve_agent.services.packaging.settings import Folder

_TAG = re.compile(r"\.([a-z]+)([0-9]{1,9})")


def _repositories(value: object) -> object:
    return {"repositories": value} if isinstance(value, str | list) else value


class BuildsSettings(Section):
    repodata: Annotated[RepodataSettings | None, BeforeValidator(_repositories)] = None
    """Yum repositories: a folder or URL, a list of them, or that list as `repositories`."""
    folder: Folder | None = None
    """Holds builds.yaml, srpms/ and sboms/, as a workspace does."""
    pulp: PulpSettings | None = None

    @model_validator(mode="after")
    def _one_store(self) -> "BuildsSettings":
        if sum(value is not None for _, value in self) > 1:
            raise ValueError("takes one of `repodata`, `folder` and `pulp`")
        return self

    @property
    def names_store(self) -> bool:
        return bool(self.repodata or self.folder or self.pulp)


@dataclass(frozen=True)
class NoBuilds:
    spec_nvr: Callable[[str], Nvr | None]
    has_builds = False

    def builds(self, package: str) -> list[Build]:
        nvr = self.spec_nvr(package)
        return [Build(nvr, None, "the spec, as no builds are configured", is_published=False)] if nvr else []

    def source_rpm(self, build: Build) -> SourceRpm | None:
        return None

    def sboms(self, package: str) -> list[SbomLocation]:
        return []

    def read_sbom(self, location: SbomLocation) -> bytes:
        raise CollectionError("no builds are configured, so there are no SBOMs")


@dataclass(frozen=True)
class ReleaseBuilds:
    """A store without the builds for later releases. An earlier one's may have been carried over."""

    whole: BuildStore
    dist: str
    """The stream's dist tag, such as .fc43."""
    has_sboms: bool = True

    @property
    def has_builds(self) -> bool:
        return self.whole.has_builds

    def builds(self, package: str) -> list[Build]:
        builds = self.whole.builds(package)
        return [build for build in builds if not self.has_builds or self._takes(build.nvr.release)]

    def source_rpm(self, build: Build) -> SourceRpm | None:
        return self.whole.source_rpm(build)

    def sboms(self, package: str) -> list[SbomLocation]:
        return self.whole.sboms(package) if self.has_sboms else []

    def read_sbom(self, location: SbomLocation) -> bytes:
        return self.whole.read_sbom(location)

    def _takes(self, release: str) -> bool:
        if not (own := _TAG.fullmatch(self.dist)):
            return True
        return not any(name == own[1] and int(number) > int(own[2]) for name, number in _TAG.findall(release))


class SharedBuilds(ReleaseBuilds):
    """One stream's part of a store that several fall back on. A build without its tag may be any stream's.

    An SBOM is found by the package's name alone, so only one of them can take it.
    """

    def _takes(self, release: str) -> bool:
        """RHEL's .el9_4 is not .el9."""
        return bool(self.dist) and f"{self.dist}." in f"{release}."
