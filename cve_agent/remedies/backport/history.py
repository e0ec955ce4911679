"""What upstream's history holds on a fix: its files, and the earlier commits that changed them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cve_agent.package.source.tree import MAX_FILE_BYTES
from cve_agent.services.forges.fix import GitRepository

_MAX_REVISIONS = 400
_PROBES = 7
_RAW = re.compile(rb":\d+ \d+ (\w+) (\w+) (\w+)\0([^\0]+)\0")
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-abbrev")


class Revision(NamedTuple):
    """One commit's change to one file."""

    commit: str
    path: str
    old_blob: str | None
    new_blob: str | None
    time: int = 0
    subject: str = ""
    age: int = 0
    """How many later commits changed the file."""


class History:
    """Every answer is empty where the repository lacks what is asked for."""

    def __init__(self, repository: GitRepository) -> None:
        self._repository = repository
        self._blobs: dict[str, bytes | None] = {}
        self._revisions: dict[tuple[str, str], list[Revision]] = {}

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """Blobs, each named by its id or as `COMMIT:PATH`."""
        if wanted := [name for name in dict.fromkeys(names) if name not in self._blobs]:
            self._cat(wanted)
            if lacking := [name for name in wanted if self._blobs[name] is None]:
                self._repository.fetch_blobs(lacking)
                self._cat(lacking)
        return [self._blobs[name] for name in names]

    def _cat(self, names: list[str]) -> None:
        asked = "".join(f"{name}\n" for name in names).encode(errors="surrogateescape")
        output, position = self._repository.query("cat-file", "--batch", stdin=asked) or b"", 0
        for name in names:
            end = output.find(b"\n", position) + 1 or len(output)
            found = re.fullmatch(rb"\w+ (\w+) (\d+)\n", output[position:end])
            size = int(found[2]) if found else -1
            is_file = found and found[1] == b"blob" and size <= MAX_FILE_BYTES
            self._blobs[name] = output[end : end + size] if is_file else None
            position = end + size + 1

    def revisions(self, commit: str, path: str) -> list[Revision]:
        """Those of the file before that commit, newest first, back to where it got that name."""
        if (commit, path) not in self._revisions:
            options = (
                "--no-merges",
                "--no-renames",
                "--no-show-signature",
                f"-{_MAX_REVISIONS}",
                "--format=%H %ct %s",
            )
            output = self._repository.query("log", "-z", "--raw", *_PLAIN, *options, f"{commit}^", "--", path)
            found = re.findall(rb"(\w{40,64}) (\d+) ([^\0]*)\0\n" + _RAW.pattern, output or b"")
            self._revisions[commit, path] = [
                _revision(sha, *raw)._replace(
                    time=int(time), subject=subject[:100].decode(errors="replace"), age=age
                )
                for age, (sha, time, subject, *raw) in enumerate(found)
            ]
        return self._revisions[commit, path]

    def origin(self, commit: str, path: str, holds: Callable[[bytes], bool]) -> Revision | None:
        """The earlier commit since which something holds of the file, as it does just before this one."""
        revisions = self.revisions(commit, path)
        low, high = 0, len(revisions)
        # Several versions are asked for at once, since each question starts a program or a download.
        while low < high:
            probes = range(low, high, max((high - low) // _PROBES, 1))
            self.read([blob for index in probes if (blob := revisions[index].old_blob)])
            for index in probes:
                blob = revisions[index].old_blob
                if blob and (data := self.read([blob])[0]) is None:
                    return None
                if not (blob and holds(data or b"")):
                    high = index
                    break
                low = index + 1
        return revisions[low] if low < len(revisions) else None

    def earlier_path(self, commit: str, path: str) -> tuple[str, str] | None:
        """The commit that gave the file its name, and the name that it had before."""
        first = self.revisions(commit, path)[-1:]
        if not first or first[0].old_blob:
            return None
        moved = [
            change for change in self.changes(first[0].commit) if not (change.old_blob and change.new_blob)
        ]
        self.read(
            [blob for change in moved[:_MAX_REVISIONS] for blob in (change.old_blob, change.new_blob) if blob]
        )
        output = self._repository.query(
            "diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", first[0].commit
        )
        renames = re.findall(r"R\d+\0([^\0]+)\0([^\0]+)\0", (output or b"").decode(errors="surrogateescape"))
        return next(((first[0].commit, old) for old, new in renames if new == path), None)

    def changes(self, commit: str) -> list[Revision]:
        output = self._repository.query("diff-tree", "-r", "-z", "--no-commit-id", "--no-renames", commit)
        return [_revision(commit.encode(), *each) for each in _RAW.findall(output or b"")]

    def mail(self, commit: str) -> bytes | None:
        """As `git format-patch` writes it."""
        self.read(
            [blob for change in self.changes(commit) for blob in (change.old_blob, change.new_blob) if blob]
        )
        return self._repository.query("diff-tree", "-p", "--no-renames", "--pretty=email", *_PLAIN, commit)


def _revision(commit: bytes, old: bytes, new: bytes, _: bytes, path: bytes) -> Revision:
    old_blob, new_blob = (blob.decode() if blob.strip(b"0") else None for blob in (old, new))
    return Revision(commit.decode(), path.decode(errors="surrogateescape"), old_blob, new_blob)
