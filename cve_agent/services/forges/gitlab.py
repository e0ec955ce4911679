"""GitLab, hosted or self-hosted."""

from urllib.parse import quote

from cve_agent.base.schema import Record
from cve_agent.services.forges.interface import MAX_PULL_COMMITS, NUMBER, SHA, TAIL, Forge, Pull, Taken
from cve_agent.services.forges.transport import MAX_FILE_BYTES, parsed

# Groups nest to any depth, and old links have no `/-/`.
_PROJECT = r"(?P<repository>[^/?]+/[^?]+?)(?:/-)?"


class _Commit(Record):
    id: str
    parent_ids: list[str] = []


class _MergeRequest(Record):
    iid: int = 0
    state: str
    sha: str
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None


class _Ref(Record):
    name: str


class GitLab(Forge):
    REPOSITORY = r"[^/?]+/[^?]+?(?=/(?:-|archive|uploads|repository|raw|blob|tree|tags|wikis)(?:/|$)|\?|$)"
    LINKS = (
        rf"{_PROJECT}/merge_requests/[0-9]+/diffs\?(?:.*&)?commit_id={SHA}(?:&.*)?",
        rf"{_PROJECT}/commit/{SHA}{TAIL}",
        rf"{_PROJECT}/merge_requests/{NUMBER}{TAIL}",
    )
    COMMIT_PAGE = "/-/commit/"
    PULL_PAGE = "/-/merge_requests/"

    @classmethod
    def clone_url(cls, url: str) -> str:
        return f"{url}.git"

    @property
    def _api(self) -> str:
        return f"https://{self.host}/api/v4/projects/{quote(self.path, safe='')}"

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._transport.download(f"{self.url}/-/raw/{commit}/{quoted_path}", MAX_FILE_BYTES)

    def merge_diff(self, commit: str) -> tuple[str, bytes] | None:
        found = self._transport.read(f"{self._api}/repository/commits/{commit}", _Commit)
        if len(found.parent_ids) < 2:
            return None
        return found.id, self._transport.download(self.page(self.url, "commit", found.id) + ".diff")

    def pull(self, number: str) -> Pull:
        url = f"{self._api}/merge_requests/{number}"
        request = self._transport.read(url, _MergeRequest)
        newest_first: list[_Commit] = []
        for page in range(1, MAX_PULL_COMMITS):
            reply = self._transport.api(f"{url}/commits?per_page=100&page={page}")
            newest_first += parsed(reply, list[_Commit])
            if len(newest_first) > MAX_PULL_COMMITS:
                break
            if not reply.headers.get("X-Next-Page"):
                return Pull(
                    merged=request.state == "merged",
                    head=request.sha,
                    commits=tuple(commit.id for commit in reversed(newest_first)),
                    made=(request.squash_commit_sha, request.merge_commit_sha),
                    has_merges=any(len(commit.parent_ids) > 1 for commit in newest_first),
                )
        raise self._too_long(number)

    def taken(self, commit: str) -> Taken:
        url = f"{self._api}/repository/commits/{commit}"
        if refs := self._transport.read(f"{url}/refs?type=all", list[_Ref]):
            return Taken(answer="yes", detail=f"it is reachable from {refs[0].name}")
        for request in self._transport.read(f"{url}/merge_requests", list[_MergeRequest]):
            # The list also holds merge requests that dropped the commit before they were merged.
            if request.state == "merged" and self.pull(str(request.iid)).includes(commit):
                return Taken(answer="yes", detail=f"it is part of the merged merge request !{request.iid}")
        return Taken(answer="no", detail="it is on no branch or tag, and in no merged merge request")
