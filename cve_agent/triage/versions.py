"""Whether a stored OSV advisory covers a dependency, for scans that cannot ask OSV."""

from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version
from semver import Version as SemanticVersion

from cve_agent.services.feeds.advisory import Affected, VersionRange
from cve_agent.services.feeds.dependencies import Dependency

_SEMANTIC = frozenset({"npm", "Go", "crates.io", "Hex", "Pub"})


def covers(affected: Affected, dependency: Dependency) -> bool | None:
    """None when the package is the same but the versions cannot be compared."""
    spelled = canonicalize_name if dependency.ecosystem == "PyPI" else str
    if affected.ecosystem != dependency.ecosystem or spelled(affected.product or "") != spelled(
        dependency.name
    ):
        return False
    if dependency.version in affected.versions:
        return True
    answers = {_within(span, dependency) for span in affected.ranges if span.kind != "git"}
    if True in answers:
        return True
    return None if None in answers or not (answers or affected.versions) else False


def _within(span: VersionRange, dependency: Dependency) -> bool | None:
    try:
        version, start, fixed, last = (
            _comparable(text, dependency.ecosystem) if text else None
            for text in (dependency.version, span.introduced, span.fixed, span.last_affected)
        )
    except ValueError:
        return None
    if start and (fixed or last) and (fixed or last) < start:
        return None
    return not ((start and version < start) or (fixed and version >= fixed) or (last and version > last))


def _comparable(text: str, ecosystem: str) -> Any:
    if ecosystem == "PyPI":
        return Version(text)
    if ecosystem in _SEMANTIC:
        return SemanticVersion.parse(text.removeprefix("v"), optional_minor_and_patch=True)
    raise ValueError(f"{ecosystem} has its own order of versions")
