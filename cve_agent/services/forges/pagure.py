"""Pagure. Its API does not list a pull request's commits, so the net diff stands for them."""

from cve_agent.base.schema import Record
from cve_agent.services.forges.interface import NUMBER, SHA, TAIL, Forge, Pull
from cve_agent.services.forges.transport import MAX_FILE_BYTES


class _Pull(Record):
    status: str
    commit_start: str | None = None
    commit_stop: str


class Pagure(Forge):
    REPOSITORY = r"[^?]+?(?=/(?:archive|blob|c|commits|pull-request|raw|releases|tree)(?:/|$)|\?|$)"
    LINKS = (
        rf"(?P<repository>[^?]+?)/c/{SHA}{TAIL}",
        rf"(?P<repository>[^?]+?)/pull-request/{NUMBER}{TAIL}",
    )
    COMMIT_PAGE = "/c/"
    PULL_PAGE = "/pull-request/"

    @classmethod
    def clone_url(cls, url: str) -> str:
        return f"{url}.git"

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._transport.download(f"{self.url}/raw/{commit}/f/{quoted_path}", MAX_FILE_BYTES)

    def pull(self, number: str) -> Pull:
        pull = self._transport.read(f"https://{self.host}/api/0/{self.path}/pull-request/{number}", _Pull)
        return Pull(merged=pull.status == "Merged", head=pull.commit_stop, start=pull.commit_start)
