"""One copy of a component, and whether its version is outside the affected ranges."""

import re
from collections.abc import Sequence

from cve_agent.base.schema import Record
from cve_agent.base.versions import Range, numbers, suffix
from cve_agent.package.components.stated import is_among

# Go's pseudo-versions: a commit with no release before it, and one after the release X.Y.(Z-1).
_COMMIT = re.compile(r"-[0-9]{14}[-.][0-9a-f]{12}")
_AFTER_RELEASE = re.compile(r"-0\.[0-9]{14}[-.][0-9a-f]{12}")
_PSEUDO = re.compile(r"[-.][0-9]{14}-[0-9a-f]{12}")
# Later releases of their own, as in 1.1.1k, 9.8p1 and 1.0.post1.
_LATER_RELEASE = re.compile(r"[a-z]{1,2}(?<!rc)|p[0-9]+|\.post[0-9]+|\.(Final|RELEASE)")
# Many projects call the previews of 5.1 5.0.90, 5.0.91 and so on.
_LEADS_TO_A_RELEASE = range(90, 100)


class Copy(Record):
    where: str
    version: str | None
    ecosystem: str | None = None
    patched_by: str | None = None
    """A downstream patch that changes its code."""
    own_ranges: bool = True
    """False if ranges under the ticket's name may be those of a namesake or another major version."""
    orders_commits: bool = False
    """True if the ranges are Go's own, whose ends place each pseudo-version before or after the fix."""
    stated: tuple[str, ...] | None = None
    """If only `bundled()` gives the version: those that the copy's own files state."""

    def __str__(self) -> str:
        return f"{self.version or 'a copy'} ({self.where})"

    def why_not_outside(self, ranges: Sequence[Range]) -> str | None:
        # 0.0.0 stands in for a version that was never set, unless a commit's date follows.
        if not self.version or not (any(numbers(self.version)) or _COMMIT.fullmatch(suffix(self.version))):
            return f"the version of the copy in {self.where} is not known"
        if reason := next(filter(None, (self._why_not_outside(self.version, each) for each in ranges)), None):
            return f"{self} {reason}"
        if self.stated and not is_among(self.version, self.stated):
            return f"{self} may be out of date, as the copy's own files say {', '.join(self.stated[:3])}"
        # Such a line is forgotten at an update, so the code is more often newer than older.
        if self.stated == () and any(each.is_below(self.version, self.ecosystem) for each in ranges):
            return f"{self} is older than an affected range, but no file of the copy confirms that version"
        if not self.own_ranges and not shares_major(self.version, ranges):
            return f"no affected range is about the major version of {self}, so they may be another project's"
        return None

    def _why_not_outside(self, version: str, affected: Range) -> str | None:
        holds = affected.holds(version, self.ecosystem)
        if holds is not False:
            return "is in an affected range" if holds else "cannot be ordered against an affected range"
        tail = suffix(version).removesuffix("+incompatible")
        is_release = bool(not tail or _LATER_RELEASE.fullmatch(tail))
        is_placed = self.orders_commits and _PSEUDO.search(tail)
        if affected.is_below(version, self.ecosystem):
            # A flaw is older than the first release that has it.
            is_release = is_release or bool(is_placed and _PSEUDO.search(affected.lower or ""))
            if not is_release or numbers(version)[-1] in _LEADS_TO_A_RELEASE:
                return "may be a snapshot or pre-release, which can hold code of a later release"
            return self.patched_by and f"is older than the flaw, but {self.patched_by} may have backported it"
        if is_placed and not affected.includes_upper:
            return None
        upper = affected.upper or ""
        release, last = numbers(version), numbers(upper)
        if _AFTER_RELEASE.fullmatch(tail) and release[-1] and not suffix(upper):
            release = (*release[:-1], release[-1] - 1)
            if not affected.is_above(".".join(map(str, release)), self.ecosystem):
                return "is a commit between two releases, which may lack the fix"
        elif not is_release and not (release == last and suffix(upper) and not affected.includes_upper):
            return "is a snapshot or pre-release, which may lack the fix"
        if affected.includes_upper and len(last) < 3 and release[: len(last)] == last:
            return f"may be meant by a range that ends with {upper}"
        return None


def shares_major(version: str, ranges: Sequence[Range]) -> bool:
    bounds = (bound for each in ranges for bound in (each.lower, each.upper) if bound and any(numbers(bound)))
    return any(numbers(bound)[:1] == numbers(version)[:1] for bound in bounds)
