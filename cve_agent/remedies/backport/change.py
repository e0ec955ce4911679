"""Turns stacked patches into the change to the package: file actions, commit message and report."""

import difflib
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.patches.diff import split_lines
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.edit import add_patches
from cve_agent.remedies.backport.accept import Fitted
from cve_agent.remedies.backport.attempt import commit_evidence, origins, source_caveats
from cve_agent.remedies.backport.explain import listed
from cve_agent.remedies.backport.metadata import base_release, marked_modified
from cve_agent.remedies.backport.outcome import Change, Request
from cve_agent.remedies.backport.patch_file import program_of
from cve_agent.remedies.backport.patch_name import patch_name
from cve_agent.remedies.backport.patch_point import PatchPoint
from cve_agent.result import BackportReport, Evidence, FileAction, PatchReport

_MAX_DIFF_CHARACTERS = 200_000
_MAX_CVES_IN_SUBJECT = 3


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
    owned = [(member.request, patch) for member in members for patch in member.fitted.patches]
    patches = {
        patch_name(number, request.cves[0], request.title, patch.commit): patch
        for number, (request, patch) in enumerate(owned, point.slot.number)
    }
    for name in patches:
        if (checkout.directory / name).exists() or (checkout.directory / name).is_symlink():
            raise Unsupported(f"the package directory already has a file named {name}")
    spec = add_patches(source.spec, list(patches), base_release=base_release(checkout), after=point.after)
    files: list[tuple[str, bytes | None, bytes]] = [
        *((posixpath.join(checkout.repo_path, name), None, patch.content) for name, patch in patches.items()),
        (posixpath.join(checkout.repo_path, source.spec_name), source.spec.content, spec.content),
    ]
    if metadata := marked_modified(checkout, [_reason(request) for request in requests]):
        files.append((checkout.metadata_path, checkout.metadata, metadata))
    caveats = source_caveats(source)
    if spec.content.count(b"autorelease") < source.spec.content.count(b"autorelease"):
        caveats.append("%autorelease is replaced by a number; if rpmautospec runs, use its build profile")
    added = [
        _Added(request, patch.report(name))
        for (request, _), (name, patch) in zip(owned, patches.items(), strict=True)
    ]
    package = checkout.name if checkout.repo_path else spec.builds[0].name
    actions = [FileAction.of("create" if old is None else "update", path, new) for path, old, new in files]
    message = _commit_message(package, requests, [each.patch for each in added])
    diff = "".join(_diff(*file) for file in reversed(files))[:_MAX_DIFF_CHARACTERS]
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
            f"{listed([patch.name for patch in report.patches])} applied to"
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


def _holding(request: Request, added: Sequence[_Added], earlier: Sequence[Request]) -> list[_Added]:
    """The patches that hold a request's fix. With none of its commits among them, earlier ones brought it."""
    wanted = origins(request)
    own = [each for each in added if each.owner is request or each.patch.origin in wanted]
    return own or [each for each in added if each.owner in earlier]


def _cves(requests: Sequence[Request]) -> list[str]:
    return list(dict.fromkeys(cve for request in requests for cve in request.cves))


def _reason(request: Request) -> str:
    return (f"{request.ticket}: " if request.ticket else "") + f"Backport {', '.join(request.cves)} fix"


def _summary(package: str, request: Request, holding: Sequence[_Added]) -> str:
    count = len(holding)
    manner = "unchanged from upstream"
    if adapted := sum(bool(each.patch.differences) for each in holding):
        lines = dict.fromkeys(line for each in holding for line in each.patch.differences)
        manner = "adapted" if count == 1 else f"{adapted} of them adapted"
        manner += f" ({listed(list(lines), '; ')})"
    # Their keys let an embargo on one of them find this text, which has the names of their patches.
    others = dict.fromkeys(each.owner.ticket for each in holding if each.owner is not request)
    shared = f" It shares patches with {', '.join(filter(None, others))}." if any(others) else ""
    return printable(
        f"Prepared a backport of the fix for {listed(list(request.cves))} to {package}: {count}"
        f" patch{'es' * (count > 1)}, {manner}.{shared}"
    )


def _commit_message(package: str, requests: Sequence[Request], patches: Sequence[PatchReport]) -> str:
    """No line may start with `Upstream:`: the packaging repository's CI would skip its checks."""
    cves = _cves(requests)
    named = ", ".join(cves) if len(cves) <= _MAX_CVES_IN_SUBJECT else f"{len(cves)} CVE"
    tickets = list(dict.fromkeys(request.ticket for request in requests if request.ticket))
    commits = dict.fromkeys(origin for request in requests for origin in origins(request))
    paragraphs = [
        [f"Backport {named} fix{'es' * (len(cves) > 1)} to {package}"],
        *(
            [f"Differences from upstream in {patch.name}:", *(f"* {line}" for line in patch.differences)]
            for patch in patches
            if patch.differences
        ),
        [
            *(f"Backport: {origin}" for origin in commits),
            *(f"Ref: {ticket}" for ticket in tickets),
            f"CVE: {', '.join(cves)}",
        ],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def _diff(path: str, old: bytes | None, new: bytes) -> str:
    before, after = (
        [line.decode(errors="replace").removesuffix("\n") for line in split_lines(data)]
        for data in (old or b"", new)
    )
    lines = difflib.unified_diff(
        before, after, "/dev/null" if old is None else f"a/{path}", f"b/{path}", lineterm=""
    )
    return "".join(f"{line}\n" for line in lines)
