"""One `affected` entry of a CVE record, which NVD repeats: its product and the status of its versions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args
from urllib.parse import urlsplit

from packageurl import PackageURL

from cve_agent.base.component import GO_STANDARD_LIBRARY, OSV_ECOSYSTEMS, Component
from cve_agent.base.versions import (
    SEMANTIC,
    Range,
    in_order,
    is_wildcard,
    numbers,
    parse_ranges,
    series,
    suffix,
)
from cve_agent.services.feeds.advisory import Affected, Import, Status, VersionRange

_STATUSES: tuple[Status, ...] = get_args(Status)
_PLACEHOLDERS = frozenset({"", "n/a", "unspecified", "unknown", "*", "-", "0"})
# Compares with no version, so a range that ends here neither holds one nor rules it out.
_UNSPECIFIED = "unspecified"
# By the words in a collection's host name.
_COLLECTIONS = {
    "pypi": "PyPI",
    "npmjs": "npm",
    "crates io": "crates.io",
    "go dev": "Go",
    "golang": "Go",
    "maven": "Maven",
    "rubygems": "RubyGems",
    "nuget": "NuGet",
    "packagist": "Packagist",
    "hex pm": "Hex",
    "pub dev": "Pub",
}
_BRANCHES = re.compile(r"\|\||;| or |,(?! ?<)")
_END_FIRST = re.compile(r"(<[^,<>]+), ?(>[^,<>]+)")
# `1.0-1.4` may be one version or many.
_DASHED = re.compile(r"-v?[0-9]+\.[0-9]")


def parse_affected(entry: Mapping[str, Any]) -> Affected:
    """Call it while `reading`. The ranges keep the record's order, and the default status comes last."""
    named, imports = _package(entry)
    product = _given(entry.get("product"))
    items = entry.get("versions") or ()
    ranges: list[VersionRange] = []
    versions: list[str] = []
    for item in items:
        kind, status = _kind(item), _status(item.get("status"))
        if kind == "git":
            ranges += _commits(item, status, entry.get("repo"))
        elif item.get("lessThan") or item.get("lessThanOrEqual"):
            ranges += _interval(item, kind, status, named.ecosystem if named else None)
        elif status == "affected" and _is_one_version(text := _text(item.get("version"))):
            versions.append(text)
        else:
            ranges += _stated(_text(item.get("version")), kind, status)
    default = _status(entry.get("defaultStatus"))
    if default == "unaffected" and items and not (versions or any(r.status == "affected" for r in ranges)):
        default = "unknown"  # It lists versions, yet none is affected: some slip.
    if default == "affected" and any(_kind(item) == "git" for item in items):
        default = "unknown"  # No release can be placed among the commits that are excepted.
    if default != "unaffected" or not items:
        ranges.append(VersionRange(status=default))
    return Affected(
        vendor=_given(entry.get("vendor")),
        product=named.name if named else product,
        known_as=product if named and product != named.name else None,
        ecosystem=named.ecosystem if named else None,
        ranges=tuple(dict.fromkeys(ranges)),
        versions=tuple(versions),
        imports=imports,
    )


def _text(value: object) -> str:
    return " ".join(str(value or "").split())


def _given(value: object) -> str | None:
    return None if (text := _text(value)).lower() in _PLACEHOLDERS else text


def _status(value: object) -> Status:
    return next((each for each in _STATUSES if each == _text(value).lower()), "unknown")


def _kind(item: Mapping[str, Any]) -> str:
    kind = _text(item.get("versionType")).lower() or "custom"
    bounds = [_given(item.get(key)) for key in ("version", "lessThan", "lessThanOrEqual")]
    # Some publishers say `git` of their tags.
    are_releases = kind == "git" and any(bounds) and all(len(numbers(each)) > 1 for each in bounds if each)
    return "custom" if are_releases else kind


def _package(entry: Mapping[str, Any]) -> tuple[Component | None, tuple[Import, ...]]:
    name, ecosystem = _given(entry.get("packageName")), None
    with suppress(ValueError):
        words = set((urlsplit(entry.get("collectionURL") or "").hostname or "").split("."))
        ecosystem = next((found for key, found in _COLLECTIONS.items() if words >= set(key.split())), None)
    with suppress(ValueError):
        purl = PackageURL.from_string(entry.get("packageURL") or "")
        if purl.type in OSV_ECOSYSTEMS:
            name, ecosystem = Component.from_purl(purl).name, OSV_ECOSYSTEMS[purl.type]
        name = name or (None if _given(entry.get("product")) else purl.name)
    if name is None:
        return None, ()
    module = _go_module(name, _text(entry.get("vendor"))) if ecosystem == "Go" else name
    symbols = tuple(each["name"] for each in entry.get("programRoutines") or ())
    return Component(module, ecosystem), (Import(path=name, symbols=symbols),) if module != name else ()


