"""Gives a package its new version and archives in memory, and accounts for its patches."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.version import Commits, set_version, with_top_directory
from cve_agent.remedies.update.ancestry import Ancestry
from cve_agent.remedies.update.archives import NewSource, counterparts, new_sources
from cve_agent.remedies.update.contents import Contents
from cve_agent.remedies.update.generated import check_vendored
from cve_agent.remedies.update.identity import identify
from cve_agent.remedies.update.releases import Releases, project_names
from cve_agent.remedies.update.request import UpdateRequest, why_not_a_target
from cve_agent.remedies.update.review import review
from cve_agent.remedies.update.stack import Accounted, account
from cve_agent.remedies.update.vanished import vanished_files
from cve_agent.result import ArchiveReport, UpdateReport


@dataclass(frozen=True)
class Staged:
    """The package with its new version and archives, and what is to become of its patches."""

    source: PackageSource
    sources: list[NewSource]
    patches: list[Accounted]
    ancestry: Ancestry | None
    report: UpdateReport


def stage(source: PackageSource, request: UpdateRequest) -> Staged:
    """Raises Unsupported if the spec takes no new version, or an archive is missing or wrong."""
    build = source.spec.builds[0]
    if reason := why_not_a_target(request.version, build.version):
        raise InputError(reason)
    versions = (build.version, request.version)
    releases = Releases(request.repository, project_names(build), *versions)
    commits = Commits(
        lambda: releases.old and releases.old.commit, lambda: releases.new and releases.new.commit
    )
    spec, caveats = set_version(source.spec, request.version, commits)
    sources = new_sources(source, spec, request)
    given: dict[str, bytes | Path] = {each.name: each.path for each in sources}
    for was, now in counterparts(source.spec, spec, "patches"):
        given |= {now.file: source.files.read(was.file)} if was.file != now.file else {}
    new = source.becoming(spec, source.files.having(given))
    before, after, digests = _opened(source, new, sources, releases)
    identity = identify(sources[0].name, before, after, versions, releases)
    new = _entering(source, new, before, after)
    check_vendored(source, new, given, before, after)
    ancestry = None if identity.prefix is None else Ancestry(releases, identity.prefix)
    try:
        patches = account(source, new, request, ancestry)
    except Unsupported as error:
        raise Unsupported(f"%prep fails with {sources[0].name}: {error}") from None
    caveats += vanished_files(new, before, after) if before else []
    changes, warnings = review(versions, before, after, releases)
    archives = [
        _report(source, each, digest, identity.checks * (each is sources[0]))
        for each, digest in zip(sources, digests, strict=True)
    ]
    caveats += filter(None, (each.decided.caveat for each in patches))
    caveats += [*warnings, *_unchecked(source, sources, archives)]
    report = UpdateReport(
        old_version=build.version,
        new_version=request.version,
        old_release=build.release,
        new_release=spec.builds[0].release,
        patches=[each.report for each in patches],
        archives=archives,
        changes=changes,
        caveats=[*map(printable, caveats)],
    )
    return Staged(new, sources, patches, ancestry, report)


def _entering(
    old: PackageSource, new: PackageSource, before: Contents | None, after: Contents
) -> PackageSource:
    """With %setup following the archive's top directory. A spec that cannot fails later, with the line."""
    followed = before and before.top == old.spec.builds[0].source_directory
    if followed and after.top not in ("", new.spec.builds[0].source_directory):
        return old.becoming(with_top_directory(new.spec, after.top) or new.spec, new.files)
    return new


def _report(old: PackageSource, new: NewSource, digest: str, checks: list[str]) -> ArchiveReport:
    transport = ["HTTPS, from upstream's host"] if "://" in new.origin else []
    return ArchiveReport(
        name=new.name,
        origin=new.origin,
        sha256=digest,
        verified_by=transport + checks,
        upload=new.old in old.files.pins,
    )


def _opened(
    old: PackageSource, new: PackageSource, sources: Sequence[NewSource], releases: Releases
) -> tuple[Contents | None, Contents, list[str]]:
    """Both releases, and the new files' digests. They are read side by side, as that is most of the work."""
    main = sources[0]
    with ThreadPoolExecutor() as pool:
        listed = {
            name: pool.submit(new.files.members, name)
            for name in new.archives
            if name in {e.name for e in sources}
        }
        earlier = pool.submit(old.files.members, main.old) if main.old in old.archives else None
        digests = [pool.submit(new.files.digest, each.name, "sha256") for each in sources]
        pool.submit(lambda: (releases.changed_blobs, releases.commits))
    before = None
    with suppress(CollectionError, Unsupported):
        before = Contents(earlier.result()) if earlier else None
    try:
        members = {name: listing.result() for name, listing in listed.items()}
    except CollectionError as error:
        raise Unsupported(str(error)) from None
    return before, Contents(members.get(main.name, ())), [digest.result() for digest in digests]


def _unchecked(
    old: PackageSource, sources: Sequence[NewSource], archives: Sequence[ArchiveReport]
) -> list[str]:
    build, main = old.spec.builds[0], archives[0]
    caveats = [] if main.verified_by else [f"nothing verified that {main.name} is upstream's release"]
    if stale := [
        name
        for name in old.files.pins
        if build.version in name and name not in {each.old for each in sources}
    ]:
        caveats.append(f"the package still pins {first_of(stale, 5)}, which no Source of this build names")
    if any(each.name.startswith("bundled(") and each.constraint for each in build.provides):
        caveats.append("the versions in the spec's bundled() lines were not checked against the new release")
    return caveats
