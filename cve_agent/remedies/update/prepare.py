"""Prepares an update: the version, the archives, the patches, the CVEs, and then the change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.changelog import add_entry
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.removal import remove_patches
from cve_agent.remedies.edits import diff_of
from cve_agent.remedies.update import wording
from cve_agent.remedies.update.archives import counterparts
from cve_agent.remedies.update.change import file_edits
from cve_agent.remedies.update.closure import closure, least_closed
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.remedies.update.stack import Accounted
from cve_agent.remedies.update.staging import Staged, stage
from cve_agent.result import FileAction, UpdateReport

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


def prepare_update(source: PackageSource, request: UpdateRequest) -> Update:
    """Raises InputError for a version that is no update, and CollectionError if a download fails."""
    report = UpdateReport(old_version="", new_version=request.version)
    try:
        report = report.model_copy(update={"old_version": source.spec.builds[0].version})
        staged = stage(source, request)
        report = staged.report
        return _finished(source, staged, request)
    except Unsupported as error:
        return _declined(report, str(error), _MEND)


def _finished(old: PackageSource, staged: Staged, request: UpdateRequest) -> Update:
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
    closes = least_closed([closure(flaw, new, report.old_version, staged.ancestry) for flaw in request.flaws])
    if request.only_closed:
        closes = [each for each in closes if each.state == "closed"]
        flaws = (flaw for flaw in request.flaws if any(each.cve == flaw.cve for each in closes))
        request = replace(request, flaws=tuple(flaws))
    report = report.model_copy(update={"closes": closes})
    if left := [f"{each.cve} ({each.reason})" for each in closes if each.state == "open"]:
        step = "Choose a later release, or backport the fix."
        return _declined(report, f"{request.version} does not close {first_of(left, 3)}", step)
    return _composed(old, new, staged, request, report)


def _composed(
    old: PackageSource, new: PackageSource, staged: Staged, request: UpdateRequest, report: UpdateReport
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


def _replaced(old: PackageSource, staged: Staged) -> dict[str, str | None]:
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
