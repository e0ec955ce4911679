"""Go's advisories name a fix by its Gerrit review. The commit that landed has that address in a trailer."""

import re

from cve_agent.remedies.upstream.history import History
from cve_agent.services.forges.links import Link, commit_link

GO_REVIEW = re.compile(
    r"\b(?:(?:go\.dev|golang\.org)/cl|go-review\.googlesource\.com(?:/#)?(?:/c)?(?:/[\w/-]+/\+)?)/([0-9]+)\b"
)
_TRAILER = re.compile(r"(?m)^Reviewed-on: *(\S+)")


def review_number(url: str) -> str | None:
    found = GO_REVIEW.search(url)
    return found[1] if found else None


def landed_as(history: History, number: str) -> Link | None:
    """None unless it is one commit here. A cherry-pick's own review comes after the original's."""
    reviews = ((commit, _TRAILER.findall(commit.message)) for commit in history.search([f"/{number}"]))
    own = [commit for commit, urls in reviews if urls and review_number(urls[-1]) == number]
    url, forge = history.repository.url, history.repository.forge
    return commit_link(url, forge, own[0].sha) if forge and len(own) == 1 else None
