"""What the trusted parts of a ticket claim: that the package is affected, and which commits fix it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cve_agent.services.forges.links import Link
    from cve_agent.services.store.rows import FixedRelease
    from cve_agent.services.tickets.analysis import Analysis


@dataclass(frozen=True)
class LinkRoles:
    fixes: tuple[Link, ...] = ()
    """Everything under a fix label. One with a `refusal` refuses the whole fix."""
    others: tuple[Link, ...] = ()
    """Links to changes whose role is not stated exactly. The fix may or may not need them."""
    gap: str | None = None
    """Why finding `fixes` present would not prove the whole fix of this CVE."""
    reservations: tuple[str, ...] = ()
    """What the analysis says around `fixes` that a reviewer must weigh."""


@dataclass(frozen=True)
class Claim:
    cves: tuple[str, ...]
    doubt: str | None = None
    """Why code may not take the package for affected; None if it may."""
    wrong_subject: str | None = None
    """Why the ticket may not be about the tree that is inspected. Nothing is then decided."""
    wider_subject: str | None = None
    """Why it is about more than that tree, which can then be fixed but clears nothing."""
    listed: tuple[str, ...] = ()
    """A workspace ticket's `fixes`. They are the workspace owner's word, like --fix."""
    listed_releases: tuple[str, ...] = ()
    """Its `fixed_in`."""
    roles: LinkRoles = field(default_factory=LinkRoles)
    components: tuple[str, ...] = ()
    trusted: Analysis | None = None
    """The analysis, if a trusted author wrote it about this one CVE."""
    says_affected: bool = False
    """Whether it says so, though perhaps of an earlier build."""
    finds_build_affected: bool = False
    """Whether it says so of the latest build."""
    approved: tuple[str, ...] = ()
    """The upstream commits of a change that a reviewer approved for this ticket."""
    fixed_release: FixedRelease | None = None

    @property
    def names_fix(self) -> bool:
        return bool(self.listed or self.roles.fixes)

    @property
    def ranges(self) -> list[str]:
        return self.trusted.ranges if self.trusted else []

    @property
    def fixed_in(self) -> list[str]:
        return [*self.listed_releases, *(self.trusted.fixed_in if self.trusted else ())]
