"""Branches of a repository on this machine as the sink of work items."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dulwich.objects import ObjectID
from dulwich.refs import Ref

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import TICKET_KEY
from cve_agent.services.branches import refs
from cve_agent.services.branches.commit import edits_for, make_commit
from cve_agent.services.branches.comparison import differing
from cve_agent.services.branches.locks import Busy
from cve_agent.services.branches.notes import keep_notes, note
from cve_agent.services.branches.repository import Refused, Repository, named, open_repository
from cve_agent.services.packaging.interface import PackagingRepository
from cve_agent.services.workqueue.item import WorkItem

_log = logging.getLogger(__name__)
# Notes on a branch: its item's idempotency key, tickets and stream, and the commits that may be replaced.
_KEY, _TICKETS, _STREAM, _COMMITS = "cveAgentKey", "cveAgentTickets", "cveAgentStream", "cveAgentCommits"
_WITHDRAWN = "Do not push this branch: it holds the fix for a ticket that is embargoed or hidden."


class BranchSink:
    """Each item is one commit on its branch. The work tree, the index and HEAD stay as they are."""

    is_local = True

    def __init__(
        self, *, root_of: Callable[[str], Path], packaging: PackagingRepository, base: str | None, author: str
    ) -> None:
        """`root_of` gives a package's checkout: the folder where its file actions' paths start.

        `packaging` is what changes are prepared from. `base` is the branch that theirs start from: the
        local one, or else origin's; None for whatever is checked out. `author` is `Name <mail>`.
        """
        self._root_of = root_of
        self._packaging = packaging
        self._base = base
        self._author = author

    def submit(self, item: WorkItem) -> bool:
        branch = item.source_branch
        with self._open(item) as repository:
            if _holds(repository, item):
                return False
            self._commit(repository, self._checked_base(repository, item), item)
        _log.info(
            "committed to the branch %s of %s; `git config branch.%s.description` prints the merge request's"
            " title and description",
            *(branch, repository.top, branch),
        )
        return True

    def holds(self, item: WorkItem) -> bool:
        with self._open(item) as repository:
            return _holds(repository, item)

    @contextmanager
    def _open(self, item: WorkItem) -> Iterator[Repository]:
        try:
            with open_repository(self._root_of(item.package)) as repository, repository.turn():
                yield repository
        except Refused as refusal:
            raise CollectionError(str(refusal), retryable=isinstance(refusal, Busy)) from None

    def _checked_base(self, repository: Repository, item: WorkItem) -> ObjectID:
        """File actions are whole files, so on any other base they would bring in or undo other work."""
        base = self._base_commit(repository)
        with self._packaging.checkout(item.package, item.package_state) as package:
            if paths := differing(repository, base, package, [each.file_path for each in item.file_actions]):
                raise Refused(
                    f"the change was prepared from files that differ from {self._base or 'HEAD'} of"
                    f" {repository.top}: {named(paths)}; commit or stash them, or update that branch"
                )
        return base

    def _base_commit(self, repository: Repository) -> ObjectID:
        if self._base is None:
            return refs.head(repository)[1]
        local = refs.ref_of(self._base)
        remote = Ref(local.replace(b"/heads/", b"/remotes/origin/", 1))
        if commit := refs.tip(repository, local) or refs.tip(repository, remote):
            return commit
        raise Refused(f"{repository.top} has no branch {self._base}")

    def _commit(self, repository: Repository, base: ObjectID, item: WorkItem) -> None:
        branch = item.source_branch
        edits = edits_for(repository, base, item.file_actions)
        with refs.lock_branch(repository, branch) as file:
            old = refs.tip(repository, refs.ref_of(branch))
            if old and old.decode() not in (note(repository, branch, _COMMITS) or "").split():
                raise Refused(
                    f"the branch {branch} of {repository.top} has a commit that the agent did not make;"
                    " rename or delete the branch to get the new change"
                )
            stream = note(repository, branch, _STREAM)
            if old and stream and item.stream and stream != item.stream:
                raise Refused(
                    f"the branch {branch} of {repository.top} holds the change for {stream}, not"
                    f" {item.stream}; rename or delete it, or list both in the `streams` setting"
                )
            refs.require_unused(repository, branch)
            new = make_commit(repository, base, edits, item.commit_message, self._author)
            # Both are noted first, so that the branch is the agent's wherever a kill falls.
            keep_notes(repository, branch, {_COMMITS: b" ".join(filter(None, (old, new))).decode()})
            refs.move_branch(repository, file, old, new, self._author)
        notes = {
            "description": f"{item.mr_title}\n\n{item.mr_description}",
            _KEY: item.idempotency_key,
            _TICKETS: " ".join(item.tickets),
            _STREAM: item.stream or "",
            _COMMITS: new.decode(),
        }
        keep_notes(repository, branch, notes)


def withdraw_ticket(root: Path, key: str) -> None:
    """Takes the ticket out of the descriptions that the agent wrote. Commits stay. Raises Refused."""
    with open_repository(root) as repository, repository.turn():
        names = {os.fsdecode(each[-1]) for each in repository.config.sections() if each[0] == b"branch"}
        for branch in sorted(names):
            if (tickets := note(repository, branch, _TICKETS)) is None:
                continue
            lines = (note(repository, branch, "description") or "").splitlines(keepends=True)
            notes = {
                name: note(repository, branch, name) or "" for name in (_KEY, _TICKETS, _STREAM, _COMMITS)
            }
            if key in tickets.split():
                _log.warning("do not push the branch %s of %s: it holds the fix for %s", branch, root, key)
                # Without its key, the item is written again once the embargo is lifted.
                keep_notes(repository, branch, notes | {"description": _WITHDRAWN, _KEY: ""})
            elif (kept := [line for line in lines if key not in TICKET_KEY.findall(line)]) != lines:
                keep_notes(repository, branch, notes | {"description": "".join(kept)})


def _holds(repository: Repository, item: WorkItem) -> bool:
    """Also when a person has gone on from the item's commit, as on a merge request."""
    is_noted = note(repository, item.source_branch, _KEY) == item.idempotency_key
    return is_noted and refs.tip(repository, refs.ref_of(item.source_branch)) is not None
