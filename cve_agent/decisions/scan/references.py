"""The changes that an advisory gives as its fix, and the downstream patches that are tied to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cve_agent.base.identifiers import cve_ids
from cve_agent.decisions.component_origin import upstream_of
from cve_agent.decisions.scan.vulnerability import Vulnerability
from cve_agent.package.components.downstream import Downstream
from cve_agent.package.components.manifests import Declared
from cve_agent.remedies.upstream.commit import Commit
from cve_agent.remedies.upstream.reviews import GO_REVIEW, review_number
from cve_agent.services.forges.links import Link, find_links
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import Upstream

_HASH = re.compile(r"\b[0-9a-f]{7,64}\b")
# On such a line, a patch names an earlier change, and does not say that it is that change.
_ABOUT_ANOTHER = re.compile(r"(?im)^\W*(fixes:|.*\b(revert|follow.?up|introduced|prerequisite|regress)).*$")
_PART_IN_NAME = re.compile(r"(?i)partial|incomplete|prereq|[-_.]pre(p|pare)?[0-9]*[-_.]")
_PART_IN_PROSE = re.compile(
    r"(?i)\b(partial(ly)? (fix|backport|mitigat|address)|incomplete backport|prerequisite (for|of|to)"
    r"|(this|it) (does not|doesn't) (fully |yet )?(fix|address))"
)
_MAX_LINE_CHARS = 1000


class _Changes(NamedTuple):
    commits: list[Link]
    pulls: list[Link]
    reviews: set[str]
    """Go's Gerrit changes, by number."""


class OwnFix(NamedTuple):
    links: list[str]
    """Empty unless they make one fix."""
    is_whole: bool
    """The advisory names no other change beside them."""
    upstream: Upstream
    review: str | None = None
    """The number of a Go review, where the advisory names nothing else."""


@dataclass(frozen=True)
class Ties:
    mentioning: list[str]
    """Every patch of the spec that names the vulnerability or its fix."""
    carrying: list[str]
    """Those that %prep applies, and that say they are its fix."""
    cites_fix: bool
    """Together, these cite all of the advisory's fix."""


def own_fix(vulnerability: Vulnerability, copy: Declared, forges: ForgeSettings) -> OwnFix:
    named, upstream = _changes(vulnerability.fixes, forges), upstream_of(copy, forges)
    commits, pulls = ([each for each in links if each.forge and upstream.owns(each)] for links in named[:2])
    # Several commits may be a series, or one for each branch.
    if len(commits) > 1 or len(pulls) + len(named.reviews) > 1:
        return OwnFix([], False, upstream)
    links = [each.url for each in (*commits, *pulls)]
    is_whole = len(links) == len(named.commits) + len(named.pulls)
    return OwnFix(links, is_whole, upstream, None if links else next(iter(named.reviews), None))


def ties(vulnerability: Vulnerability, downstream: Downstream, forges: ForgeSettings) -> Ties:
    ids = [vulnerability.id, *vulnerability.aliases]
    any_id = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, ids))})(?![0-9])", re.IGNORECASE)
    fix = _changes(vulnerability.fixes, forges) if downstream.prose else _Changes([], [], set())
    mentioning, carrying, cited = [], [], set[str]()
    for name, prose in downstream.prose.items():
        lines = [line[:_MAX_LINE_CHARS] for line in prose.splitlines()]
        is_named = any_id.search(name.replace("_", "-"))
        if not (is_named or any_id.search(prose) or _cited(lines, fix, forges)):
            continue
        mentioning.append(name)
        own_lines = [line for line in lines if not _ABOUT_ANOTHER.match(line)]
        citations = _cited(own_lines, fix, forges)
        # A patch that is named for another CVE is that one's, whatever it builds on.
        is_free = not cve_ids(name.replace("_", "-"))
        is_fix = is_named or (is_free and (citations or _claims(lines, own_lines, vulnerability.id, any_id)))
        is_fix = is_fix and not (_PART_IN_NAME.search(name) or any(map(_PART_IN_PROSE.search, lines)))
        if is_fix and name in downstream.applied and name not in downstream.reverts:
            carrying.append(name)
            cited |= citations
    # A commit and a review may be one change, but two of a kind are not.
    kinds = [{each.url for each in fix.commits}, {each.url for each in fix.pulls} | fix.reviews]
    most = max(map(len, kinds))
    return Ties(mentioning, carrying, any(each and len(each) == most and each <= cited for each in kinds))


def _claims(lines: list[str], own_lines: list[str], own_id: str, any_id: re.Pattern[str]) -> bool:
    """Whether the message names it as what the patch fixes."""
    subject = next((line for line in lines if line.startswith("Subject:")), "")
    mention = Commit("", (), 0, 0, "\n".join([subject, *lines])).mention(own_id)
    return mention == "claim" if mention else any(map(any_id.search, own_lines))


def _changes(urls: Sequence[str], forges: ForgeSettings) -> _Changes:
    reviews = {url: number for url in urls if (number := review_number(url))}
    links = find_links("\n".join(url for url in urls if url not in reviews), forges)
    commits: list[Link] = []
    # One commit is often given abbreviated too, or on a mirror.
    for link in sorted((each for each in links if each.kind == "commit"), key=lambda each: not each.forge):
        if not any(_is_same_commit(link.ref, each.ref) for each in commits):
            commits.append(link)
    return _Changes(commits, [each for each in links if each.kind == "pull"], set(reviews.values()))


def _cited(lines: list[str], fix: _Changes, forges: ForgeSettings) -> set[str]:
    text = "\n".join(lines)
    hashes = _HASH.findall(text)
    pulls = {each.key for each in find_links(text, forges)} if fix.pulls and "/" in text else set()
    return (
        {link.url for link in fix.commits if any(_is_same_commit(link.ref, each) for each in hashes)}
        | {link.url for link in fix.pulls if link.key in pulls}
        | fix.reviews.intersection(GO_REVIEW.findall(text))
    )


def _is_same_commit(left: str, right: str) -> bool:
    return left.startswith(right) or right.startswith(left)
