"""Joins named commits and pull requests into one series that holds each change once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.interface import Pull
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.patch_text import change_id, message, picked_from


@dataclass(frozen=True)
class Part:
    """What one link resolved to. A pull request that was not merged has no fixes."""

    link: Link
    fixes: Sequence[Fix]
    pull: Pull | None = None


def joined(parts: Sequence[Part]) -> list[Fix]:
    # Of two copies, the one tagged for the shipped branch is the one that was made to fit.
    commits = sorted((part for part in parts if not part.pull), key=lambda part: not part.link.branch)
    named = [fix for part in commits for fix in part.fixes]
    names = {id(fix): _names(fix) for part in parts for fix in part.fixes}

    def preferred(fix: Fix) -> Fix:
        return next((other for other in named if names[id(other)] & names[id(fix)]), fix)

    pulls = {id(part): _in_place_of(part, part.pull, named) for part in parts if part.pull}
    pulls = {key: [preferred(fix) for fix in fixes] for key, fixes in pulls.items()}
    in_a_pull = {id(fix) for fixes in pulls.values() for fix in fixes}
    for part in parts:
        if part.pull and part.fixes and part.fixes[0].commit is None:
            # A net diff already holds each of its commits.
            in_a_pull |= {id(fix) for fix in named if fix.commit and part.pull.includes(fix.commit)}
    series: list[Fix] = []
    seen: set[str] = set()
    for part in parts:
        if part.pull:
            fixes = pulls[id(part)]
        else:
            fixes = [fix for fix in map(preferred, part.fixes) if id(fix) not in in_a_pull]
        # Within one pull request a change may recur, after a revert.
        series += [fix for fix in fixes if not names[id(fix)] & seen]
        seen.update(*(names[id(fix)] for fix in fixes))
    return series


def _names(fix: Fix) -> set[str]:
    commits = filter(None, (fix.commit, *picked_from(message(fix.patch))))
    return {change_id(fix.patch), *(commit[:12] for commit in commits)}


def _in_place_of(part: Part, pull: Pull, named: Sequence[Fix]) -> Sequence[Fix]:
    """The pull request's own commits, unless named commits already are all of it."""
    if not pull.merged:
        # Some projects push a pull request's commits themselves and close it.
        citation = re.compile(rf"(?i)\b(?:closes|fixes|merges):? +\S*(?:[#!]|/pull/){part.link.ref}(?![0-9])")
        if any(citation.search(message(fix.patch)) for fix in named) and 0 < len(pull.commits) <= len(named):
            return []
        raise Unsupported(f"{part.link.url} is not merged, so upstream has not accepted it as the fix")
    if part.fixes[0].commit is None:
        return part.fixes
    landed = {commit[:12] for commit in pull.landed_as}
    for fix in named:
        if _names(fix) & landed:
            # After a rebase, the landed commit is the last of several; otherwise it is the whole.
            *earlier, last = part.fixes
            if earlier and (_names(fix) & _names(last) or _subject(fix) == _subject(last)):
                return [*earlier, fix]
            return [fix]
    return part.fixes


def _subject(fix: Fix) -> str | None:
    match = re.search(r"^Subject: (.*)", message(fix.patch), re.MULTILINE)
    return match[1] if match else None
