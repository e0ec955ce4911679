"""An upstream fix, ready to be fitted to a package."""

from collections.abc import Callable
from dataclasses import dataclass, field

MAX_PATCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Fix:
    """One commit, or one pull request's net diff."""

    patch: bytes = field(repr=False)
    origin: str
    """Its web URL, or the name of the local file."""
    commit: str | None = None
    read_file: Callable[[str], bytes | None] | None = field(default=None, compare=False, repr=False)
    """Reads an upstream file as this commit left it; None where the forge cannot deliver it."""


@dataclass(frozen=True)
class PatchRef:
    """A Fix as a small value. Its patch is in the content cache, or in the workspace."""

    origin: str
    """Its web URL, or the name of the local file."""
    digest: str
    commit: str | None
    message: str

    @property
    def is_local(self) -> bool:
        return not is_url(self.origin)


def is_url(place: str) -> bool:
    return "://" in place
