"""What the agent asks of a packaging repository."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from cve_agent.base.errors import Outdated
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.signs import Signs

VersionOf = Callable[[bytes], object]
"""Gives a spec's epoch and version, or raises Unsupported."""


class PackageChanged(Outdated):
    """The package is no longer in the state that was asked for."""

    def __init__(self, message: str = "the package was changed while it was being read; run again") -> None:
        super().__init__(message)


class PackagingRepository(Protocol):
    """Every method raises CollectionError when the repository does not deliver."""

    def state(self, package: str) -> str | None:
        """A digest of the package's directory and companion files now; None if it has no directory."""
        ...

    def checkout(self, package: str, state: str | None = None) -> AbstractContextManager[PackageCheckout]:
        """The package's files, until the context ends. Raises Unsupported if it has no directory.

        Given a `state`, the files have exactly that one, or PackageChanged is raised. A folder that is
        edited while it is open raises that as the context ends.
        """
        ...

    def changed_since(
        self, checkout: PackageCheckout, moment: datetime | None, files: Collection[str]
    ) -> str | None:
        """What git shows to have changed the checkout's directory since the moment (None: ever), in words.

        A file that git does not track counts only if it is one of `files`.
        """
        ...

    def count_commits(
        self, checkout: PackageCheckout, spec: str, files: Collection[str], version_of: VersionOf
    ) -> int:
        """The number that rpmautospec gives %autorelease. `files` are as above.

        Raises Unsupported unless the package is a repository of its own, with nothing uncommitted.
        """
        ...


class CurrentPackaging(PackagingRepository, Protocol):
    def signs(self, package: str) -> Signs:
        """What tells which distribution and release the package is of."""
        ...
