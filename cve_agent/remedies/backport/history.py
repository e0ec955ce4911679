"""What upstream's history holds on a fix: its files, and the earlier commits that changed them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cve_agent.package.source.tree import MAX_FILE_BYTES
from cve_agent.services.forges.fix import GitRepository

_MAX_REVISIONS = 400
_RAW = re.compile(rb":\d+ \d+ (\w+) (\w+) (\w+)\0([^\0]+)\0")
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-abbrev")


class Revision(NamedTuple):
    """One commit's change to one file."""

    commit: str
    path: str
    old_blob: str | None
    new_blob: str | None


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
                "--format=%H",
            )
            output = self._repository.query("log", "-z", "--raw", *_PLAIN, *options, f"{commit}^", "--", path)
            found = re.findall(rb"(\w{40,64})\0\n" + _RAW.pattern, output or b"")
            self._revisions[commit, path] = [_revision(*each) for each in found]
        return self._revisions[commit, path]

    def changes(self, commit: str) -> list[Revision]:
        output = self._repository.query("diff-tree", "-r", "-z", "--no-commit-id", "--no-renames", commit)
        return [_revision(commit.encode(), *each) for each in _RAW.findall(output or b"")]

    def mail(self, commit: str) -> bytes | None:
        """As `git format-patch` writes it."""
        self.read([blob for change in self.changes(commit) for blob in change[2:] if blob])
        return self._repository.query("diff-tree", "-p", "--no-renames", "--pretty=email", *_PLAIN, commit)


def _revision(commit: bytes, old: bytes, new: bytes, _: bytes, path: bytes) -> Revision:
    old_blob, new_blob = (blob.decode() if blob.strip(b"0") else None for blob in (old, new))
    return Revision(commit.decode(), path.decode(errors="surrogateescape"), old_blob, new_blob)
