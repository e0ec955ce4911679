"""The few upstream commits whose absence stops a fix."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.names import suggested_role
from cve_agent.remedies.backport.fit import State
from cve_agent.remedies.backport.history import History, Revision
from cve_agent.remedies.backport.layout import Layout
from cve_agent.remedies.backport.origins import lacking_names, origin_of_name, origins_of_lines
from cve_agent.remedies.backport.pattern import Method
from cve_agent.remedies.backport.series import CommitFit, fit_series
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of, upstream_commits
from cve_agent.services.forges.fix import Fix

MAX_COMMITS = 3
MAX_LINES = 40
_MAX_NAMED = 6


class Prerequisites(NamedTuple):
    named: list[str]
    """Each one's id and subject, oldest first."""
    series: list[UpstreamCommit] | None
    """They and then the fix, if all of them are small and everything then applies exactly."""


def prerequisites_of(fits: Sequence[CommitFit], layout: Layout, missing: Collection[bytes]) -> Prerequisites:
    fix, overlay = [fit.commit for fit in fits], fits[0].before
    history = next(filter(None, (commit.history for commit in fix)), None)
    found: dict[str, tuple[Revision, UpstreamCommit | None]] = {}
    series = None
    while history and (new := [each for each in _origins(fits, missing) if each.commit not in found]):
        for origin in new[:_MAX_NAMED]:
            found[origin.commit] = origin, _commit(history, origin.commit, fix[0])
        found = dict(sorted(found.items(), key=lambda item: (item[1][0].time, -item[1][0].age)))
        taken = [commit for _, commit in found.values() if commit and _is_small(commit)]
        if not len(taken) == len(found) <= MAX_COMMITS:
            break
        fits, missing = fit_series(overlay, [*taken, *fix], layout, tolerant=True), ()
        if all(map(_is_exact, fits)):
            series = [*taken, *fix]
            break
    named = [f"{sha[:12]} ({origin.subject})" for sha, (origin, _) in found.items()]
    return Prerequisites(named, series)


def _origins(fits: Sequence[CommitFit], missing: Collection[bytes]) -> list[Revision]:
    """Of the first commit that does not fit, since the later ones may fail only for its sake."""
    own = {fit.commit.sha for fit in fits}
    for fit in fits:
        names = (
            origin_of_name(fit, file, name) for file, name in lacking_names(fit, missing) if name in missing
        )
        origins = {
            each.commit: each for each in (*origins_of_lines(fit), *names) if each and each.commit not in own
        }
        if origins:
            return list(origins.values())
    return []


def _commit(history: History, sha: str, fix: UpstreamCommit) -> UpstreamCommit | None:
    origin = (
        fix.origin.replace(fix.sha, sha)
        if fix.sha and "://" in fix.origin and fix.sha in fix.origin
        else f"commit {sha}"
    )
    paths = [change.path for change in history.changes(sha)]
    if sum(suggested_role(path) == "source" for path in paths) > MAX_LINES:
        return None
    try:
        (commit,) = upstream_commits([Fix(history.mail(sha) or b"", origin, sha)])
    except (Unsupported, ValueError):
        return None
    return replace(commit, history=history, notes=("it is a prerequisite: the fix does not fit without it",))


def _is_small(commit: UpstreamCommit) -> bool:
    hunks = (
        hunk for diff in commit.files if suggested_role(path_of(diff)) == "source" for hunk in diff.hunks
    )
    return sum(not line.startswith(b" ") for hunk in hunks for line in hunk.lines) <= MAX_LINES


def _is_exact(fit: CommitFit) -> bool:
    edits = (edit for file in fit.sources for edit in file.essential)
    return all(
        edit.state is State.FITS and (not edit.place or edit.place.method is Method.EXACT) for edit in edits
    )
