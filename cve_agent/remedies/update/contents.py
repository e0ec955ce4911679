"""The files of a release's archive, by their paths below its top directory."""

from collections.abc import Iterable

from cve_agent.package.source.archive import Member
from cve_agent.package.source.tree import MAX_FILE_BYTES


class Contents:
    def __init__(self, members: Iterable[Member]) -> None:
        files = {each.path.removeprefix("./"): each for each in members if each.kind == "file"}
        tops = {path.partition("/")[0] + "/" for path in files}
        top = tops.pop() if len(tops) == 1 else ""
        self.top = top.rstrip("/")
        self.files = {
            path.removeprefix(top): each for path, each in files.items() if each.size <= MAX_FILE_BYTES
        }

    def read(self, path: str) -> bytes:
        """Empty if there is no such file."""
        return self.files[path].read() if path in self.files else b""

    def is_same_as(self, other: "Contents") -> bool:
        sizes = [{path: member.size for path, member in each.files.items()} for each in (self, other)]
        return sizes[0] == sizes[1] and all(self.read(path) == other.read(path) for path in self.files)
