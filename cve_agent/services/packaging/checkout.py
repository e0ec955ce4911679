"""One package's files, as a packaging repository hands them out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Lookaside(Protocol):
    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        """Write the pinned file to `destination` and return its URL. The caller verifies the digest.

        Raises CollectionError when no cache delivers it.
        """
        ...


@dataclass(frozen=True)
class PackageCheckout:
    name: str
    directory: Path
    """Holds the spec, patches and `sources`. It may be the user's own folder, so it is only read."""
    repo_path: str
    """The directory in file actions: `rpms/<name>`, or empty where the package is the repository."""
    metadata: bytes | None = None
    """The content of `metadata_path`, if the package has that file."""
    revision: str | None = None
    """The packaging repository's commit, where it has one."""
    lookaside: Lookaside | None = None

    @property
    def metadata_path(self) -> str:
        return f"metadata/{self.name}.json"
