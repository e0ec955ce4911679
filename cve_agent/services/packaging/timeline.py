"""Finds the commit at which a branch stood at a past moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, takewhile
from typing import Self

from dulwich.object_store import BaseObjectStore
from dulwich.objects import Commit, ObjectID


@dataclass(frozen=True)
class Timeline:
    """Only first parents count: a merge request's commits are older than the merge that published them."""

    commits: Sequence[tuple[int, ObjectID]]
    """With their times, from the first to the head."""

    @classmethod
    def of(cls, store: BaseObjectStore, head: ObjectID) -> Self:
        commits = []
        sha: ObjectID | None = head
        # A shallow clone ends at a parent that it lacks.
        while sha and sha in store:
            commit = store[sha]
            assert isinstance(commit, Commit)
            commits.append((commit.commit_time, sha))
            sha = next(iter(commit.parents), None)
        return cls(commits[::-1])

    def until(self, head: ObjectID) -> "Timeline | None":
        """None if the branch never stood at that commit."""
        ends = (end for end in range(len(self.commits), 0, -1) if self.commits[end - 1][1] == head)
        return Timeline(self.commits[:end]) if (end := next(ends, None)) else None

    def surely_before(self, moment: datetime) -> ObjectID | None:
        """The last commit that is earlier, as is every one below it. One on top of a later one came later."""
        early = list(takewhile(lambda commit: _is_early(commit[0], moment), self.commits))
        return early[-1][1] if early else None

    def last_before(self, moment: datetime, state: Callable[[ObjectID], object]) -> ObjectID | None:
        """The last earlier commit whose `state`, the part that matters, owes nothing to a later one.

        Dates need not rise along a branch: a fast-forward can put an old commit on top of a new one.
        """
        runs = [
            (is_early, list(run)[-1][1])
            for is_early, run in groupby(self.commits, lambda commit: _is_early(commit[0], moment))
        ]
        if runs and not runs[-1][0]:
            runs.pop()
        found = None
        for is_early, last in runs:
            if is_early:
                found = last
            elif state(last) != (found and state(found)):
                break
        return found


def _is_early(seconds: int, moment: datetime) -> bool:
    """Git cuts times to the second, so a commit from the moment's own second may have come after it."""
    return seconds + 1 <= moment.timestamp()
