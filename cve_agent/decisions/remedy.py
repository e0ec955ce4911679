"""When one update takes the place of a package's backports, and what becomes of its tickets' results."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import CollectionError
from cve_agent.decisions.updated import prepared
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update import wording
from cve_agent.remedies.update.choice import BY_VERSION, fixed_release
from cve_agent.remedies.update.prepare import Update, prepare_update
from cve_agent.remedies.update.releases import project_names
from cve_agent.remedies.update.request import Flaw, UpdateRequest
from cve_agent.result import InvestigationResult, UpdatePolicy
from cve_agent.services.store.rows import FixedRelease


class Candidate(NamedTuple):
    """An open ticket of the package."""

    flaw: Flaw
    is_affected: bool
    """One that is in doubt is closed along with the others, but never brings an update about."""


def with_update(
    source: PackageSource,
    policy: UpdatePolicy,
    candidates: Mapping[str, Candidate],
    backported: Mapping[str, InvestigationResult],
    request: UpdateRequest,
) -> dict[str, InvestigationResult]:
    """The tickets' results, from what backports make of them. `request` lacks only its version and CVEs.

    An update is taken only if it closes a ticket that wants one, and every ticket that backports would close.
    """
    results = dict(backported)
    settled = [key for key, result in results.items() if result.is_prepared]
    wanting = [
        key
        for key, each in candidates.items()
        if each.is_affected and (policy == "update-first" or key not in settled)
    ]
    if not wanting:
        return results
    build = source.spec.builds[0]
    releases = {
        key: release
        for key, each in candidates.items()
        if (release := fixed_release(each.flaw, build.version, request.repository, project_names(build)))
    }
    if releases.keys().isdisjoint(wanting):
        return _told(
            results,
            wanting,
            f"No update was prepared: no fixed release is known on the line of {build.version}.",
        )
    version = max(releases.values(), key=BY_VERSION)
    request = replace(
        request, version=version, flaws=tuple(each.flaw for each in candidates.values()), only_closed=True
    )
    try:
        update = prepare_update(source, request)
    except CollectionError as error:
        if error.retryable:
            raise
        return _told(results, wanting, f"No update to {version} was prepared: {error}.")
    if not update.file_actions:
        return _declined(results, wanting, update, source.checkout.repo_path or ".")
    closes = {each.cve for each in update.report.closes}
    closed = [key for key, each in candidates.items() if each.flaw.cve in closes]
    if not set(wanting) & set(closed):
        return _told(
            results, wanting, f"No update was prepared: nothing shows that {version} closes this CVE."
        )
    if lost := [key for key in settled if key not in closed]:
        reason = f"nothing shows that {version} closes {', '.join(lost)}, as a backport does"
        return _told(results, wanting, f"No update was prepared: {reason}.")
    for key in closed:
        results[key] = _member(results[key], update, None if key == closed[0] else closed[0])
    others = [key for key in candidates if key not in closed]
    return _told(
        results,
        others,
        f"The package's update to {version} is not shown to close it; run it again once that is merged.",
    )


def closing_release(result: InvestigationResult, fix_digest: str) -> FixedRelease | None:
    """What a later run needs in order to see that this update was merged."""
    if not (result.is_prepared and result.update):
        return None
    closed = [each for each in result.update.closes if each.state == "closed"]
    return (
        FixedRelease(version=result.update.new_version, reason=closed[0].reason, of=fix_digest)
        if closed
        else None
    )


def _member(alone: InvestigationResult, update: Update, holder: str | None) -> InvestigationResult:
    """It tells only of its own CVE, since another ticket may be embargoed later."""
    own = [each for each in update.report.closes if each.cve in alone.cves]
    report = update.report.model_copy(update={"closes": own, **({"diff": None} if holder else {})})
    base = alone.revised(
        summary=wording.summary(alone.package or "", report),
        decided_by="code",
        proposal=None,
        backport=None,
        change_in=None,
        evidence=[item for item in alone.evidence if item.kind != "fix_check" or item.ref],
    )
    result = prepared(base, replace(update, report=report))
    return result.revised(file_actions=[], commit_message=None, change_in=holder) if holder else result


def _declined(
    results: dict[str, InvestigationResult], keys: Sequence[str], update: Update, directory: str
) -> dict[str, InvestigationResult]:
    version = update.report.new_version
    command = shlex.join(
        ["update", directory, "--to", version, *(["--hand-off", "DIR"] if update.open_patches else [])]
    )
    results = _told(results, keys, f"{update.summary} To go on with it, use `{command}`.")
    report = update.report.model_copy(update={"closes": []})
    return results | {
        key: results[key].revised(update=report) for key in keys if not results[key].is_prepared
    }


def _told(
    results: dict[str, InvestigationResult], keys: Sequence[str], remark: str
) -> dict[str, InvestigationResult]:
    return results | {
        key: results[key].revised(next_step=f"{results[key].next_step or ''} {remark}".strip())
        for key in keys
    }
