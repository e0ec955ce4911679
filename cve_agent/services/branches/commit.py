"""One commit from file actions."""

import re
import stat
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dulwich.object_store import MemoryObjectStore, OverlayObjectStore, commit_tree_changes
from dulwich.objects import Blob, Commit, ObjectID

from cve_agent.result import FileAction
from cve_agent.services.branches.conversion import Conversion
from cve_agent.services.branches.repository import File, Refused, Repository, named

_IDENTITY = re.compile(r"[^<>\x00-\x20][^<>\x00-\x1f]* <[^<>\x00-\x1f]*>")


class Edit(NamedTuple):
    path: bytes
    file: File | None = None
    """None: it is deleted."""
    data: bytes = b""
    """As git stores it."""


def identity(author: str) -> bytes:
    if not _IDENTITY.fullmatch(author):
        raise Refused(f"{author[:200]!r} cannot be a commit's author; write it like Name <mail>")
    return author.encode(errors="surrogateescape")


def now() -> tuple[int, int]:
    """The time and the local zone, in seconds."""
    moment = datetime.now().astimezone()
    offset = moment.utcoffset()
    return int(moment.timestamp()), int(offset.total_seconds()) if offset else 0


def edits_for(repository: Repository, base: ObjectID, actions: Sequence[FileAction]) -> list[Edit]:
    """One for each action. A file keeps its mode, and a link stays while the file behind it changes."""
    conversion = Conversion(repository)
    edits = []
    for action in actions:
        path, old = repository.path_of(action.file_path), None
        if action.action == "delete":
            edits.append(Edit(path))
            continue
        if action.action == "create":
            if repository.find(base, path):
                raise Refused(f"{named([path])} would be added, but git has it already")
        elif (old := repository.follow(base, path)) is None:
            raise Refused(f"{named([path])} is not committed, or is a link to a file that is not")
        path, mode = (old.path, old.mode) if old else (path, stat.S_IFREG | 0o644)
        data = conversion.stored(path, action.data, old)
        edits.append(Edit(path, File(path, mode, Blob.from_string(data).id), data))
    return edits


def tree_with(
    repository: Repository, base: ObjectID, edits: Sequence[Edit], made: MemoryObjectStore
) -> ObjectID:
    """The new trees go to `made`. Only the folders above the files are read."""
    store = OverlayObjectStore([made, repository.store], made)
    changes = [
        edit.file or (edit.path, None, None)
        for edit in edits
        if edit.file or repository.find(base, edit.path)
    ]
    return commit_tree_changes(store, ObjectID(repository.commit(base).tree), changes)


def make_commit(
    repository: Repository, base: ObjectID, edits: Sequence[Edit], message: str, author: str
) -> ObjectID:
    """Stores it. No branch has it yet."""
    made = MemoryObjectStore()
    commit = Commit()
    commit.tree = tree_with(repository, base, edits, made)
    commit.parents = [base]
    commit.author = commit.committer = identity(author)
    commit.author_time, commit.author_timezone = commit.commit_time, commit.commit_timezone = now()
    commit.message = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
    repository.store.fsync_object_files = True
    blobs = (Blob.from_string(edit.data) for edit in edits if edit.file)
    for each in (*blobs, *(made[name] for name in made), commit):
        # git takes no lock on an object, so this one is what a killed run left.
        name = each.id.decode()
        (repository.shared_folder / "objects" / name[:2] / f"{name[2:]}.lock").unlink(missing_ok=True)
        repository.store.add_object(each)
    return commit.id
