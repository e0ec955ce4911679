"""The vendored copy that a fix is being fitted to."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cve_agent.package.components.manifests import Declared


@dataclass(frozen=True)
class Target:
    copy: Declared
    directory: str
    """From where patches apply, ending in a slash."""
    prefix: str
    """The directory of upstream's repository that it was made from: empty, or ending in a slash."""
    files: frozenset[str]
    """From where patches apply, without those of the components inside it."""
    others: frozenset[str] = frozenset()
    """The files of the copies to which the fix is fitted in their own turn."""

    def __str__(self) -> str:
        version = f" {self.copy.version}" if self.copy.version else ""
        return f"{self.copy.component.name}{version} in {self.directory.rstrip('/')}"

    @property
    def is_go(self) -> bool:
        return self.copy.component.ecosystem == "Go"

    @cached_property
    def packages(self) -> frozenset[str]:
        """The directories that hold Go code."""
        return frozenset(posixpath.dirname(path) for path in self.files if path.endswith(".go"))

    def packaged(self, upstream: str) -> str:
        return self.directory + upstream.removeprefix(self.prefix)

    def upstream(self, packaged: str) -> str:
        return self.prefix + packaged.removeprefix(self.directory) if packaged in self.files else packaged
