"""Decides whether the candidates are one fix, and which copy of it suits the shipped version."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from cve_agent.base.errors import Unsupported
from cve_agent.remedies.upstream.candidates import MAX_SERIES, Candidate
from cve_agent.remedies.upstream.history import DEFAULT_BRANCH, History
from cve_agent.services.forges.branches import closeness, numbers_in
from cve_agent.services.forges.patch_text import change_id, picked_from

# Commits further apart than this are more likely two attempts than one series.
_MAX_SPREAD_SECONDS = 90 * 24 * 3600
_MAX_CANDIDATES = 40


def one_fix(
    candidates: Sequence[Candidate], cve: str, version: str, history: History | None
) -> list[Candidate]:
    """The fix in apply order. Raises Unsupported with the reason if that is in any doubt."""
    if len(candidates) > _MAX_CANDIDATES:
        raise Unsupported(f"{len(candidates)} commits are linked to {cve}")
    changes = {candidate.url: _change(candidate, history) for candidate in candidates}
    shipped = _release_commit(history, version) if history else None
    groups: list[list[Candidate]] = []
    predating: list[list[Candidate]] = []
    for group in _copies(candidates, changes):
        old = not any(c.claimed for c in group) and any(_predates(c, cve, history, shipped) for c in group)
        (predating if old else groups).append(group)
    if doubtful := [group[0] for group in groups if not any(candidate.tied for candidate in group)]:
        raise Unsupported(f"{doubtful[0].url} may be part of the fix: {'; '.join(doubtful[0].reasons)}")
    if not groups:
        raise Unsupported(
            f"{predating[0][0].url} is in the shipped release or much older than {cve}, and its message "
            "does not name that CVE, so it may be the commit that introduced the flaw"
        )
    if len(groups) > MAX_SERIES:
        raise Unsupported(f"{len(groups)} different commits are named as the fix of {cve}")
    series = _on_one_branch(groups, changes, version, history) or _from_one_link(groups)
    dates = [candidate.commit.committed for candidate in series]
    if max(dates) - min(dates) > _MAX_SPREAD_SECONDS:
        raise Unsupported(
            f"the commits named as the fix of {cve} are months apart, so they may be separate attempts"
        )
    return series


def require_released_in(series: Sequence[Candidate], fixed_in: Sequence[str], history: History) -> None:
    """Commits that came after every fixed release may bear the CVE's name, but something else fixed it."""
    tags = [_release_commit(history, version) for version in fixed_in[:_MAX_CANDIDATES]]
    releases = [history.commit(sha) if sha else None for sha in tags]
    # The author's date is the one that a cherry-pick keeps.
    first = min(series, key=lambda candidate: candidate.commit.authored)
    if releases and all(release and release.committed < first.commit.authored for release in releases):
        raise Unsupported(f"{first.url} is newer than {', '.join(fixed_in)}, which the records call fixed")


def _change(candidate: Candidate, history: History | None) -> str:
    return change_id(history.diff(candidate.commit) if history and candidate.branches else candidate.patch)


def _copies(candidates: Sequence[Candidate], changes: dict[str, str]) -> list[list[Candidate]]:
    groups: list[tuple[set[object], list[Candidate]]] = []
    for candidate in candidates:
        commit = candidate.commit
        names: set[object] = {
            changes[candidate.url],
            *(sha[:12] for sha in (commit.sha, *picked_from(commit.message))),
        }
        if commit.authored:
            names.add(commit.signature)
        same = [group for group in groups if group[0] & names]
        groups = [group for group in groups if not group[0] & names]
        groups.append((names.union(*(g[0] for g in same)), [*(c for g in same for c in g[1]), candidate]))
    return [members for _, members in groups]


def _release_commit(history: History, version: str) -> str | None:
    shipped = numbers_in(version)
    for name, sha in history.tags().items():
        if (
            shipped
            and numbers_in(name) == shipped
            and not re.search(r"[0-9][._-]?(?:rc|a|b|pre|dev)", name.lower())
        ):
            return sha
    return None


def _predates(candidate: Candidate, cve: str, history: History | None, shipped: str | None) -> bool:
    commit = candidate.commit
    if history and shipped and candidate.branches and history.is_ancestor(commit.sha, shipped):
        return True
    return 0 < commit.committed < datetime(max(int(cve[4:8]) - 1, 1970), 1, 1, tzinfo=UTC).timestamp()


def _on_one_branch(
    groups: list[list[Candidate]], changes: dict[str, str], version: str, history: History | None
) -> list[Candidate]:
    complete = set.intersection(*({name for c in group for name in c.branches} for group in groups))
    if not history or not complete:
        return []
    branch = min(complete, key=lambda name: _distance(name, version))

    def follows(later: Candidate, earlier: Candidate) -> bool:
        return later is not earlier and history.is_ancestor(earlier.commit.sha, later.commit.sha)

    series = []
    for group in groups:
        here = sorted((c for c in group if branch in c.branches), key=lambda c: c.commit.committed)
        # Look-alikes that follow each other and differ are two steps, not two copies.
        steps = [c for c in here[1:] if follows(c, here[0]) or follows(here[0], c)]
        series += [here[0], *(c for c in steps if changes[c.url] != changes[here[0].url])]
    return sorted(series, key=lambda c: (sum(follows(c, other) for other in series), c.commit.committed))


def _distance(branch: str, version: str) -> tuple[int, tuple[int, ...], str]:
    """The shipped line, then the nearest newer line, then the default branch."""
    line = numbers_in(branch)
    if close := closeness(branch, version):
        return -close, line, branch
    return (0 if line > numbers_in(version) else 1 if branch == DEFAULT_BRANCH else 2), line, branch


def _from_one_link(groups: list[list[Candidate]]) -> list[Candidate]:
    """Without a branch to order them by, only one commit or one pull request is one fix."""
    for link in dict.fromkeys(link for candidate in groups[0] for link in candidate.places):
        members = [[candidate for candidate in group if link in candidate.places] for group in groups]
        if all(members):
            return sorted((c for member in members for c in member), key=lambda c: c.places[link])
    raise Unsupported(
        f"no one branch or pull request holds all of {', '.join(group[0].url for group in groups)}"
    )
