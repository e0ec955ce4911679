"""Whether the packaging that was inspected is what the published build was made from."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.result import CollectionRecord, record

if TYPE_CHECKING:
    from cve_agent.package.source.package import PackageSource
    from cve_agent.services.builds.interface import Build, BuildStore
    from cve_agent.services.builds.source_rpm import SourceRpm
    from cve_agent.services.packaging.interface import PackagingRepository

_RPMAUTOSPEC = re.compile(rb"^[^#\n]*(?<!%)%\{?\??auto(?:release|changelog)\b", re.MULTILINE)
_MAIL_DATE = re.compile(rb"^(?:Author|Commit)?Date:(.*)", re.MULTILINE | re.IGNORECASE)
_MAX_NAMED = 5


@dataclass(frozen=True)
class BuildMatch:
    state: Literal["verified", "unverified", "mismatch", "no_builds"]
    detail: str
    """What was compared, or what differs, as part of a sentence."""

    @property
    def record(self) -> CollectionRecord:
        is_verified = self.state == "verified"
        return record(
            "match-build", "success" if is_verified else "limitation", self.detail, built_nvr_match=self.state
        )


NO_BUILDS = BuildMatch("no_builds", "there is no list of builds, so this speaks only of the packaging")


@dataclass(frozen=True)
class Comparison:
    """What is known of a build and of the packaging, whose NVRs are equal."""

    build: Build
    header: SourceRpm | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of the inspected files, by the header's algorithm; empty for a file that the header lacks."""
    rewritten_spec: str | None = None
    """The spec's name, if rpmautospec may be why its digest differs."""
    patch_dates: Mapping[str, datetime] = field(default_factory=dict)
    """The latest mail date of each patch that carries the fix."""
    later_change: str | None = None
    """What git shows since the upload; for a build with no upload time, whatever it dates."""


def match_build(
    source: PackageSource,
    build: Build | None,
    builds: BuildStore,
    packaging: PackagingRepository,
    carriers: Sequence[str] = (),
) -> BuildMatch:
    """`carriers` are the patch files that carry the fix. Raises CollectionError if a service fails."""
    if not builds.has_builds:
        return NO_BUILDS
    if build is None:
        return BuildMatch("mismatch", f"no published build of {source.checkout.name} is known")
    try:
        if not build.is_of(source.nvr):
            detail = f"the spec describes {source.nvr}, and the latest published build is {build.nvr}"
            return BuildMatch("mismatch", detail)
        return judge(gather(source, build, builds, packaging, carriers))
    except Unsupported as refusal:
        return BuildMatch("mismatch", f"the packaging cannot be compared with {build.nvr}: {refusal}")


def judge(found: Comparison) -> BuildMatch:
    rpm = f"{found.build.nvr}.src.rpm"
    if found.header and (differences := "; ".join(_differences(found.header, found))):
        return BuildMatch("mismatch", f"{rpm} was built from other packaging: {differences}")
    if found.header and not found.rewritten_spec:
        return BuildMatch("verified", f"the spec, patches and sources have the digests that {rpm} lists")
    if newer := _newer(found):
        return BuildMatch("mismatch", newer)
    compared = f"the spec describes {found.build.nvr}, whose source RPM cannot be read"
    if found.header:
        compared = f"the patches and sources have the digests that {rpm} lists; rpmautospec rewrites its spec"
    return BuildMatch("unverified", f"{compared}, and no date shows a change since its upload")


def _differences(header: SourceRpm, found: Comparison) -> Iterator[str]:
    built, ours = header.digests, found.digests
    if missing := ours.keys() - built.keys():
        yield f"it lacks {_listed(missing)}"
    if extra := built.keys() - ours.keys():
        yield f"it also holds {_listed(extra)}"
    if other := {name for name in ours.keys() & built if ours[name] != built[name]} - {found.rewritten_spec}:
        yield f"it holds another {_listed(filter(None, other))}"


def _newer(found: Comparison) -> str | None:
    nvr, uploaded = found.build.nvr, found.build.built or found.build.uploaded
    # Pulp cuts times to the minute. Nothing from the upload's own minute can have been built by then.
    late = (
        f"{name} is dated {_shown(date)}"
        for name, date in found.patch_dates.items()
        if uploaded is None or date >= uploaded
    )
    if not (change := next(late, found.later_change)):
        return None
    if uploaded is None:
        return f"{change}, and {nvr} has no upload time to compare that with"
    return f"{nvr} was {'built' if found.build.built else 'uploaded'} on {_shown(uploaded)}, but {change}"


def gather(
    source: PackageSource,
    build: Build,
    builds: BuildStore,
    packaging: PackagingRepository,
    carriers: Sequence[str],
) -> Comparison:
    """Asks git only for what the header leaves open. Raises Unsupported if a file cannot be had."""
    spec = source.spec_name
    names = sorted({each.file for plan in source.spec.builds for each in (*plan.sources, *plan.patches)})

    def later_change() -> str | None:
        unpinned = [name for name in (spec, *names) if name not in source.files.pins]
        return packaging.changed_since(source.checkout, build.built or build.uploaded, unpinned)

    header = builds.source_rpm(build)
    if header is None:
        dates = {name: date for name in carriers if (date := _mail_date(source.files.patch_text(name)))}
        return Comparison(build, patch_dates=dates, later_change=later_change())
    digests = {name: _digest(source, name, header) if name in header.digests else "" for name in names}
    digests[spec] = hashlib.new(header.algorithm, source.spec.content, usedforsecurity=False).hexdigest()
    if digests[spec] != header.digests.get(spec) and _RPMAUTOSPEC.search(source.spec.content):
        return Comparison(build, header, digests, rewritten_spec=spec, later_change=later_change())
    return Comparison(build, header, digests)


def _digest(source: PackageSource, name: str, header: SourceRpm) -> str:
    try:
        return source.files.digest(name, header.algorithm)
    except CollectionError as error:
        if error.retryable:
            raise
        # %prep may not need this file, so its loss is no reason to fail the ticket.
        raise Unsupported(str(error)) from None


def _mail_date(patch: bytes) -> datetime | None:
    # Imported here so that `backport` starts quickly.
    from email.utils import parsedate_to_datetime

    from cve_agent.base.moments import parse_moment

    dates = []
    for text in _MAIL_DATE.findall(patch):
        for parse in (parsedate_to_datetime, str):
            with suppress(ValueError, OverflowError):
                dates.append(parse_moment(parse(text.decode(errors="replace"))).astimezone(UTC))
    return max(dates, default=None)


def _listed(names: Iterable[str]) -> str:
    shown = sorted(names)
    more = f" and {len(shown) - _MAX_NAMED} more" if len(shown) > _MAX_NAMED else ""
    return ", ".join(shown[:_MAX_NAMED]) + more


def _shown(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
