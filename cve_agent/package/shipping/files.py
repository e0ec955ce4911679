"""A source tree, as the readers of build files need it."""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import MAX_FILE_BYTES


class Files(Protocol):
    def exists(self, path: str) -> bool: ...

    def read(self, path: str) -> bytes | None:
        """May raise Unsupported."""

    def may_hold(self, path: str, *words: bytes) -> bool:
        """False only if the file has none of them. It may be cheaper than `read`."""

    def paths(self) -> list[str]: ...

    def named(self, name: str) -> list[str]:
        """The files with that base name."""


class PreparedFiles:
    """The source as %build meets it."""

    def __init__(self, source: PackageSource) -> None:
        self._source = source

    def exists(self, path: str) -> bool:
        return path in self._paths

    def read(self, path: str) -> bytes | None:
        file = self._source.read(path, MAX_FILE_BYTES)
        return file.data if file else None

    def may_hold(self, path: str, *words: bytes) -> bool:
        return any(map((self.read(path) or b"").__contains__, words))

    def paths(self) -> list[str]:
        return self._source.paths()

    def named(self, name: str) -> list[str]:
        return self._by_name.get(name, [])

    @cached_property
    def _paths(self) -> set[str]:
        return set(self.paths())

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in self.paths():
            names.setdefault(name_of(path), []).append(path)
        return names


def text_of(files: Files, path: str) -> str:
    """Empty if there is no such file."""
    return as_text(files.read(path) or b"")


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape").replace("\r\n", "\n")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def directory_of(path: str) -> str:
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    """The base name without any suffix."""
    name = name_of(path)
    return name.partition(".")[0] or name


def joined(directory: str, path: str) -> str:
    """Normalised; the top directory is ""."""
    normal = posixpath.normpath(posixpath.join(directory, path))
    return "" if normal == "." else normal


def ancestors(path: str) -> Iterator[str]:
    """The directories that hold it, nearest first."""
    while path:
        path = directory_of(path)
        yield path


def is_below(path: str, directory: str) -> bool:
    return not directory or path.startswith(f"{directory}/")