def _go_module(package: str, vendor: str) -> str:
    """Go's records name a package, with its module as the vendor."""
    top = package.partition("/")[0]
    if "." not in top:
        return "toolchain" if top in ("cmd", "toolchain") else GO_STANDARD_LIBRARY.name
    return vendor if "/" in vendor and package.startswith(f"{vendor}/") else package


def _commits(item: Mapping[str, Any], status: Status, repo: str | None) -> Iterator[VersionRange]:
    if status != "affected":
        return
    start, end = _given(item.get("version")), _given(item.get("lessThan"))
    if not (item.get("lessThan") or item.get("lessThanOrEqual")):
        yield VersionRange(kind="git", repo=repo, last_affected=start)
        return
    fixes = [each["at"] for each in item.get("changes") or () if each.get("status") == "unaffected"]
    last = _given(item.get("lessThanOrEqual"))
    for fixed in dict.fromkeys([*filter(None, [end]), *fixes] or [None]):
        yield VersionRange(kind="git", repo=repo, introduced=start, fixed=fixed, last_affected=last)


def _is_one_version(text: str) -> bool:
    return bool(_given(text) and numbers(text)) and not _DASHED.match(suffix(text))


def _stated(text: str, kind: str, status: Status) -> list[VersionRange]:
    """A `version` with no bound beside it: one version, a wildcard, comparisons or prose."""
    if text == "*":
        return [VersionRange(kind=kind, status=status)]
    if (found := _comparisons(text)) is None:
        ends = [text, _UNSPECIFIED] if _given(text) and numbers(text) else [_UNSPECIFIED]
        found = [Range(each, each, includes_upper=True) for each in ends]
    return [VersionRange.of(each, kind, status) for each in found]


def _comparisons(text: str) -> list[Range] | None:
    text = text.replace("≤", "<=").replace("≥", ">=")
    both = _END_FIRST.fullmatch(text)
    if both and (swapped := parse_ranges(f"{both[2]}, {both[1]}")) and not swapped[0].is_empty():
        return swapped
    found: list[Range] = []
    for branch in _BRANCHES.split(text):
        single = branch.strip().lstrip("= ")
        if _is_one_version(single) or series(single):
            found.append(Range(single, single, includes_upper=True))
        elif "=<" not in branch and "=>" not in branch and (ranges := parse_ranges(branch)):
            found += ranges
        else:
            return None
    return found


def _interval(
    item: Mapping[str, Any], kind: str, status: Status, ecosystem: str | None
) -> list[VersionRange]:
    start = _text(item.get("version")).removeprefix(">=").strip()
    end = _text(item.get("lessThan") or item["lessThanOrEqual"])
    includes_end = not item.get("lessThan") or end.startswith("<=") or "*" in end
    end = end.lstrip("<= ")
    # An unknown start may be taken as the earliest only where that clears nothing.
    is_from_first = start in ("0", "*") or (status == "affected" and not _given(start))
    whole = Range(
        None if is_from_first else _given(start) or _UNSPECIFIED,
        None if end == "*" else _given(end) or _UNSPECIFIED,
        includes_upper=includes_end or not _given(end),
    )
    if status == "affected" and includes_end and start == end and whole.upper and not is_wildcard(end):
        # Some publishers repeat the end where they mean every earlier version.
        return [VersionRange.of(each, kind, status) for each in (whole, replace(whole, lower=_UNSPECIFIED))]
    changes = {_text(each["at"]): _status(each.get("status")) for each in item.get("changes") or ()}
    return _changing(whole, kind, status, changes, ecosystem or (SEMANTIC if kind == "semver" else None))


def _changing(
    whole: Range, kind: str, status: Status, changes: Mapping[str, Status], order: str | None
) -> list[VersionRange]:
    """The range, cut wherever its status changes."""
    points = in_order(changes, order)
    sides = [(whole.is_below(at, order), whole.is_above(at, order)) for at in points or ()]
    if points is None or any(None in each for each in sides):
        # Any version up to its end may be affected.
        return [
            VersionRange.of(replace(whole, lower=_UNSPECIFIED), kind, "affected", is_fix=status == "affected")
        ]
    found, start = [], whole.lower
    for at, (is_before, is_after) in zip(points, sides, strict=True):
        if is_after or changes[at] == status:
            continue
        if not is_before:
            if not (part := Range(start, at)).is_empty(order):
                found.append(VersionRange.of(part, kind, status, is_fix=changes[at] == "unaffected"))
            start = at
        status = changes[at]
    return [*found, VersionRange.of(Range(start, whole.upper, True, whole.includes_upper), kind, status)]
