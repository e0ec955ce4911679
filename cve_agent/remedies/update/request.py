"""What an update is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cve_agent.base.versions import compare_rpm, is_prerelease, numbers
from cve_agent.package.spec.version import VERSION
from cve_agent.services.forges.fix import Adaptation, Fix, GitRepository

if TYPE_CHECKING:
    from cve_agent.services.feeds.advisory import Affected

Download = Callable[[str], tuple[Path, str]]
"""From a Source URL, the file and the address that was asked. Raises Unsupported if none may be."""


@dataclass(frozen=True)
class Flaw:
    """A CVE that the update is to close, and what can show that it does."""

    cve: str
    fixes: tuple[Fix, ...] = ()
    fixed_in: tuple[str, ...] = ()
    """The package's own releases, as a trusted part of the ticket states them."""
    ranges: tuple[Affected, ...] = ()
    """What advisories say of the package itself."""
    ticket: str | None = None
    doubt: str | None = None
    """Why finding `fixes` would not show that the CVE is closed."""


@dataclass(frozen=True)
class UpdateRequest:
    version: str = ""
    flaws: tuple[Flaw, ...] = ()
    only_closed: bool = False
    """The change names only the flaws that it is shown to close, and is made whatever the others are."""
    archives: tuple[Path, ...] = ()
    """Each has to be one that the new spec names."""
    folder: Path | None = None
    """It may hold the new archives, by their names."""
    download: Download | None = None
    repository: GitRepository | None = None
    adapt: bool = True
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    """Both are the user's word on patches."""
    adaptations: Mapping[str, Adaptation] = field(default_factory=dict)
    """A person's versions of patches, by name."""

    @property
    def cves(self) -> list[str]:
        return list(dict.fromkeys(flaw.cve for flaw in self.flaws))

    @property
    def tickets(self) -> list[str]:
        return list(dict.fromkeys(flaw.ticket for flaw in self.flaws if flaw.ticket))


def why_not_a_target(version: str, current: str) -> str | None:
    if not VERSION.fullmatch(version):
        reason = "is a pre-release" if is_prerelease(version) else "is no RPM version; write it like 1.2.3"
        return f"{version[:100]!r} {reason}"
    if is_prerelease(version):
        return f"{version} is a pre-release"
    # To rpm, 1.0.0 is above 1.0.
    is_padded = version.startswith(f"{current}.") and not any(
        numbers(version)[len(numbers(current)) :] or [1]
    )
    if is_padded or compare_rpm(version, current) <= 0:
        return f"{version} is not newer than the packaged {current}"
    return None
