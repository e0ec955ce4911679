"""What each kind of forge provides for one of its repositories."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.schema import Record
from cve_agent.services.forges.transport import Transport

SHA = r"(?P<commit>[0-9a-fA-F]{7,64})"
NUMBER = r"(?P<pull>[0-9]{1,9})"
# What may follow a commit id or a number in a link to its page.
TAIL = r"(?:\.patch|\.diff)?(?:[/?].*)?"
# GitHub's list ends here without saying so, and nothing longer is a fix to backport.
MAX_PULL_COMMITS = 250


class Target(NamedTuple):
    repository: str
    """The part of the repository's URL after the host."""
    kind: Literal["commit", "pull"]
    ref: str


@dataclass(frozen=True)
class Pull:
    merged: bool
    head: str
    commits: tuple[str, ...] = ()
    """Oldest first; empty where the forge does not list them."""
    made: tuple[str | None, ...] = ()
    """The merge, squash or last rebased commit, if any. Before a merge, GitHub reports a trial."""
    has_merges: bool = False
    start: str | None = None
    """The oldest commit, where the forge gives only that."""

    @property
    def landed_as(self) -> tuple[str, ...]:
        """What is on the target branch. A fast-forward makes no commit, so there it is the head."""
        return (tuple(filter(None, self.made)) or (self.head,)) if self.merged else ()

    @property
    def oldest(self) -> str:
        return self.start or next(iter(self.commits), self.head)

    def includes(self, commit: str) -> bool:
        return any(known.startswith(commit) for known in (*self.commits, *self.landed_as))


class Taken(Record):
    """Whether upstream took a commit. Forges also serve commits that strangers merely proposed."""

    answer: Literal["yes", "no", "unknown"]
    detail: str
    retryable: bool = False
    """The answer is unknown because of an outage."""

    @classmethod
    def unanswered(cls, error: CollectionError | Unsupported) -> "Taken":
        retryable = isinstance(error, CollectionError) and error.retryable
        return cls(answer="unknown", detail=str(error), retryable=retryable)


class Forge(ABC):
    LINKS: ClassVar[tuple[str, ...]]
    """Patterns for a link's path and query, with the groups `repository` and `commit` or `pull`."""
    REPOSITORY: ClassVar[str]
    """Matches the repository at the start of any of its pages or downloads."""
    COMMIT_PAGE: ClassVar[str]
    PULL_PAGE: ClassVar[str] = ""

    def __init__(self, url: str, transport: Transport) -> None:
        self.url = url
        self.host, _, self.path = url.removeprefix("https://").partition("/")
        self._transport = transport

    @classmethod
    def target(cls, location: str) -> Target | None:
        for pattern in cls.LINKS:
            if match := re.fullmatch(pattern, location):
                kind: Literal["commit", "pull"] = "commit" if "commit" in match.groupdict() else "pull"
                return Target(match["repository"], kind, match[kind].lower())
        return None

    @classmethod
    def repository(cls, location: str) -> str | None:
        match = re.match(cls.REPOSITORY, location)
        return match[0] if match else None

    @classmethod
    def page(cls, url: str, kind: str, ref: str) -> str:
        return url + (cls.COMMIT_PAGE if kind == "commit" else cls.PULL_PAGE) + ref

    @classmethod
    def clone_url(cls, url: str) -> str:
        return url

    def patch(self, commit: str) -> bytes:
        """The commit as the forge sends it, unchecked."""
        return self._transport.download(self.page(self.url, "commit", commit) + ".patch")

    @abstractmethod
    def file(self, commit: str, quoted_path: str) -> bytes: ...

    def merge_diff(self, commit: str) -> tuple[str, bytes] | None:
        """A merge's full id and its change to its first parent; None if it is no merge, or unknown."""
        return None

    def pull(self, number: str) -> Pull:
        raise Unsupported(f"{self.host} has no pull requests")

    def pull_diff(self, number: str) -> bytes:
        return self._transport.download(self.page(self.url, "pull", number) + ".diff")

    def taken(self, commit: str) -> Taken:
        return Taken(answer="unknown", detail=f"{self.host} does not say which branches hold a commit")

    def _too_long(self, number: str) -> Unsupported:
        page = self.page(self.url, "pull", number)
        return Unsupported(
            f"{page} has more than {MAX_PULL_COMMITS} commits; name the ones that fix the flaw"
        )
