"""The lowest release on the shipped line that is known to close a CVE."""

from collections.abc import Collection
from contextlib import suppress
from functools import cmp_to_key

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import compare_rpm, release_line, tokens
from cve_agent.remedies.backport.upstream import upstream_commits
from cve_agent.remedies.update.releases import tag_of
from cve_agent.remedies.update.request import Flaw, why_not_a_target
from cve_agent.remedies.upstream.advice import fixed_on_line
from cve_agent.services.forges.fix import GitRepository

BY_VERSION = cmp_to_key(compare_rpm)
_MAX_TAGS = 200


def fixed_release(
    flaw: Flaw, version: str, repository: GitRepository | None, names: Collection[str]
) -> str | None:
    """By the ticket and the advisories, or else by upstream's tags. Never a pre-release."""
    stated = fixed_on_line(version, flaw.fixed_in, flaw.ranges)
    if stated and not why_not_a_target(stated, version):
        return stated
    with suppress(Unsupported):
        if repository and flaw.fixes and not flaw.doubt:
            commits = [commit.sha or "" for commit in upstream_commits(flaw.fixes)]
            return _first_tagged(commits, version, repository, names) if all(commits) else None
    return None


def _first_tagged(
    commits: list[str], version: str, repository: GitRepository, names: Collection[str]
) -> str | None:
    tags = repository.tags()
    own = tag_of(tags, version, names)
    prefix = tokens(own.name)[: -len(tokens(version))] if own else None
    numbered = {
        ".".join(rest): commit
        for name, commit in tags.items()
        if prefix is not None and (parts := tokens(name))[: len(prefix)] == prefix
        if (rest := parts[len(prefix) :]) and all(map(str.isdigit, rest))
    }
    later = (each for each in numbered if release_line(each) == release_line(version))
    for release in sorted((each for each in later if not why_not_a_target(each, version)), key=BY_VERSION)[
        :_MAX_TAGS
    ]:
        if all(
            repository.query("merge-base", "--is-ancestor", each, numbered[release]) is not None
            for each in commits
        ):
            return release
    return None
