"""Turns stacked patches into the change to the package: file actions, commit message and report."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.changelog import add_entry
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.edit import Edited, add_patches
from cve_agent.remedies.backport.accept import Fitted
from cve_agent.remedies.backport.attempt import commit_evidence, origins, source_caveats
from cve_agent.remedies.backport.companions import companion_caveats, raised_manifests
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.metadata import base_release, marked_modified
from cve_agent.remedies.backport.new_files import NewFile, new_files
from cve_agent.remedies.backport.outcome import Change, Request
from cve_agent.remedies.backport.patch_file import program_of
from cve_agent.remedies.backport.patch_point import PatchPoint
from cve_agent.remedies.backport.wording import changelog_items, commit_message, patch_comment
from cve_agent.remedies.edits import FileEdit, diff_of
from cve_agent.result import BackportReport, Evidence, PatchReport


class Member(NamedTuple):
    request: Request
    fitted: Fitted


class _Added(NamedTuple):
    owner: Request
    patch: PatchReport


def compose(source: PackageSource, point: PatchPoint, members: Sequence[Member]) -> list[Change]:
    """The change as each member has it. Raises Unsupported if the spec or metadata cannot be edited."""
    assert point.slot
    checkout, requests = source.checkout, [member.request for member in members]
    settings = source.spec.settings
    patches = new_files(source, point.slot, members)
    spec, caveats = _edited_spec(source, point, requests, patches)
    original, note = source.edit or (source.spec.content, None)
    caveats += [note] if note else []
    files = [
        *(FileEdit(posixpath.join(checkout.repo_path, file.name), None, file.content) for file in patches),
        FileEdit(posixpath.join(checkout.repo_path, source.spec_name), original, spec.content),
    ]
    outside: dict[str, bytes] = {}
    if settings.profile == "hummingbird" and (
        metadata := marked_modified(checkout, [*map(_reason, requests)])
    ):
        outside = {checkout.metadata_path: metadata}
    if settings.profile == "azure-linux":
        outside, left = raised_manifests(checkout, source.spec, spec)
        caveats += companion_caveats(source, [cve for request in requests for cve in request.cves]) + left
    files += [FileEdit(path, checkout.outside[path], new) for path, new in outside.items()]
    caveats = source_caveats(source) + caveats
    added = [_Added(file.owner, report) for file in patches for report in file.reports]
    package = source.name
    actions = [file.action for file in files]
    message = commit_message(
        conventions_of(settings).commit_style, package, requests, [each.patch for each in added]
    )
    diff = diff_of(reversed(files))
    changes = []
    for position, (request, fitted) in enumerate(members):
        holding = _holding(request, added, requests[:position])
        report = BackportReport(
            commits=origins(request),
            patches=[each.patch for each in holding],
            old_release=source.spec.builds[0].release,
            new_release=spec.builds[0].release,
            caveats=list(dict.fromkeys([*fitted.caveats, *caveats])),
            diff=diff,
        )
        proof = (
            f"{listed(list(dict.fromkeys(patch.name for patch in report.patches)))} applied to"
            f" {listed(fitted.paths) or 'the source'} with {program_of(point.slot)}, after the"
            " package's own patches."
        )
        changes.append(
            Change(
                summary=_summary(package, request, holding),
                report=report,
                evidence=[*commit_evidence(request), Evidence(kind="fix_check", detail=proof)],
                file_actions=actions,
                commit_message=message,
                paths=fitted.paths,
            )
        )
    return changes


def _edited_spec(
    source: PackageSource, point: PatchPoint, requests: Sequence[Request], files: Sequence[NewFile]
) -> Edited:
    settings = source.spec.settings
    conventions = conventions_of(settings)
    edited = add_patches(
        source.spec,
        [file.name for file in files],
        base_release=base_release(source.checkout) if settings.profile == "hummingbird" else None,
        after=point.after,
        comments={f.name: patch_comment(f.owner, f.reports) for f in files if conventions.patch_comments},
    )
    if not conventions.changelog:
        return edited
    logged = add_entry(edited.spec, changelog_items(conventions.commit_style, requests))
    return Edited(logged.spec, edited.caveats + logged.caveats)


def _holding(request: Request, added: Sequence[_Added], earlier: Sequence[Request]) -> list[_Added]:
    """The patches that hold a request's fix. With none of its commits among them, earlier ones brought it."""
    wanted = origins(request)
    own = [each for each in added if each.owner is request or each.patch.origin in wanted]
    return own or [each for each in added if each.owner in earlier]


def _reason(request: Request) -> str:
    return (f"{request.ticket}: " if request.ticket else "") + f"Backport {', '.join(request.cves)} fix"


def _summary(package: str, request: Request, holding: Sequence[_Added]) -> str:
    count = len({each.patch.name for each in holding})
    commits = f" with {len(holding)} commits" * (len(holding) > count)
    manner = "unchanged from upstream"
    if adapted := sum(bool(each.patch.differences) for each in holding):
        lines = dict.fromkeys(line for each in holding for line in each.patch.differences)
        manner = "adapted" if len(holding) == 1 else f"{adapted} of them adapted"
        manner += f" ({listed(list(lines), '; ')})"
    # Their keys let an embargo on one of them find this text, which has the names of their patches.
    others = dict.fromkeys(each.owner.ticket for each in holding if each.owner is not request)
    shared = f" It shares patches with {', '.join(filter(None, others))}." if any(others) else ""
    return printable(
        f"Prepared a backport of the fix for {listed(list(request.cves))} to {package}: {count}"
        f" patch{'es' * (count > 1)}{commits}, {manner}.{shared}"
    )
