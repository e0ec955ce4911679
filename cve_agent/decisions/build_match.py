"""Whether the packaging that was inspected is what the published build was made from."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Literal

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.nvr import UNCOUNTED, Nvr
from cve_agent.base.wording import first_of
from cve_agent.package import rpmautospec
from cve_agent.result import CollectionRecord, record

if TYPE_CHECKING:
    from cve_agent.package.source.package import PackageSource
    from cve_agent.services.builds.interface import Build, BuildStore
    from cve_agent.services.builds.source_rpm import SourceRpm
    from cve_agent.services.packaging.interface import PackagingRepository

_MAIL_DATE = re.compile(rb"^(?:Author|Commit)?Date:(.*)", re.MULTILINE | re.IGNORECASE)
_MAX_NAMED = 5


@dataclass(frozen=True)
class BuildMatch:
    state: Literal["verified", "unverified", "mismatch", "no_builds"]
    detail: str
    """What was compared, or what differs, as part of a sentence."""
    is_compared: bool = True
    """False for a mismatch that the next build would not end."""

    @property
    def differs(self) -> bool:
        return self.state == "mismatch" and self.is_compared

    @property
    def record(self) -> CollectionRecord:
        is_verified = self.state == "verified"
        return record(
            "match-build", "success" if is_verified else "limitation", self.detail, built_nvr_match=self.state
        )


NO_BUILDS = BuildMatch("no_builds", "there is no list of builds, so this speaks only of the packaging")


@dataclass(frozen=True)
class Comparison:
    """What is known of a build and of the packaging."""

    build: Build
    described: Nvr | None
    """The spec's NVR; None if other files already differ, so that no commits were counted."""
    header: SourceRpm | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of the inspected files, by the header's algorithm; empty for a file that the header lacks."""
    rewritten_spec: str | None = None
    """The spec's name, if rpmautospec is or may be why its digest differs."""
    is_spec_compared: bool = True
    """False if rpmautospec's rewrite could not be undone."""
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
        return judge(gather(source, build, builds, packaging, carriers))
    except Unsupported as refusal:
        return BuildMatch("mismatch", f"the packaging cannot be compared with {build.nvr}: {refusal}", False)


def spec_nvr(source: PackageSource, packaging: PackagingRepository) -> Nvr:
    """The Release is UNCOUNTED where git cannot give it. Raises Unsupported if code computes it."""
    if not rpmautospec.is_counted(source.spec):
        return source.nvr
    try:
        return _counted(source, packaging)
    except Unsupported:
        return _uncounted(source)


def judge(found: Comparison) -> BuildMatch:
    rpm = f"{found.build.nvr}.src.rpm"
    if found.described and not found.build.is_of(found.described):
        detail = f"the spec describes {found.described}, and the latest published build is {found.build.nvr}"
        return BuildMatch("mismatch", detail)
    if found.header and (differences := "; ".join(_differences(found.header, found))):
        return BuildMatch("mismatch", f"{rpm} was built from other packaging: {differences}")
    if found.header and not found.rewritten_spec:
        return BuildMatch("verified", f"the spec, patches and sources have the digests that {rpm} lists")
    same_files = f"the patches and sources have the digests that {rpm} lists"
    if found.header and found.is_spec_compared:
        return BuildMatch("verified", f"{same_files}, and its spec differs only by what rpmautospec writes")
    if newer := _newer(found):
        return BuildMatch("mismatch", newer)
    compared = f"the spec describes {found.build.nvr}, whose source RPM cannot be read"
    if found.header:
        compared = f"{same_files}; rpmautospec rewrites its spec"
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
    is_counted = rpmautospec.is_counted(source.spec)
    nvr = _uncounted(source) if is_counted else source.nvr
    if not build.is_of(replace(nvr, release=build.nvr.release) if is_counted else nvr):
        return Comparison(build, nvr)
    if header := builds.source_rpm(build):
        found = _by_header(source, Comparison(build, None if is_counted else nvr), header)
        if found.is_spec_compared or any(_differences(header, found)):
            return found
    else:
        dates = {name: date for name in carriers if (date := _mail_date(source.files.patch_text(name)))}
        found = Comparison(build, nvr, patch_dates=dates)
    # Dates alone would not do: a commit can be older than a build that lacks it.
    described = _counted(source, packaging) if is_counted else nvr
    later = packaging.changed_since(source.checkout, build.built or build.uploaded, _unpinned(source))
    return replace(found, described=described, later_change=later)


def _by_header(source: PackageSource, found: Comparison, header: SourceRpm) -> Comparison:
    spec, content = source.spec_name, source.spec.content
    digests = {
        name: _digest(source, name, header) if name in header.digests else "" for name in _named(source)
    }
    digests[spec] = hashlib.new(header.algorithm, content, usedforsecurity=False).hexdigest()
    found = replace(found, header=header, digests=digests)
    number = None
    if digests[spec] != header.digests.get(spec) and rpmautospec.may_be_rewritten(content):
        in_doubt = replace(found, rewritten_spec=spec, is_spec_compared=False)
        # The spec usually lies behind the archives, so it is fetched last.
        if any(_differences(header, in_doubt)) or (built := header.content(spec)) is None:
            return in_doubt
        ours, theirs = rpmautospec.unwritten(content), rpmautospec.unwritten(built)
        if not (ours and theirs):
            return in_doubt
        if ours.text != theirs.text:
            return found
        found, number = replace(found, rewritten_spec=spec), theirs.number
    if found.described or any(_differences(header, found)):
        return found
    return replace(found, described=rpmautospec.nvr_at(source.spec, number or 1))


def _named(source: PackageSource) -> list[str]:
    return sorted({each.file for plan in source.spec.builds for each in (*plan.sources, *plan.patches)})


def _unpinned(source: PackageSource) -> list[str]:
    return [name for name in (source.spec_name, *_named(source)) if name not in source.files.pins]


def _uncounted(source: PackageSource) -> Nvr:
    return Nvr(source.spec.builds[0].name, source.spec.builds[0].version, UNCOUNTED)


def _counted(source: PackageSource, packaging: PackagingRepository) -> Nvr:
    version_of = partial(rpmautospec.epoch_and_version, source.spec)
    try:
        count = packaging.count_commits(source.checkout, source.spec_name, _unpinned(source), version_of)
    except Unsupported as refusal:
        raise Unsupported(
            f"the source RPM's spec cannot be had, and git cannot count %autorelease, as {refusal}"
        ) from None
    return rpmautospec.nvr_at(source.spec, count)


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
    return first_of(sorted(names), _MAX_NAMED)


def _shown(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
