"""Whether a stored OSV advisory covers a dependency, for scans that cannot ask OSV."""

from cve_agent.base.versions import Range
from cve_agent.services.feeds.advisory import Affected
from cve_agent.services.feeds.dependencies import Dependency


def covers(affected: Affected, dependency: Dependency) -> bool | None:
    """None when the package is the same but the versions cannot be compared."""
    if not dependency.is_subject_of(affected):
        return False
    if dependency.version in affected.versions:
        return True
    ranges = (
        Range(span.introduced, span.fixed or span.last_affected, includes_upper=not span.fixed)
        for span in affected.ranges
        if span.kind != "git"
    )
    answers = {each.holds(dependency.version, dependency.ecosystem) for each in ranges}
    if True in answers:
        return True
    return None if None in answers or not (answers or affected.versions) else False
