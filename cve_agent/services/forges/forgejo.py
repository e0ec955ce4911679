"""Forgejo, Gitea and Codeberg."""

from cve_agent.base.schema import Record
from cve_agent.services.forges.interface import MAX_PULL_COMMITS, NUMBER, SHA, TAIL, Forge, Pull
from cve_agent.services.forges.transport import MAX_FILE_BYTES


class _Id(Record):
    sha: str


class _Commit(_Id):
    parents: list[_Id] = []


class _Pull(Record):
    merged: bool
    merge_commit_sha: str | None = None
    head: _Id


class Forgejo(Forge):
    REPOSITORY = r"[^/?]+/[^/?]+"
    LINKS = (
        rf"(?P<repository>{REPOSITORY})/(?:commit|pulls/[0-9]+/commits)/{SHA}{TAIL}",
        rf"(?P<repository>{REPOSITORY})/pulls/{NUMBER}{TAIL}",
    )
    COMMIT_PAGE = "/commit/"
    PULL_PAGE = "/pulls/"

    @classmethod
    def clone_url(cls, url: str) -> str:
        return f"{url}.git"

    @property
    def _api(self) -> str:
        return f"https://{self.host}/api/v1/repos/{self.path}"

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._transport.download(f"{self.url}/raw/commit/{commit}/{quoted_path}", MAX_FILE_BYTES)

    def merge_diff(self, commit: str) -> tuple[str, bytes] | None:
        found = self._transport.read(f"{self._api}/git/commits/{commit}", _Commit)
        if len(found.parents) < 2:
            return None
        return found.sha, self._transport.download(self.page(self.url, "commit", found.sha) + ".diff")

    def pull(self, number: str) -> Pull:
        url = f"{self._api}/pulls/{number}"
        pull = self._transport.read(url, _Pull)
        parents: dict[str, list[_Id]] = {}
        # The server chooses the page size, so only a page with nothing new marks the end.
        for page in range(1, MAX_PULL_COMMITS + 2):
            listed = self._transport.read(f"{url}/commits?limit=50&files=false&page={page}", list[_Commit])
            if all(commit.sha in parents for commit in listed):
                break
            parents |= {commit.sha: commit.parents for commit in listed}
            if len(parents) > MAX_PULL_COMMITS:
                raise self._too_long(number)
        # The order of the list is not documented; the parents give it.
        newest_first, tip = [], pull.head.sha
        while len(above := parents.pop(tip, [])) == 1:
            newest_first.append(tip)
            tip = above[0].sha
        return Pull(
            merged=pull.merged,
            head=pull.head.sha,
            commits=(*parents, *reversed(newest_first)),
            made=(pull.merge_commit_sha,),
            has_merges=bool(above or parents),
        )
