"""An upstream fix, ready to be fitted to a package."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

MAX_PATCH_BYTES = 2 << 20


class GitRepository(Protocol):
    """The repository that a fix is from."""

    def query(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """What a git command that only reads prints; None if it fails."""

    def fetch_blobs(self, blobs: Collection[str]) -> None:
        """Bring in those that a partial copy lacks. Each is named by its id or as `COMMIT:PATH`."""

    def tags(self) -> dict[str, str]:
        """Each tag's commit, which a partial copy may lack."""


@dataclass(frozen=True)
class Fix:
    """One commit, or one pull request's net diff."""

    patch: bytes = field(repr=False)
    origin: str
    """Its web URL, or the name of the local file."""
    commit: str | None = None
    read_file: Callable[[str], bytes | None] | None = field(default=None, compare=False, repr=False)
    """Reads an upstream file as this commit left it; None where the forge cannot deliver it."""
    repository: GitRepository | None = field(default=None, compare=False, repr=False)
    components: tuple[str, ...] = ()
    """The package URLs of the vendored code that it is for. It then changes no other code."""


@dataclass(frozen=True)
class PatchRef:
    """A Fix as a small value. Its patch is in the content cache, or in the workspace."""

    origin: str
    """Its web URL, or the name of the local file."""
    digest: str
    commit: str | None
    message: str
    components: tuple[str, ...] = ()

    @property
    def is_local(self) -> bool:
        return not is_url(self.origin)


@dataclass(frozen=True)
class Adaptation:
    """A person's version of a whole fix or of a carried patch, for one release of one package."""

    diff: bytes = field(repr=False)
    of: str
    """The identity of upstream's commits, or the patch's name."""
    version: str
    by: str
    differences: tuple[str, ...]
    gap: str | None
    """Why it may be less than the fix. Its presence then proves nothing."""


def is_url(place: str) -> bool:
    return "://" in place
