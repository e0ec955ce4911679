"""The source with a fix applied, knowing which lines the fix added."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cve_agent.package.patches.diff import split_lines
from cve_agent.package.syntax.text import Text, has_word, word_pattern
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.series import CommitFit
from cve_agent.remedies.backport.upstream import UpstreamCommit

_MAX_SELECTIONS = 16
_MAX_SEARCHED_BYTES = 4 << 20


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    missing: dict[bytes, str] = field(default_factory=dict)
    """Each name that the release lacks, with the path that would use it."""
    includes: dict[str, list[bytes]] = field(default_factory=dict)
    """By path, the standard headers to add, such as `<stdint.h>`. These are no problems."""

    def lacks(self, path: str, name: bytes, why: str) -> None:
        self.problems.append(f"{path} would use `{name.decode(errors='replace')}`, {why}")
        self.missing.setdefault(name, path)


class UpstreamFile(NamedTuple):
    commit: UpstreamCommit
    path: str
    data: bytes


class Patched:
    def __init__(self, commits: Sequence[CommitFit]) -> None:
        self.commits = commits
        self.before: Overlay = commits[0].before
        self.overlay: Overlay = commits[-1].after
        origins = _origins(commits)
        self.added = {
            path: {row for row, old in enumerate(rows) if old is None} for path, rows in origins.items()
        }
        """By path, the numbers of the lines that the fix added, counted from 0."""
        self.removed = {
            path: set(range(len(self.before.text(path).lines))).difference(rows)
            for path, rows in origins.items()
        }
        """Likewise those that it removed, as they were numbered before."""
        self._selected: dict[object, list[str]] = {}
        self._rows: dict[tuple[str, bytes], list[int]] = {}

    def upstream_file(self, path: str) -> UpstreamFile | None:
        """As the last commit that changes it left it."""
        for fit in reversed(self.commits):
            for file in fit.files:
                if file.diff.new_path and any(change.path == path for change in file.changes):
                    data = fit.commit.file_after(file.diff)
                    return UpstreamFile(fit.commit, file.diff.new_path, data) if data else None
        return None

    def rows(self, path: str, name: bytes) -> list[int]:
        """The lines on which the word stands outside comments."""
        if (path, name) not in self._rows:
            found = has_word(self.overlay.read(path) or b"", name)
            self._rows[path, name] = self.overlay.text(path).rows_with(name) if found else []
        return self._rows[path, name]

    def old_rows(self, path: str, name: bytes) -> list[int]:
        return [row for row in self.rows(path, name) if row not in self.added.get(path, ())]

    def files_with(
        self, name: bytes, select: Callable[[str], object], form: re.Pattern[bytes] | None = None
    ) -> Iterator[str]:
        """The selected files that have the word outside comments, on a line that the fix did not add."""
        for path in self._select(select):
            if path in self.added:
                if self.old_rows(path, name) and (not form or form.search(self.before.read(path) or b"")):
                    yield path
            elif self._may_hold(path, name):
                data = self.overlay.read(path) or b""
                if (form or word_pattern(name)).search(data) and Text.of(path, data).rows_with(name):
                    yield path

    def _select(self, select: Callable[[str], object]) -> list[str]:
        if select not in self._selected:
            if len(self._selected) >= _MAX_SELECTIONS:
                self._selected.clear()
            self._selected[select] = list(filter(select, self._paths))
        return self._selected[select]

    @cached_property
    def _paths(self) -> list[str]:
        """Those near the fix first, since a search ends at its first proof."""
        near = {posixpath.dirname(path) for path in self.added}
        # What another major version defines is of no use to this one.
        others = self.overlay.target.others if self.overlay.target else ()
        paths = (path for path in self.overlay.paths() if path not in others)
        return sorted(paths, key=lambda path: path.rpartition("/")[0] not in near)

    def _may_hold(self, path: str, name: bytes) -> bool:
        if path in self.overlay.changed:
            return True
        file = self.overlay.base.files[path]
        return file.size <= _MAX_SEARCHED_BYTES and file.may_hold(name)

    def anywhere(self, name: bytes, select: Callable[[str], object]) -> bool:
        return next(self.files_with(name, select), None) is not None


def _origins(commits: Sequence[CommitFit]) -> dict[str, list[int | None]]:
    """For each line of each changed file, its number before the fix."""
    origins: dict[str, list[int | None]] = {}
    for change in (change for commit in commits for change in commit.changes):
        rows = origins.setdefault(change.path, list(range(len(split_lines(change.before or b"")))))
        for edit in reversed(change.edits):
            rows[edit.start : edit.end] = [None] * len(edit.lines)
    return origins
