"""Whether a version is among those that an advisory names. What cannot be told is None."""

import re

from cve_agent.base.versions import Range, compare, has_order, in_order, numbers, order_of, series
from cve_agent.services.feeds.advisory import Affected, Status, VersionRange
from cve_agent.services.feeds.dependencies import Dependency

# Go's name for a commit that it places after no tag.
_UNTAGGED_COMMIT = re.compile(r"v?[0-9]+\.0\.0-[0-9]{14}-[0-9a-f]{12}(\+incompatible)?")
_ANSWERS: dict[Status, bool | None] = {"affected": True, "unaffected": False, "unknown": None}


def covers(affected: Affected, dependency: Dependency) -> bool | None:
    """None when the package is the same but its version cannot be placed."""
    return dependency.is_subject_of(affected) and holds(affected, dependency.version, dependency.ecosystem)


def holds(affected: Affected, version: str, ecosystem: str | None) -> bool | None:
    """True in a range, and False only when surely outside every range."""
    if _is_listed(affected, version, ecosystem):
        return True
    possible: set[Status] = set()
    for span in _of_releases(affected):
        inside = _is_inside(span, version, ecosystem)
        if inside is not False:
            possible.add(span.status)
        if inside:
            break
    else:
        possible.add("unaffected" if numbers(version) and _says_enough(affected) else "unknown")
    return _ANSWERS[possible.pop()] if len(possible) == 1 else None


def spans(affected: Affected) -> list[Range] | None:
    """Every affected version, a single one as a range of one. None unless all of the entry is understood."""
    found = [Range(each, each, includes_upper=True) for each in affected.versions]
    cleared: list[Range] = []
    for span in _of_releases(affected):
        bounds, order = span.bounds, order_of(span.kind, affected.ecosystem)
        if span.status == "unaffected":
            cleared.append(bounds)
        elif (
            span.status == "unknown"
            or bounds.is_empty(order)
            or not all(bounds.is_apart_from(each, order) for each in cleared)
        ):
            return None
        else:
            found.append(bounds)
    ends = (end for each in found for end in (each.lower, each.upper) if end)
    return found if found and _says_enough(affected) and all(numbers(e) or series(e) for e in ends) else None


def fixed_after(affected: Affected, version: str, ecosystem: str | None) -> str | None:
    """The release that ends the range that holds the version, or the last of the ranges that overlap it."""
    ranges, end = _of_releases(affected), None
    # Each round passes a range, so ranges that hold each other's ends cannot keep it going.
    for _ in ranges:
        if not holds(affected, version, ecosystem):
            break
        holding = [
            each for each in ranges if each.status == "affected" and _is_inside(each, version, ecosystem)
        ]
        ends = [each.fixed for each in holding if each.fixed]
        if any(not each.has_end for each in holding):
            ends += affected.fixed_releases
        order = order_of(holding[0].kind, ecosystem) if holding else ecosystem
        if not (later := in_order((each for each in ends if compare(each, version, order) == 1), order)):
            return None
        version = end = later[0]
    return None if holds(affected, version, ecosystem) else end


def _of_releases(affected: Affected) -> list[VersionRange]:
    return [span for span in affected.ranges if span.kind != "git"]


def _says_enough(affected: Affected) -> bool:
    """Beside commits alone, the listed versions are only the tags that someone found between them."""
    kinds = {span.kind for span in affected.ranges if span.status == "affected"}
    return kinds != {"git"} and bool(affected.versions or _of_releases(affected))


def _is_listed(affected: Affected, version: str, ecosystem: str | None) -> bool:
    order = ecosystem if ecosystem and has_order(ecosystem) else None
    return version in affected.versions or any(
        compare(version, each, order) == 0 for each in affected.versions
    )


def _is_inside(span: VersionRange, version: str, ecosystem: str | None) -> bool | None:
    bounds, order = span.bounds, order_of(span.kind, ecosystem)
    inside = bounds.holds(version, order)
    if inside is False and ecosystem == "Go" and bounds.lower and _UNTAGGED_COMMIT.fullmatch(version):
        # It sorts before every tag of its major version, however late it was made.
        is_tag = not _UNTAGGED_COMMIT.fullmatch(bounds.lower)
        return None if is_tag and bounds.is_below(version, order) else False
    return inside
