"""A work tree's index. dulwich's `Index` knows no sparse one, and keeps extensions that an edit outdates."""

import hashlib
import io
import os
import stat
import struct
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby

from dulwich.index import (
    SDIR_EXTENSION,
    IndexEntry,
    IndexExtension,
    UnsupportedIndexFormat,
    index_entry_from_stat,
    read_index_dict_with_version,
    write_index_dict,
)
from dulwich.objects import ObjectID

from cve_agent.services.branches.repository import File, Refused, Repository, named

_CHECKSUM = 20
# In version 4, dulwich encodes a length from here on unlike git.
_LONG_NAME = 128


class Index:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.path = repository.own_folder / "index"
        if not self.path.exists():
            raise Refused(f"{repository.top} has no files checked out by git")
        with self.path.open("rb") as file:
            self._written = os.fstat(file.fileno()).st_mtime_ns // 10**9
            self._data = file.read()
        self._parse()

    def is_current(self) -> bool:
        return self.path.read_bytes() == self._data

    def staged(self, commit: ObjectID) -> list[bytes]:
        top = self._repository.find(commit, b"")
        assert top
        ours = {path: (entry.mode, entry.sha) for path, entry in self.entries.items()}
        if _tree_id(list(ours.items())) == top.blob:
            return []
        committed = {path: (mode, blob) for path, mode, blob in self._files(top)}
        return [path for path, _ in ours.items() ^ committed.items()]

    def vouches_for(self, path: bytes, status: os.stat_result) -> bool:
        """Whether the file is as git last saw it, without reading it."""
        entry = self.entries[path]
        seen = index_entry_from_stat(status, entry.sha)
        is_same = (entry.mtime, entry.ctime, entry.size) == (seen.mtime, seen.ctime, seen.size)
        return is_same and not self._is_racy(entry)

    def having(self, files: dict[File, os.stat_result | None], deleted: Collection[bytes]) -> bytes:
        """The index with these files. Where one has no status, git looks at its content."""
        # A size of zero does that. Without it, a newer index would hide an edit to a racy file.
        entries = {
            path: replace(entry, size=0) if self._is_racy(entry) else entry
            for path, entry in self.entries.items()
            if path not in deleted
        }
        for file, status in files.items():
            unseen = IndexEntry(0, 0, 0, 0, file.mode, 0, 0, 0, file.blob)
            entries[file.path] = index_entry_from_stat(status, file.blob, file.mode) if status else unseen
        version = self._version if max(map(len, entries)) < _LONG_NAME else min(self._version, 3)
        out = io.BytesIO()
        # The other extensions are caches, which git builds again.
        sparse = [IndexExtension(SDIR_EXTENSION, b"")] if self._is_sparse else []
        write_index_dict(out, dict(entries), version, sparse)
        return out.getvalue() + hashlib.sha1(out.getvalue(), usedforsecurity=False).digest()

    def _parse(self) -> None:
        stream = io.BytesIO(self._data)
        body, checksum = self._data[:-_CHECKSUM], self._data[-_CHECKSUM:]
        try:
            if any(checksum) and checksum != hashlib.sha1(body, usedforsecurity=False).digest():
                raise Refused(f"{self.path} is damaged")
            entries, self._version, _ = read_index_dict_with_version(stream)
        except (AssertionError, ValueError, struct.error, UnsupportedIndexFormat):
            raise Refused(f"{self.path} cannot be read; run `git update-index --index-version 3`") from None
        # dulwich stops at an extension that a reader has to understand.
        required = body[stream.tell() :][:4]
        if required not in (b"", SDIR_EXTENSION):
            raise Refused(f"{self.path} is split or of a new kind; run `git update-index --no-split-index`")
        self._is_sparse = bool(required)
        self.entries = {path: entry for path, entry in entries.items() if isinstance(entry, IndexEntry)}
        if conflicts := entries.keys() - self.entries.keys():
            raise Refused(f"{self._repository.top} has unresolved conflicts in {named(conflicts)}")

    def _files(self, folder: File) -> Iterator[File]:
        for file in self._repository.listing(folder):
            if not stat.S_ISDIR(file.mode):
                # Old commits have modes such as 664.
                is_plain = stat.S_ISREG(file.mode) and not file.mode & stat.S_IXUSR
                yield file._replace(mode=stat.S_IFREG | 0o644) if is_plain else file
            elif file.path + b"/" in self.entries:
                yield file._replace(path=file.path + b"/")
            else:
                yield from self._files(file)

    def _is_racy(self, entry: IndexEntry) -> bool:
        """It may have been edited again within the second in which git saw it."""
        return (entry.mtime[0] if isinstance(entry.mtime, tuple) else entry.mtime) >= self._written


def _tree_id(entries: list[tuple[bytes, tuple[int, ObjectID]]]) -> ObjectID:
    """Of entries in the index's order, which is a tree's too. Reading the commit's trees takes far longer."""
    rows = []
    for (name, slash), group in groupby(entries, lambda entry: entry[0].partition(b"/")[:2]):
        below = [(path[len(name) + 1 :], file) for path, file in group]
        # A sparse index has one entry for a whole folder.
        mode, sha = (stat.S_IFDIR, _tree_id(below)) if slash and below[0][0] else below[0][1]
        rows.append(b"%o %s\0%s" % (mode, name, bytes.fromhex(sha.decode())))
    tree = b"".join(rows)
    return ObjectID(
        hashlib.sha1(b"tree %d\0%s" % (len(tree), tree), usedforsecurity=False).hexdigest().encode()
    )
