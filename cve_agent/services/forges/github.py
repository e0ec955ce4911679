"""GitHub and GitHub Enterprise Server."""

import re
from urllib.parse import quote, urlencode

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.schema import Record
from cve_agent.services.forges.branches import numbers_in
from cve_agent.services.forges.fix import MAX_PATCH_BYTES
from cve_agent.services.forges.interface import MAX_PULL_COMMITS, NUMBER, SHA, TAIL, Forge, Pull, Taken
from cve_agent.services.forges.transport import MAX_FILE_BYTES

_PAGE = 100
# Each branch or tag costs one call, of the 60 an hour that GitHub allows without a token.
_MAX_BRANCHES = 25
_MAX_TAGS = 5
_MAX_BACKPORTS = 20


class _Id(Record):
    sha: str


class _Commit(_Id):
    parents: list[_Id]


class _Repository(Record):
    full_name: str


class _Base(Record):
    ref: str
    repo: _Repository | None = None


class _ListedPull(Record):
    number: int
    merged_at: str | None = None
    base: _Base


class _Pull(Record):
    merged: bool
    merge_commit_sha: str | None = None
    commits: int
    base: _Base
    head: _Id


class _Ref(Record):
    name: str
    commit: _Id


class _Comparison(Record):
    status: str


class _Hit(Record):
    number: int
    title: str


class _Search(Record):
    total_count: int
    incomplete_results: bool
    items: list[_Hit]


class Backport(Record):
    number: str
    title: str
    branch: str
    head: str


class GitHub(Forge):
    REPOSITORY = r"[^/?]+/[^/?]+"
    LINKS = (
        rf"(?P<repository>{REPOSITORY})/(?:commits?|pull/[0-9]+/(?:commits|changes|files))/{SHA}{TAIL}",
        rf"(?P<repository>{REPOSITORY})/pull/{NUMBER}{TAIL}",
    )
    COMMIT_PAGE = "/commit/"
    PULL_PAGE = "/pull/"

    @classmethod
    def clone_url(cls, url: str) -> str:
        return f"{url}.git"

    @property
    def _root(self) -> str:
        return "https://api.github.com" if self.host == "github.com" else f"https://{self.host}/api/v3"

    @property
    def _api(self) -> str:
        return f"{self._root}/repos/{self.path}"

    def file(self, commit: str, quoted_path: str) -> bytes:
        raw = "raw.githubusercontent.com" if self.host == "github.com" else f"{self.host}/raw"
        return self._transport.download(f"https://{raw}/{self.path}/{commit}/{quoted_path}", MAX_FILE_BYTES)

    def merge_diff(self, commit: str) -> tuple[str, bytes] | None:
        found = self._transport.read(f"{self._api}/commits/{commit}", _Commit)
        if len(found.parents) < 2:
            return None
        return found.sha, self._diff(f"compare/{found.parents[0].sha}...{found.sha}")

    def pull(self, number: str) -> Pull:
        pull = self._transport.read(f"{self._api}/pulls/{number}", _Pull)
        if pull.commits > MAX_PULL_COMMITS:
            raise self._too_long(number)
        commits: list[_Commit] = []
        for page, _ in enumerate(range(0, pull.commits, _PAGE), 1):
            url = f"{self._api}/pulls/{number}/commits?per_page={_PAGE}&page={page}"
            commits += self._transport.read(url, list[_Commit])
        if len(commits) != pull.commits:
            url = self.page(self.url, "pull", number)
            raise CollectionError(f"{url} lists {len(commits)} of its {pull.commits} commits", retryable=True)
        return Pull(
            merged=pull.merged,
            head=pull.head.sha,
            commits=tuple(commit.sha for commit in commits),
            made=(pull.merge_commit_sha,),
            has_merges=any(len(commit.parents) > 1 for commit in commits),
        )

    def pull_diff(self, number: str) -> bytes:
        # The web address of the diff redirects to another host.
        return self._diff(f"pulls/{number}")

    def backports(self, number: str) -> list[Backport]:
        """The merged pull requests whose title cites this one."""
        query = urlencode({"q": f"repo:{self.path} is:pr is:merged in:title {number}", "per_page": _PAGE})
        search = self._transport.read(f"{self._root}/search/issues?{query}", _Search)
        # The search ignores punctuation, so it also finds `1.5` and `other/project#5`.
        citation = re.compile(rf"(?<![\w/])(?:#|GH-){number}(?![0-9])", re.IGNORECASE)
        hits = [hit for hit in search.items if citation.search(hit.title) and str(hit.number) != number]
        if search.incomplete_results or search.total_count > len(search.items) or len(hits) > _MAX_BACKPORTS:
            raise Unsupported(f"the search for backports of #{number} was incomplete")
        pulls = [(hit, self._transport.read(f"{self._api}/pulls/{hit.number}", _Pull)) for hit in hits]
        return [
            Backport(number=str(hit.number), title=hit.title, branch=pull.base.ref, head=pull.head.sha)
            for hit, pull in pulls
            if pull.merged
        ]

    def taken(self, commit: str) -> Taken:
        if self._reaches("HEAD", commit):
            return Taken(answer="yes", detail="it is on the default branch")
        for listed in self._transport.read(f"{self._api}/commits/{commit}/pulls", list[_ListedPull]):
            # The list can hold pull requests merged in a fork, and ones that dropped the commit.
            here = listed.base.repo and listed.base.repo.full_name.lower() == self.path.lower()
            if here and listed.merged_at and self.pull(str(listed.number)).includes(commit):
                return Taken(answer="yes", detail=f"it is part of the merged pull request #{listed.number}")
        branches = self._transport.read(f"{self._api}/branches?per_page={_PAGE}", list[_Ref])
        tags = self._transport.read(f"{self._api}/tags?per_page={_MAX_TAGS}", list[_Ref])
        releases_first = sorted(branches, key=lambda ref: numbers_in(ref.name)[:2], reverse=True)
        for ref in releases_first[:_MAX_BRANCHES] + tags:
            if self._reaches(ref.commit.sha, commit):
                return Taken(answer="yes", detail=f"it is reachable from {ref.name}")
        if len(branches) > _MAX_BRANCHES:
            return Taken(answer="unknown", detail=f"it is on none of the {_MAX_BRANCHES} branches checked")
        return Taken(answer="no", detail="it is on no branch or recent tag, and in no merged pull request")

    def _reaches(self, tip: str, commit: str) -> bool:
        try:
            url = f"{self._api}/compare/{quote(tip)}...{commit}?per_page=1"
            return self._transport.read(url, _Comparison).status in ("behind", "identical")
        except CollectionError as error:
            if error.status == 404:  # No common ancestor, as with a branch of web pages.
                return False
            raise

    def _diff(self, resource: str) -> bytes:
        url = f"{self._api}/{resource}"
        return self._transport.api(url, accept="application/vnd.github.diff", max_bytes=MAX_PATCH_BYTES).body
