"""Puts a work tree on a new branch, whose one commit holds a change to its files."""

import json
import logging
import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from dulwich.objects import ObjectID

from cve_agent.base.errors import AgentError, describe
from cve_agent.base.files import write_whole
from cve_agent.services.branches import refs
from cve_agent.services.branches.comparison import differing, is_unchanged
from cve_agent.services.branches.conversion import Conversion
from cve_agent.services.branches.index import Index
from cve_agent.services.branches.locks import LockFile, lock_file
from cve_agent.services.branches.repository import File, Refused, Repository, named
from cve_agent.services.packaging.checkout import PackageCheckout

_log = logging.getLogger(__name__)
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisection",
}


class Switch(NamedTuple):
    """Kept in git's folder while it is under way, so that the next run can finish what a kill left."""

    branch: str
    commit: str
    paths: list[str]
    author: str


class _Locks(NamedTuple):
    index_file: LockFile
    head: LockFile
    branch: LockFile


class WorkTree:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._record = repository.own_folder / "cve-agent-switch.json"
        self._index: Index | None = None
        self._clean_on: ObjectID | None = None

    def require_clean(self, package: PackageCheckout, written: Collection[str] = ()) -> None:
        """Raises Refused, naming the files, if a commit would take in or cover work of the user's."""
        repository = self._repository
        for name, work in _UNDER_WAY.items():
            if (repository.own_folder / name).exists():
                raise Refused(f"{repository.top} is in the middle of a {work}; finish or abort it first")
        _, commit = refs.head(repository)
        index = self._current_index()
        staged = [] if self._clean_on == commit else index.staged(commit)
        found = {*staged, *differing(repository, commit, package, written), *self._edited(index, package)}
        if absent := [path for path in found - set(staged) if self._is_left_out(index, path)]:
            raise Refused(f"the sparse checkout lacks {named(absent)}; see `git sparse-checkout add`")
        if found:
            raise Refused(
                f"{repository.top} has uncommitted work in {named(found)}; commit or stash it first"
            )
        self._clean_on = commit

    def switch(self, switch: Switch, write: Callable[[], None]) -> None:
        """`write` gives the work tree the commit's files, wholly or not at all."""
        with self._locked(switch.branch) as locks:
            if not self._starts_here(switch) or not (self._index and self._index.is_current()):
                raise Refused("git changed the checkout just as the commit was made; run it again")
            write_whole(self._record, json.dumps(switch).encode())
            try:
                write()
            except (AgentError, OSError):
                if not self._has_files_of(switch):
                    self._record.unlink()
                raise
            self._finish(switch, locks)

    def resume(self) -> None:
        """Finishes a switch whose files were written, and forgets any other."""
        try:
            switch = Switch(*json.loads(self._record.read_bytes()))
        except FileNotFoundError:
            return
        except (ValueError, TypeError):
            self._record.unlink()
            return
        with self._locked(switch.branch) as locks:
            if self._starts_here(switch) and self._has_files_of(switch):
                self._finish(switch, locks)
                _log.warning("finished an earlier --commit that was cut short, on %s", switch.branch)
            else:
                self._record.unlink()

    @contextmanager
    def _locked(self, branch: str) -> Iterator[_Locks]:
        repository = self._repository
        with ExitStack() as held:
            yield _Locks(
                held.enter_context(lock_file(repository, repository.own_folder / "index")),
                held.enter_context(lock_file(repository, repository.own_folder / "HEAD")),
                held.enter_context(refs.lock_branch(repository, branch)),
            )

    def _finish(self, switch: Switch, locks: _Locks) -> None:
        repository, commit = self._repository, ObjectID(switch.commit.encode())
        try:
            index = self._current_index().having(self._statuses(switch), self._deleted(switch))
            if refs.tip(repository, refs.ref_of(switch.branch)) is None:
                refs.move_branch(repository, locks.branch, None, commit, switch.author)
            locks.index_file.replace(index)
            refs.move_head(repository, locks.head, switch.branch, commit, switch.author)
            self._record.unlink()
        except OSError as error:
            raise AgentError(f"run it again to finish the commit: {describe(error)}") from None

    def _starts_here(self, switch: Switch) -> bool:
        repository, commit = self._repository, ObjectID(switch.commit.encode())
        return (
            commit in repository.store
            and repository.commit(commit).parents == [refs.head(repository)[1]]
            and refs.tip(repository, refs.ref_of(switch.branch)) in (None, commit)
        )

    def _has_files_of(self, switch: Switch) -> bool:
        places = map(self._repository.on_disk, self._deleted(switch))
        return all(self._statuses(switch).values()) and not any(map(os.path.lexists, places))

    def _deleted(self, switch: Switch) -> list[bytes]:
        commit = ObjectID(switch.commit.encode())
        return [path for path in map(os.fsencode, switch.paths) if not self._repository.find(commit, path)]

    def _statuses(self, switch: Switch) -> dict[File, os.stat_result | None]:
        """None for a file that is not the commit's. The status is taken first, so no edit hides behind it."""
        repository, conversion = self._repository, Conversion(self._repository)
        statuses = {}
        for path in map(os.fsencode, switch.paths):
            file, place = repository.find(ObjectID(switch.commit.encode()), path), repository.on_disk(path)
            if file:
                status = place.lstat() if place.is_file() else None
                statuses[file] = status if is_unchanged(repository, conversion, file, place) else None
        return statuses

    def _current_index(self) -> Index:
        """A large one takes a second to read and another to compare, so neither is done twice."""
        if self._index is None or not self._index.is_current():
            self._index, self._clean_on = Index(self._repository), None
        return self._index

    def _edited(self, index: Index, package: PackageCheckout) -> Iterator[bytes]:
        """As `git status` has them, anywhere below the package's directory."""
        repository, conversion = self._repository, Conversion(self._repository)
        has_modes = repository.config.get_boolean(b"core", b"filemode", True)
        folder = repository.path_of(package.repo_path)
        for path in (path for path in index.entries if not folder or path.startswith(folder + b"/")):
            entry, place = index.entries[path], repository.on_disk(path)
            if not (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)) or self._is_left_out(index, path):
                continue
            status = place.lstat() if os.path.lexists(place) else None
            if (
                status is None
                or (has_modes and stat.S_ISREG(entry.mode) and (entry.mode ^ status.st_mode) & stat.S_IXUSR)
                or not (
                    index.vouches_for(path, status)
                    or is_unchanged(repository, conversion, File(path, entry.mode, entry.sha), place)
                )
            ):
                yield path

    def _is_left_out(self, index: Index, path: bytes) -> bool:
        folders = (path[: end + 1] for end, byte in enumerate(path) if byte == ord("/"))
        entry = index.entries.get(path) or next(filter(None, map(index.entries.get, folders)), None)
        return bool(entry and entry.skip_worktree) and not os.path.lexists(self._repository.on_disk(path))
