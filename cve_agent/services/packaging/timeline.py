"""Finds the commit at which a branch stood at a past moment."""

from collections.abc import Callable
from datetime import datetime
from itertools import groupby

from dulwich.object_store import BaseObjectStore
from dulwich.objects import Commit, ObjectID


class Timeline:
    """Only first parents count: a merge request's commits are older than the merge that published them."""

    def __init__(self, store: BaseObjectStore, head: ObjectID) -> None:
        self.head = head
        self._commits: list[tuple[int, ObjectID]] = []
        sha: ObjectID | None = head
        # A shallow clone ends at a parent that it lacks.
        while sha and sha in store:
            commit = store[sha]
            assert isinstance(commit, Commit)
            self._commits.append((commit.commit_time, sha))
            sha = next(iter(commit.parents), None)
        self._commits.reverse()

    def last_before(self, moment: datetime, state: Callable[[ObjectID], object]) -> ObjectID | None:
        """The last earlier commit whose `state`, the part that matters, owes nothing to a later one.

        Dates need not rise along a branch: a fast-forward can put an old commit on top of a new one.
        """
        limit = moment.timestamp()
        # Git cuts times to the second, so a commit from the moment's own second may have come after it.
        runs = [
            (is_early, list(run)[-1][1])
            for is_early, run in groupby(self._commits, lambda commit: commit[0] + 1 <= limit)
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
