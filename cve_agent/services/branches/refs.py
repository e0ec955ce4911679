"""Branches, HEAD and their reflogs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dulwich.file import adjust_shared_perm
from dulwich.objects import ZERO_SHA, ObjectID
from dulwich.reflog import format_reflog_line
from dulwich.refs import HEADREF, LOCAL_BRANCH_PREFIX, DiskRefsContainer, Ref, check_ref_format

from cve_agent.services.branches.commit import identity, now
from cve_agent.services.branches.locks import LockFile, lock_file, make_folder
from cve_agent.services.branches.repository import Refused, Repository, named

# A branch that is being rebased or bisected is named in one of the others, while HEAD is detached.
_NAMING_A_BRANCH = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")

COMMIT_PREFIX = "cve-agent/"
"""Of the branches that `backport --commit` makes."""


def ref_of(branch: str) -> Ref:
    ref = Ref(LOCAL_BRANCH_PREFIX + os.fsencode(branch))
    if not check_ref_format(ref):
        raise Refused(f"git allows no branch named {branch[:200]!r}")
    return ref


def tip(repository: Repository, ref: Ref) -> ObjectID | None:
    return _refs(repository).follow(ref)[1]


def head(repository: Repository) -> tuple[str | None, ObjectID]:
    """The branch, unless HEAD is detached, and the commit."""
    refs, commit = _refs(repository).follow(HEADREF)
    if commit is None:
        raise Refused(f"the git repository at {repository.top} has no commit yet; commit the package first")
    return (os.fsdecode(refs[-1].removeprefix(LOCAL_BRANCH_PREFIX)) if len(refs) > 1 else None), commit


def require_unused(repository: Repository, branch: str) -> None:
    """Moving a branch under a work tree would leave that with changes which nobody made."""
    folders = list((repository.shared_folder / "worktrees").glob("*"))
    if not repository.repo.get_config().get_boolean(b"core", b"bare", False):
        folders.append(repository.shared_folder)
    for path in (folder / name for folder in folders for name in _NAMING_A_BRANCH):
        text = path.read_bytes().strip().removeprefix(b"ref: ") if path.is_file() else None
        if text in (ref_of(branch), os.fsencode(branch)):
            raise Refused(
                f"the branch {branch} is checked out (see `git worktree list`); switch away from it"
            )


@contextmanager
def lock_branch(repository: Repository, branch: str) -> Iterator[LockFile]:
    ref = ref_of(branch)
    others = _refs(repository).allkeys()
    if clash := [each for each in others if each.startswith(ref + b"/") or ref.startswith(each + b"/")]:
        raise Refused(f"git cannot have a branch {branch} beside {named(clash)}")
    with lock_file(repository, repository.shared_folder / os.fsdecode(ref)) as file:
        yield file


def move_branch(
    repository: Repository, file: LockFile, old: ObjectID | None, new: ObjectID, author: str
) -> None:
    subject = repository.commit(new).message.split(b"\n")[0]
    _log(repository, repository.shared_folder, file.path, old, new, author, b"commit (cve-agent): " + subject)
    file.replace(new + b"\n")


def move_head(repository: Repository, file: LockFile, branch: str, new: ObjectID, author: str) -> None:
    """`git switch -` reads these words of the reflog."""
    left, old = head(repository)
    words = os.fsencode(f"checkout: moving from {left or old.decode()} to {branch}")
    _log(repository, repository.own_folder, file.path, old, new, author, words)
    file.replace(b"ref: " + ref_of(branch) + b"\n")


def _log(
    repository: Repository,
    folder: Path,
    ref: Path,
    old: ObjectID | None,
    new: ObjectID,
    author: str,
    words: bytes,
) -> None:
    path = folder / "logs" / ref.relative_to(folder)
    make_folder(repository, path.parent)
    is_new = not path.exists()
    with path.open("ab") as log:
        log.write(format_reflog_line(old or ZERO_SHA, new, identity(author), *now(), words) + b"\n")
    if is_new:
        adjust_shared_perm(path, repository.store.shared_perm)


def _refs(repository: Repository) -> DiskRefsContainer:
    """Anew each time, because dulwich remembers packed refs."""
    return DiskRefsContainer(repository.shared_folder, repository.own_folder)
