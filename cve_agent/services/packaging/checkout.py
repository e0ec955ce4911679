"""One package's files, as a packaging repository hands them out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Protocol, Self

from cve_agent.services.packaging.outside import companion_paths


class Lookaside(Protocol):
    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        """Write the pinned file to `destination` and return its URL. The caller verifies the digest.

        Raises CollectionError when no cache delivers it.
        """
        ...

    def named(self, spec_name: Callable[[], str]) -> Self:
        """The same caches, for the package whose spec has that Name."""
        ...


@dataclass(frozen=True)
class PackageCheckout:
    name: str
    directory: Path
    """Holds the spec, patches and `sources`. It may be the user's own folder, so it is only read."""
    repo_path: str
    """The directory in file actions: such as `rpms/<name>`, or empty where the package is the repository."""
    outside: Mapping[str, bytes] = field(default_factory=dict, repr=False, hash=False)
    """The files outside the directory that a change reads, by their paths in file actions."""
    revision: str | None = None
    """The packaging repository's commit, where it has one."""
    lookaside: Lookaside | None = None

    @property
    def root(self) -> Path:
        """What the paths of file actions start from."""
        return self.directory.joinpath("_").parents[len(PurePosixPath(self.repo_path).parts)]

    def named(self, spec_name: Callable[[], str]) -> Self:
        """A folder may be called anything, so the caches are asked by the spec's Name."""
        return replace(self, lookaside=self.lookaside and self.lookaside.named(spec_name))

    @property
    def companion_paths(self) -> list[str]:
        return companion_paths(self.repo_path, self.outside)

    @property
    def metadata(self) -> bytes | None:
        return self.outside.get(self.metadata_path)

    @property
    def metadata_path(self) -> str:
        return f"metadata/{self.name}.json"
