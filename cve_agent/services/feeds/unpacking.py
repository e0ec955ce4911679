"""The files that a feed comes as: alone, compressed, in a folder, or in archives within archives."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Generic, NamedTuple, TypeVar

from cve_agent.base.compression import MAX_RATIO, Damaged, chunks
from cve_agent.base.errors import CollectionError, TooLarge
from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Malformed
from cve_agent.services.feeds.items import Skips

T = TypeVar("T")
MAX_BYTES = 16 * 1024 * MIB
# Enough to pass over a record that is far too large, however well it is compressed.
ANY_RATIO_BYTES = 1024 * MIB
# The CVE Program's download is a zip in a zip, and someone may have packed that.
MAX_NESTING = 3
# Each member counts as at least this much, so that millions of empty ones are a bomb too.
_MEMBER_BYTES = 4096
_MAX_INDEX_BYTES = 96 * MIB
_COMPRESSED = re.compile(r"\.(gz|xz|bz2|zst|zstd|lzma)$")
_TARS = (".tar", ".tgz", ".txz", ".tbz2", ".tzst")
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv", ".tsv", ".zip", *_TARS)
_BROKEN = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, UnicodeDecodeError)
_Members = Iterator[tuple[str, Callable[[], IO[bytes]]]]


class File(NamedTuple):
    place: str
    suffix: str
    """Of its format, in lower case."""
    open: Callable[[], IO[bytes]]
    """Its content from the start, decompressed."""
    is_member: bool


def is_feed(path: Path) -> bool:
    """Whether the path alone says that this is no document."""
    return path.is_dir() or bool(_COMPRESSED.search(path.name.lower())) or _suffix(path.name) in _SUFFIXES


def feed_paths(path: Path) -> Iterator[Path]:
    """The files that are opened, in a fixed order."""
    if not path.is_dir():
        yield path
        return
    visited = set()
    for folder, folders, names in os.walk(path, onerror=_unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if _is_wanted(name))


class Unpacking(Generic[T]):
    """What `read` finds in each file. A damaged member is noted; any other damage raises CollectionError."""

    def __init__(self, path: Path, read: Callable[[File], Iterator[T]], skips: Skips) -> None:
        self._path, self._read, self._skips = path, read, skips
        self._allowance = 0
        self.share: Callable[[], float] = lambda: 0
        """How much has been read, from 0 to 1."""

    def __iter__(self) -> Iterator[T]:
        if not self._path.is_dir():
            with _translated(self._path.name), self._open(self._path) as file:
                size = self._path.stat().st_size or 1
                self.share = lambda: 1 if file.closed else file.tell() / size
                yield from self._file(file, self._path.name, 0, is_member=False)
            return
        names = [os.path.relpath(each, self._path) for each in feed_paths(self._path)]
        for done, name in enumerate(names):
            self.share = partial(float, done / len(names))
            with self._member(name, CollectionError), self._open(self._path / name) as file:
                yield from self._file(file, name, 0)

    def _open(self, path: Path) -> IO[bytes]:
        self._allowance = min(max(ANY_RATIO_BYTES, MAX_RATIO * path.stat().st_size), MAX_BYTES)
        if not path.is_file():
            raise Malformed("it is not a regular file")
        return path.open("rb")

    def _file(self, file: IO[bytes], place: str, nesting: int, *, is_member: bool = True) -> Iterator[T]:
        suffix = _suffix(place)
        if suffix != ".zip" and suffix not in _TARS:
            yield from self._read(File(place, suffix, self._opener(file), is_member))
        elif nesting == MAX_NESTING:
            raise Malformed(f"it is nested in more than the limit of {MAX_NESTING} archives")
        elif place.lower().endswith(".zip"):
            yield from self._archive(_zip_members(file), place, nesting)
        else:
            with self._copy(self._opener(file)()) as plain:
                members = _zip_members(plain) if suffix == ".zip" else _tar_members(plain)
                yield from self._archive(members, place, nesting)

    def _archive(self, members: _Members, place: str, nesting: int) -> Iterator[T]:
        for name, open_member in members:
            self._spend(_MEMBER_BYTES)
            if _is_wanted(name):
                inner = f"{place}/{name}"
                with self._member(inner, Malformed), open_member() as stream, self._copy(stream) as file:
                    yield from self._file(file, inner, nesting + 1)

    @contextmanager
    def _member(self, place: str, failure: type[CollectionError]) -> Iterator[None]:
        try:
            with _translated(place):
                yield
        except failure as error:
            self._skips.add(place, error)
            self._skips.damaged_files += 1

    @contextmanager
    def _copy(self, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        """Its checksum is then known to be right, and it can be read again."""
        with _Spool(8 * MIB) as copy:
            while chunk := stream.read(MIB):
                self._spend(len(chunk))
                copy.write(chunk)
            copy.seek(0)
            yield copy

    def _opener(self, file: IO[bytes]) -> Callable[[], IO[bytes]]:
        paid = 0

        def content() -> Iterator[bytes]:
            nonlocal paid
            file.seek(0)
            total = 0
            for chunk in chunks(file):
                total += len(chunk)
                # What is read again, or was not compressed, has been paid for.
                if (growth := total - file.tell()) > paid:
                    self._spend(growth - paid)
                    paid = growth
                yield chunk

        return lambda: io.BufferedReader(_Joined(content()))

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise TooLarge(
                f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB,"
                f" or of {ANY_RATIO_BYTES >> 30} GiB and {MAX_RATIO} times its size"
            )


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._current = filter(None, pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._pieces, b""))
        return count or self._current.readinto(buffer)


class _Spool(SpooledTemporaryFile[bytes]):
    def read(self, size: int = -1, /) -> bytes:
        # An archive's index is read at once, and takes ten times its size as objects.
        if size > _MAX_INDEX_BYTES:
            raise Malformed(f"its index is larger than the limit of {_MAX_INDEX_BYTES // MIB} MiB")
        return super().read(size)


def _zip_members(file: IO[bytes]) -> _Members:
    archive = zipfile.ZipFile(file)
    members = [member for member in archive.infolist() if not member.is_dir()]
    if any(member.flag_bits & 1 for member in members):
        raise Malformed("it is encrypted")
    return ((member.filename, partial(archive.open, member)) for member in members)


def _tar_members(file: IO[bytes]) -> _Members:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, partial(io.BufferedReader, _Joined(iter(partial(stream.read, MIB), b"")))
        # The library takes a missing or damaged header for the end.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError


@contextmanager
def _translated(place: str) -> Iterator[None]:
    try:
        yield
    except (*_BROKEN, Damaged, NotImplementedError):
        raise Malformed(f"it is not a whole {Path(place).suffix} file") from None
    except OSError as error:
        raise Malformed(f"it cannot be read: {error.strerror or error}") from None


def _suffix(name: str) -> str:
    return os.path.splitext(_COMPRESSED.sub("", name.lower()))[1]  # noqa: PTH122


def _is_wanted(path: str) -> bool:
    # Hidden files are settings, or the ._ companion that macOS adds for each file.
    is_hidden = any(part.startswith(".") and part.strip(".") for part in path.split("/"))
    return not is_hidden and _suffix(path) in _SUFFIXES


def _unreadable(error: OSError) -> None:
    raise CollectionError(f"{error.filename} cannot be read: {error.strerror}")
