"""Counts a package's commits as rpmautospec does for %autorelease."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from dulwich.objects import Commit, ObjectID

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.services.packaging.commits import Commits
from cve_agent.services.packaging.interface import VersionOf

MAX_COMMITS = 500
NOT_ITS_OWN = "the package is not a git repository of its own"
_BRACKETS = re.compile(r"\s*\[(.*)\]\s*")
_BUMP = re.compile(r"\s*bump\s+release\s*(?::\s*)?([0-9]{1,18})")


@dataclass(frozen=True)
class _Step:
    parents: tuple[ObjectID, ...]
    version: object
    """None without a spec, as in a new or retired package. The count then runs on across versions."""
    least: int
    """What the message's `[bump release: N]` asks for."""

    def continues(self, parent: "_Step") -> bool:
        return self.version is None or parent.version in (None, self.version)


def count_commits(
    commits: Commits, head: ObjectID, spec_at: Callable[[ObjectID], ObjectID | None], version_of: VersionOf
) -> int:
    """`spec_at` gives a commit's spec. Raises Unsupported rather than count a part of the history."""

    @cache
    def version(blob: ObjectID) -> object:
        return version_of(commits.blobs(frozenset([blob]))[blob])

    steps: dict[ObjectID, _Step] = {}

    def step(name: ObjectID) -> _Step:
        if name not in steps:
            if len(steps) == MAX_COMMITS:
                raise Unsupported(f"this Version has more than the limit of {MAX_COMMITS} commits")
            try:
                blob, commit = spec_at(name), commits.trees(name)[name]
                assert isinstance(commit, Commit)
                steps[name] = _Step(tuple(commit.parents), blob and version(blob), _least(commit.message))
            except Unsupported as refusal:
                raise Unsupported(f"the spec at {name.decode()[:12]} cannot be read: {refusal}") from None
            except CollectionError as error:
                if error.retryable:
                    raise
                raise Unsupported("the git history is shallow or partial") from None
        return steps[name]

    counts: dict[ObjectID, int] = {}
    pending = [head]
    while pending:
        last = step(pending[-1])
        parents = [name for name in last.parents if last.continues(step(name))]
        if uncounted := next((name for name in parents if name not in counts), None):
            if uncounted in pending:
                raise Unsupported("the git history is damaged")
            pending.append(uncounted)
        else:
            before = max((counts[name] for name in parents), default=0)
            counts[pending.pop()] = max(before + (last.version is not None), last.least)
    return counts[head]


def _least(message: bytes) -> int:
    lines = map(_BRACKETS.fullmatch, message.decode(errors="replace").split("\n"))
    bumps = (_BUMP.match(part) for line in lines if line for part in line[1].split(","))
    return max((int(bump[1]) for bump in bumps if bump), default=0)
