"""One `affected` entry of an OSV record: its events as ranges, and what its database adds to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cve_agent.base.component import OSV_ECOSYSTEMS
from cve_agent.base.versions import Range, compare, in_order, order_of, parse_ranges
from cve_agent.services.feeds.advisory import Affected, Import, VersionRange

_Event = tuple[str, str]
# At one version: the fix of the range before, the start of the next, and its last version.
_EVENTS = ("fixed", "introduced", "last_affected")
_ECOSYSTEMS = {name.lower(): name for name in OSV_ECOSYSTEMS.values()}
_FIRST = ("introduced", "0")


def parse_affected(entry: Mapping[str, Any]) -> Affected:
    """Call it while `reading`."""
    name, ecosystem = _package(entry.get("package") or {})
    specific = entry.get("ecosystem_specific") or {}
    ranges = [span for item in entry.get("ranges") or () for span in _spans(item, ecosystem)]
    if custom := [span for item in specific.get("custom_ranges") or () for span in _spans(item, ecosystem)]:
        ranges = list(_with_custom(ranges, custom, ecosystem))
    if last_known := (entry.get("database_specific") or {}).get("last_known_affected_version_range"):
        ranges = list(_with_last_known(ranges, last_known, ecosystem))
    return Affected(
        product=name,
        ecosystem=ecosystem,
        # The first range that holds a version decides, and here any affected one must.
        ranges=tuple(sorted(ranges, key=lambda span: span.status != "affected")),
        versions=entry.get("versions") or (),
        imports=_imports(name, specific),
    )


def _package(package: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """A slip in either would make the advisory match nothing, in silence."""
    name, ecosystem = ((package.get(key) or "").strip() or None for key in ("name", "ecosystem"))
    known = _ECOSYSTEMS.get((ecosystem or "").lower())
    if known and not name:
        raise KeyError("name")
    return name, known or ecosystem


def _imports(name: str | None, specific: Mapping[str, Any]) -> tuple[Import, ...]:
    if name and (functions := (specific.get("affects") or {}).get("functions")):
        return (Import(path=name, symbols=functions),)
    listed = specific.get("imports") or ()
    return tuple(
        Import(path=each["path"], symbols=each.get("symbols") or (), systems=each.get("goos") or ())
        for each in listed
    )


def _spans(item: Mapping[str, Any], ecosystem: str | None) -> list[VersionRange]:
    kind = item["type"].lower()
    events = [
        (name, event[name].strip())
        for event in item["events"]
        for name in ("introduced", "fixed", "last_affected")
        if name in event
    ]
    if kind == "git":
        return _as_listed(events, kind, item.get("repo"))
    order = order_of(kind, ecosystem)
    starts = [name == "introduced" for name, _ in events]
    alternates = starts == [index % 2 == 0 for index in range(len(starts))]
    if not any(starts) or not all(version for _, version in events):
        return [*_as_listed([each for each in events if each[1]], kind), VersionRange(status="unknown")]
    spans = _as_listed(events, kind)
    if alternates:
        # RustSec writes a branch that was fixed in its first release as a range of nothing.
        spans = [span for span in spans if not span.fixed or span.fixed != span.introduced] or spans
    # Pairs that are in order stand as they are: sorting would cut one that overlaps another short.
    if not alternates or any(span.bounds.is_empty(order) for span in spans):
        spans = _evaluated(events, kind, order) or [
            *(span for span in spans if span.has_end),
            VersionRange(status="unknown"),
        ]
    limits = [event["limit"] for event in item["events"] if "limit" in event]
    if not limits or any("*" in limit for limit in limits) or not (limits := in_order(limits, order) or []):
        return spans
    return [part for span in spans for part in _below(span, limits[-1], order)]


def _as_listed(events: Sequence[_Event], kind: str, repo: str | None = None) -> list[VersionRange]:
    """Each end with the start before it. Commits have no other order here."""
    spans: list[dict[str, Any]] = []
    start: dict[str, Any] = {}
    for name, version in events:
        if name == "introduced":
            spans.append(start := {name: None if version == "0" else version})
        else:
            if spans and spans[-1] is start:
                spans.pop()
            spans.append({**start, name: version})
    return [VersionRange(kind=kind, repo=repo, **span) for span in spans]


def _evaluated(events: Sequence[_Event], kind: str, order: str | None) -> list[VersionRange] | None:
    """As the OSV schema evaluates events. None if they cannot be sorted, or an end comes before any start."""
    by_name = sorted((each for each in events if each != _FIRST), key=lambda each: _EVENTS.index(each[0]))
    if (ordered := in_order(by_name, order, lambda each: each[1])) is None:
        return None
    kept: list[_Event] = [_FIRST] if _FIRST in events else []
    unsure: list[VersionRange] = []
    for name, version in ordered:
        is_open = bool(kept) and kept[-1][0] == "introduced"
        if is_open != (name == "introduced"):
            kept.append((name, version))
        elif not kept:
            return None
        elif not is_open:
            # The schema passes over a second end, but it may be the fix of a branch whose start is missing.
            gap = Range(kept[-1][1], version, includes_lower=False, includes_upper=name == "last_affected")
            if not gap.is_empty(order):
                unsure.append(VersionRange.of(gap, kind, "unknown"))
    return [*_as_listed(kept, kind), *unsure]


def _below(span: VersionRange, limit: str, order: str | None) -> list[VersionRange]:
    if span.bounds.is_above(limit, order) is not False:
        return [span]
    part = replace(span.bounds, upper=limit, includes_upper=False)
    return [] if part.is_empty(order) else [VersionRange.of(part, span.kind, span.status, is_fix=False)]


def _with_custom(
    ranges: Sequence[VersionRange], custom: Sequence[VersionRange], ecosystem: str | None
) -> Iterator[VersionRange]:
    """Go's database sets aside the versions that are not a module's own, and leaves its range open for them.

    They may number something else, so they narrow an open range but never clear a version.
    """
    for span in ranges:
        if span.has_end or not any(each.has_end for each in custom):
            yield span
            continue
        for each in custom:
            is_earlier = span.introduced and each.bounds.is_below(span.introduced, ecosystem) is not True
            part = each.model_copy(update={"introduced": span.introduced}) if is_earlier else each
            if not part.bounds.is_empty(ecosystem):
                yield part
        yield span.model_copy(update={"status": "unknown"})
    fixes = [span.fixed for span in ranges if span.fixed]
    for each in custom:
        # A start may have been set aside while its fix was not.
        if each.has_end or not any(compare(fix, each.introduced or "0", ecosystem) == 1 for fix in fixes):
            yield VersionRange.of(each.bounds, each.kind, "unknown")


def _with_last_known(
    ranges: Sequence[VersionRange], text: str, ecosystem: str | None
) -> Iterator[VersionRange]:
    """GitHub's bound for a range that has no fixed release. What comes after it is not known to be fixed."""
    known = (parse_ranges(text) or [Range()])[-1]
    for span in ranges:
        if span.fixed or span.kind == "git" or not known.upper:
            yield span
            continue
        part = replace(span.bounds, upper=known.upper, includes_upper=known.includes_upper)
        if span.has_end:
            yield span
        if not part.is_empty(order_of(span.kind, ecosystem)):
            yield VersionRange.of(part, span.kind, span.status, is_fix=False)
        yield VersionRange(kind=span.kind, status="unknown", introduced=span.introduced)
