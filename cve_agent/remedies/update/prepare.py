"""Prepares an update: the version, the archives, the patches, the CVEs, and then the change."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.changelog import add_entry
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.removal import remove_patches
from cve_agent.package.spec.version import Commits, set_version, with_top_directory
from cve_agent.remedies.edits import diff_of
from cve_agent.remedies.update import wording
from cve_agent.remedies.update.ancestry import Ancestry
from cve_agent.remedies.update.archives import NewSource, counterparts, new_sources
from cve_agent.remedies.update.change import file_edits
from cve_agent.remedies.update.closure import closure
from cve_agent.remedies.update.contents import Contents
from cve_agent.remedies.update.generated import check_vendored
from cve_agent.remedies.update.identity import identify
from cve_agent.remedies.update.releases import Releases, project_names
from cve_agent.remedies.update.request import UpdateRequest, why_not_a_target
from cve_agent.remedies.update.review import review
from cve_agent.remedies.update.stack import Accounted, account
from cve_agent.result import ArchiveReport, FileAction, UpdateReport

_MEND = "Mend the cause and run again, or update the package by hand."
_BY_HAND = (
    "Adapt each such patch in a work tree from `update --hand-off`, or settle it with --drop or --keep."
)


@dataclass(frozen=True)
class Update:
    """Without file actions, `summary` says what a person has to do first."""

    summary: str
    next_step: str
    report: UpdateReport
    file_actions: list[FileAction] = field(default_factory=list)
    commit_message: str | None = None
    uploads: Mapping[str, Path] = field(default_factory=dict)
    """Where each archive for the lookaside cache lies on this machine."""
    open_patches: Sequence[Accounted] = ()
    """Those that a person can be handed. They read the source, so they last only while that is open."""


@dataclass(frozen=True)
class _Staged:
    """The package with its new version and archives, and what is to become of its patches."""

    source: PackageSource
    sources: list[NewSource]
    patches: list[Accounted]
    ancestry: Ancestry | None
    report: UpdateReport


def prepare_update(source: PackageSource, request: UpdateRequest) -> Update:
    """Raises InputError for a version that is no update, and CollectionError if a download fails."""
    report = UpdateReport(old_version="", new_version=request.version)
    try:
        report = report.model_copy(update={"old_version": source.spec.builds[0].version})
        staged = _stage(source, request)
        report = staged.report
        return _finished(source, staged, request)
    except Unsupported as error:
        return _declined(report, str(error), _MEND)


def _stage(source: PackageSource, request: UpdateRequest) -> _Staged:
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
    if (
        before
        and before.top == build.source_directory
        and after.top not in ("", spec.builds[0].source_directory)
    ):
        # A spec that cannot be edited so fails below, with the line.
        new = source.becoming(with_top_directory(spec, after.top) or spec, new.files)
    check_vendored(source, new, given, before, after)
    ancestry = None if identity.prefix is None else Ancestry(releases, identity.prefix)
    try:
        patches = account(source, new, request, ancestry)
    except Unsupported as error:
        raise Unsupported(f"%prep fails with {sources[0].name}: {error}") from None
    changes, warnings = review(versions, before, after, releases)
    archives = [
        ArchiveReport(
            name=each.name,
            origin=each.origin,
            sha256=digest,
            verified_by=[
                *(["HTTPS, from upstream's host"] if "://" in each.origin else []),
                *identity.checks * (each is sources[0]),
            ],
            upload=each.old in source.files.pins,
        )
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
    return _Staged(new, sources, patches, ancestry, report)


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


def _finished(old: PackageSource, staged: _Staged, request: UpdateRequest) -> Update:
    report = staged.report
    if open_ := [f"{each.name} ({each.reason})" for each in report.patches if each.fate == "needs_human"]:
        count = f"{len(open_)} patches need" if len(open_) > 1 else "a patch needs"
        declined = _declined(report, f"{count} a person: {first_of(open_, 3)}", _BY_HAND)
        return replace(declined, open_patches=[each for each in staged.patches if each.decided.found])
    dropped = [each.name for each in report.patches if each.fate == "dropped"]
    files = staged.source.files.having(
        {each.name: each.decided.content for each in staged.patches if each.decided.content}
    )
    new = old.becoming(remove_patches(staged.source.spec, dropped), files)
    closes = [closure(flaw, new, report.old_version, staged.ancestry) for flaw in request.flaws]
    if request.only_closed:
        flaws = (flaw for flaw, each in zip(request.flaws, closes, strict=True) if each.state == "closed")
        request, closes = (
            replace(request, flaws=tuple(flaws)),
            [each for each in closes if each.state == "closed"],
        )
    report = report.model_copy(update={"closes": list(dict.fromkeys(closes))})
    if left := [f"{each.cve} ({each.reason})" for each in closes if each.state == "open"]:
        step = "Choose a later release, or backport the fix."
        return _declined(report, f"{request.version} does not close {first_of(left, 3)}", step)
    return _composed(old, new, staged, request, report)


def _composed(
    old: PackageSource, new: PackageSource, staged: _Staged, request: UpdateRequest, report: UpdateReport
) -> Update:
    conventions, caveats = conventions_of(old.spec.settings), list[str]()
    if conventions.changelog:
        logged, caveats = add_entry(
            new.spec, wording.changelog_items(conventions.commit_style, request, report)
        )
        new = old.becoming(logged, new.files)
    edits, unedited = file_edits(old, new, _replaced(old, staged), report.uploads, request)
    caveats += (
        f"nothing shows that it closes {each.cve}: {each.reason}"
        for each in report.closes
        if each.state == "unknown"
    )
    caveats = list(dict.fromkeys([*report.caveats, *caveats, *map(printable, unedited)]))
    report = report.model_copy(update={"caveats": caveats, "diff": diff_of(edits)})
    return Update(
        summary=wording.summary(old.name, report),
        next_step=wording.next_step(report),
        report=report,
        file_actions=[edit.action for edit in edits],
        commit_message=wording.commit_message(conventions.commit_style, old.name, request, report),
        uploads={each.name: each.path for each in staged.sources if each.name in report.uploads},
    )


def _replaced(old: PackageSource, staged: _Staged) -> dict[str, str | None]:
    """A patch whose name is made of the version gets a new one."""
    replaced: dict[str, str | None] = {each.old: each.name for each in staged.sources}
    names = {now.file: was.file for was, now in counterparts(old.spec, staged.source.spec, "patches")}
    for each in staged.patches:
        was = names.get(each.name, each.name)
        if each.decided.fate == "dropped":
            replaced[was] = None
        elif each.decided.content or was != each.name:
            replaced[was] = each.name
    return replaced


def _declined(report: UpdateReport, reason: str, next_step: str) -> Update:
    return Update(printable(f"No update was prepared: {reason}."), next_step, report)
