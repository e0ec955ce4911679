"""Turns links into fixes, and asks forges what became of them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import quote

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.http import Http
from cve_agent.base.retry import RetrySettings
from cve_agent.result import CollectionRecord, Outcome
from cve_agent.services.forges import patch_text
from cve_agent.services.forges.branches import closeness, numbers_in
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.github import GitHub
from cve_agent.services.forges.interface import Forge, Pull, Taken
from cve_agent.services.forges.links import Link, parse_link
from cve_agent.services.forges.repository import FORGES
from cve_agent.services.forges.series import Part, joined
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.transport import RateLimited, Transport

# Far above any real fix; it bounds the requests that one ticket can cause.
MAX_LINKS = 50
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BackportLookup:
    fix: Fix | None
    record: CollectionRecord


class Forges:
    """Without `retry`, each request is tried once, for callers that repeat the whole step."""

    def __init__(
        self,
        settings: ForgeSettings,
        credentials: Credentials | None = None,
        retry: RetrySettings | None = None,
    ) -> None:
        self.settings = settings
        self._credentials = credentials
        self._retry = retry or RetrySettings(attempts=1)
        self._http = Http()

    def fixes(self, links: Iterable[Link | str]) -> list[Fix]:
        """All of the links as patches, in apply order and each change once, or an error."""
        wanted = list(dict.fromkeys(map(self._link, links)))
        if len(wanted) > MAX_LINKS:
            raise Unsupported(f"{len(wanted)} commits and pull requests are named; the limit is {MAX_LINKS}")
        forges = [self._forge(link) for link in wanted]
        parts = [_resolve(forge, link) for forge, link in zip(forges, wanted, strict=True)]
        series = joined(parts)
        return patch_text.in_apply_order(series) if len(parts) > 1 else series

    def patch_at(self, origin: str) -> bytes:
        """The patch of a Fix that `fixes` or `backport_pull` gave, once more."""
        link = self._link(origin)
        forge = self._forge(link)
        return _named_commit(forge, link).patch if link.kind == "commit" else forge.pull_diff(link.ref)

    def file_reader(self, origin: str) -> Callable[[str], bytes | None]:
        """The `read_file` of such a Fix."""
        link = self._link(origin)
        forge = self._forge(link)
        commit = cache(lambda: link.ref if link.kind == "commit" else forge.pull(link.ref).head)
        return lambda path: _read_file(forge, commit(), path)

    def pull(self, link: Link) -> Pull:
        return self._forge(link).pull(link.ref)

    def taken(self, link: Link | str) -> Taken:
        """Whether upstream accepted the commit or pull request. A failure to ask is `unknown`."""
        try:
            link = self._link(link)
            if link.kind == "commit":
                return self._forge(link).taken(link.ref)
            if self.pull(link).merged:
                return Taken(answer="yes", detail="it is merged")
            return Taken(answer="no", detail="it is not merged")
        except (CollectionError, Unsupported) as error:
            return Taken.unanswered(error)

    def backport_pull(self, links: Sequence[Link], version: str) -> BackportLookup:
        """Upstream's own backport of a GitHub pull request to the version's line. Optional: never raises."""
        try:
            return self._backport_pull(links, version)
        except RateLimited as error:
            return _lookup("limitation", f"{error}; GITHUB_TOKEN raises the limit", retryable=True)
        except CollectionError as error:
            return _lookup("partial", str(error), retryable=error.retryable)
        except Unsupported as error:
            return _lookup("limitation", str(error))

    def _backport_pull(self, links: Sequence[Link], version: str) -> BackportLookup:
        pulls = [link for link in links if link.kind == "pull"]
        if len(pulls) != 1 or not isinstance(forge := self._forge(pulls[0]), GitHub):
            return _lookup("empty", "the fix is not one GitHub pull request")
        number = pulls[0].ref
        if commits := [link.ref for link in links if link.kind == "commit"]:
            original = forge.pull(number)
            if not all(map(original.includes, commits)):
                return _lookup(
                    "empty", f"the fix has commits outside #{number}, which its backport would lack"
                )
        found = [
            backport
            for backport in forge.backports(number)
            if len(numbers_in(backport.branch)) > 1 and closeness(backport.branch, version)
        ]
        if not found:
            return _lookup("empty", f"no merged backport of #{number} targets the line of {version}")
        if len(found) > 1 or "revert" in found[0].title.lower():
            listed = ", ".join(f"#{backport.number}" for backport in found)
            raise Unsupported(f"the pull requests that cite #{number} are not one plain backport: {listed}")
        fix = _net_diff(forge, found[0].number, found[0].head)
        detail = f"#{found[0].number} backports #{number} to {found[0].branch}"
        return _lookup("success", detail, fix=fix)

    def _link(self, link: Link | str) -> Link:
        return parse_link(link, self.settings) if isinstance(link, str) else link

    def _forge(self, link: Link) -> Forge:
        if link.forge is None or not self.settings.kind_of(link.host):
            raise Unsupported(link.refusal or f"{link.host} is not an allowed forge")
        return FORGES[link.forge](
            link.repository, Transport(self._http, self._retry, self._api_headers(link))
        )

    def _api_headers(self, link: Link) -> dict[str, str]:
        headers = {"X-GitHub-Api-Version": "2022-11-28"} if link.host == "github.com" else {}
        if self._credentials:
            github, gitlab = self._credentials.github_token, self._credentials.gitlab_token
            if github and (link.forge, link.host) == ("github", self.settings.github_token_host):
                headers["Authorization"] = f"Bearer {github.get_secret_value()}"
            if gitlab and (link.forge, link.host) == ("gitlab", self.settings.gitlab_token_host):
                headers["PRIVATE-TOKEN"] = gitlab.get_secret_value()
        return headers


def _lookup(
    outcome: Outcome, detail: str, *, retryable: bool = False, fix: Fix | None = None
) -> BackportLookup:
    record = CollectionRecord(
        step="backport_pull",
        outcome=outcome,
        retryable=retryable,
        detail=detail,
        provenance={"url": fix.origin} if fix else {},
    )
    return BackportLookup(fix, record)


def _resolve(forge: Forge, link: Link) -> Part:
    if link.kind == "commit":
        return Part(link, [_named_commit(forge, link)])
    pull = forge.pull(link.ref)
    if not pull.merged:
        return Part(link, [], pull)
    # A merge's conflict resolutions are in no commit's patch, so only the net diff is complete.
    if pull.commits and not pull.has_merges:
        fixes = [_single(forge, commit, forge.patch(commit)) for commit in pull.commits]
        if all(fixes):
            return Part(link, list(filter(None, fixes)), pull)
    return Part(link, [_net_diff(forge, link.ref, pull.head)], pull)


def _named_commit(forge: Forge, link: Link) -> Fix:
    body = forge.patch(link.ref)
    if link.forge == "gitiles":
        return _fix(forge, link.ref, patch_text.checked_diff(body, link.url))
    if fix := _single(forge, link.ref, body):
        return fix
    if merge := forge.merge_diff(link.ref):
        return _fix(forge, merge[0], patch_text.checked_diff(merge[1], link.url))
    if not body.strip():
        raise patch_text.not_a_patch(body, link.url)
    raise Unsupported(f"{link.url} is a merge or changes nothing; name the commits that hold the fix")


def _single(forge: Forge, commit: str, body: bytes) -> Fix | None:
    """None for a merge or an empty commit, which forges send as other commits or as nothing."""
    mailed = patch_text.mailed_commits(body)
    if body.strip() and not mailed:
        raise patch_text.not_a_patch(body, forge.page(forge.url, "commit", commit))
    if len(mailed) == 1 and mailed[0].startswith(commit) and patch_text.has_diff(body):
        return _fix(forge, mailed[0], body)
    return None


def _fix(forge: Forge, commit: str, patch: bytes) -> Fix:
    return Fix(patch, forge.page(forge.url, "commit", commit), commit, partial(_read_file, forge, commit))


def _net_diff(forge: Forge, number: str, head: str) -> Fix:
    url = forge.page(forge.url, "pull", number)
    diff = patch_text.checked_diff(forge.pull_diff(number), url)
    return Fix(diff, url, None, partial(_read_file, forge, head))


def _read_file(forge: Forge, commit: str, path: str) -> bytes | None:
    # The path comes from a patch, and must not steer the request to another repository.
    if {"", ".", ".."} & set(path.split("/")):
        return None
    try:
        body = forge.file(commit, quote(path, errors="surrogateescape"))
    except CollectionError as error:
        log.info("upstream file not read: %s", error)
        return None
    return None if patch_text.is_html(body) and not path.endswith((".html", ".htm")) else body
