"""The files that a remedy changes, as file actions and as a diff for reviewers."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from cve_agent.package.patches.diff import split_lines
from cve_agent.result import Action, FileAction

_MAX_DIFF_CHARACTERS = 200_000


class FileEdit(NamedTuple):
    """None on the side where the file does not exist."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def action(self) -> FileAction:
        kind: Action = "create" if self.old is None else "delete" if self.new is None else "update"
        return FileAction.of(kind, self.path, self.new)


def diff_of(edits: Iterable[FileEdit]) -> str:
    return "".join(f"{line}\n" for edit in edits for line in _diff(*edit))[:_MAX_DIFF_CHARACTERS]


def _diff(path: str, old: bytes | None, new: bytes | None) -> Iterable[str]:
    """A deleted file's lines would bury the rest, and a binary one has none."""
    names = ("/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}")
    if new is None or b"\0" in new:
        return (f"--- {names[0]}", f"+++ {names[1]}")
    before, after = (
        [line.decode(errors="replace").removesuffix("\n") for line in split_lines(data)]
        for data in (old or b"", new)
    )
    return difflib.unified_diff(before, after, *names, lineterm="")
