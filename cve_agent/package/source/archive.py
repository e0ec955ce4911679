"""Lists an archive's members and reads them on demand. No member is ever written under its own name.

A tar is decompressed into one nameless temporary file. Its headers are read here because `tarfile`
takes longer to list a source archive than rpmbuild takes to unpack it.
"""

import io
import os
import stat
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple
from zlib import adler32
from zlib import error as ZlibError

from cve_agent.base.compression import Damaged, check_expansion, decompressed
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.settings import SourceSettings

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

_BLOCK = 512
_MAX_HEADER_BYTES = 1 << 20
_MAX_NAME_BYTES = 4096
_MAX_GEM_BYTES = 128 << 20
_MAX_GEM_PARTS = 100
# Of an entry in a zip's directory: the lengths of the name, the extra field and the comment that follow it.
_ZIP_ENTRY = struct.Struct("<28x3H12x")
_ZIP_ENTRY_BYTES = 300
_Kind = Literal["file", "directory", "symlink", "hardlink"]
_KINDS: dict[bytes, _Kind] = {
    b"0": "file",
    b"\0": "file",
    b"7": "file",
    b"1": "hardlink",
    b"2": "symlink",
    b"5": "directory",
}
_OTHER_FORMATS = (b"LZIP", b"7z\xbc\xaf", b"\x1f\x9d", b"Rar!", b"\xed\xab\xee\xdb")


class Member(NamedTuple):
    path: str
    kind: _Kind
    size: int
    read: Callable[[], bytes]
    target: str = ""


def list_members(name: str, stream: BinaryIO, settings: SourceSettings, resources: ExitStack) -> list[Member]:
    """The members can be read until `resources` closes. Raises CollectionError for damage or a bomb."""
    head = stream.read(4)
    stream.seek(0)
    if head.startswith(_OTHER_FORMATS):
        raise Unsupported(f"{name} is neither a zip nor a tar compressed with gzip, bzip2, xz or zstd")
    limit = settings.max_unpacked_mib << 20
    members: list[Member] = []
    name_bytes = 0
    try:
        if head in (b"PK\3\4", b"PK\5\6"):
            listing = _zip_members(name, stream, limit, settings.max_members)
        elif name.endswith(".gem"):
            listing = _gem_members(name, stream, limit, resources)
        else:
            listing = _tar_members(stream, limit, resources)
        for member in listing:
            members.append(member)
            name_bytes += len(member.path) + len(member.target)
            if len(members) > settings.max_members:
                raise Damaged(f"has more than {settings.max_members} members")
            if len(member.path) > _MAX_NAME_BYTES or name_bytes > 200 * settings.max_members:
                raise Damaged("has overlong member names")
    except Damaged as error:
        raise CollectionError(f"the archive {name} {error}") from None
    except OSError as error:
        raise CollectionError(f"the archive {name} cannot be unpacked: {error.strerror}") from None
    return members


def _tar_members(stream: BinaryIO, limit: int, resources: ExitStack) -> Iterator[Member]:
    spool = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    spool.writelines(decompressed(stream, limit))
    spool.flush()
    descriptor, end = spool.fileno(), spool.tell()
    position = 0
    extended: dict[bytes, bytes] = {}
    while (header := os.pread(descriptor, _BLOCK, position)).strip(b"\0"):
        _check_header(header)
        flag = header[156:157]
        kind = _KINDS.get(flag)
        size = _number(extended[b"size"], 10) if kind and b"size" in extended else _number(header[124:136])
        size = size if kind in ("file", None) else 0
        read = partial(os.pread, descriptor, size, position + _BLOCK)
        if position + _BLOCK + size > end:
            raise Damaged("is cut short")
        position += _BLOCK + -(-size // _BLOCK) * _BLOCK
        if flag in b"LKxS":
            extended |= _extension(flag, size, read)
            continue
        if kind:
            yield _tar_member(header, extended, kind, size, read)
        extended = {}
    if not position:
        raise Damaged("is empty")


def _tar_member(
    header: bytes, extended: dict[bytes, bytes], kind: _Kind, size: int, read: Callable[[], bytes]
) -> Member:
    path = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        path = header[345:500].partition(b"\0")[0] + b"/" + path
    path = extended.get(b"path") or path
    if kind == "file":
        return Member(_text(path), "directory" if path.endswith(b"/") else kind, size, read)
    target = extended.get(b"linkpath") or header[157:257].partition(b"\0")[0]
    return Member(_text(path), kind, size, read, _text(target))


def _text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _check_header(header: bytes) -> None:
    # Adler-32's low half is 1 + the sum of the bytes, modulo 65521: the tar checksum, at C speed.
    total = (adler32(header[:148] + b" " * 8 + header[156:]) & 0xFFFF) - 1
    if len(header) < _BLOCK or (_number(header[148:156]) - total) % 65521:
        raise Damaged("is damaged, or is neither a tar nor a zip")


def _number(text: bytes, base: int = 8) -> int:
    if text.startswith(b"\x80"):
        return int.from_bytes(text[1:])
    try:
        return abs(int(text.partition(b"\0")[0].strip() or b"0", base))
    except ValueError:
        raise Damaged("is damaged, or is neither a tar nor a zip") from None


def _extension(flag: bytes, size: int, read: Callable[[], bytes]) -> dict[bytes, bytes]:
    """What a GNU long-name header or a pax header says about the next member."""
    if size > _MAX_HEADER_BYTES:
        raise Damaged("has an overlong member header")
    data = read()
    if flag == b"S" or (flag == b"x" and b" GNU.sparse." in data):
        raise Damaged("holds a sparse file, which is not supported")
    if flag != b"x":
        return {b"path" if flag == b"L" else b"linkpath": data.partition(b"\0")[0]}
    records = {}
    position = 0
    while (space := data.find(b" ", position)) > 0:
        end = position + _number(data[position:space], 10)
        if end <= space:
            raise Damaged("has a damaged pax header")
        key, _, value = data[space + 1 : end - 1].partition(b"=")
        if key in (b"path", b"linkpath", b"size"):
            records[key] = value
        position = end
    return records


def _gem_members(name: str, stream: BinaryIO, limit: int, resources: ExitStack) -> Iterator[Member]:
    """As `gem unpack` leaves them: the inner tar's, in a directory named after the file."""
    with ExitStack() as outer:
        parts = islice(_tar_members(stream, limit, outer), _MAX_GEM_PARTS)
        inner = next((part for part in parts if part.path == "data.tar.gz"), None)
        if inner is None:
            raise Damaged("is a gem without a data.tar.gz")
        if inner.size > _MAX_GEM_BYTES:
            raise Damaged(f"is a gem of more than {_MAX_GEM_BYTES >> 20} MiB")
        data = io.BytesIO(inner.read())
    top = name.removesuffix(".gem")
    yield Member(top, "directory", 0, bytes)
    for member in _tar_members(data, limit, resources):
        if member.kind != "hardlink":  # RubyGems passes over them.
            yield member._replace(path=f"{top}/{member.path}")


class _CheckedZip(io.RawIOBase):
    """zipfile reads a directory in one piece and then loads all of it, whatever count the zip declares."""

    def __init__(self, stream: BinaryIO, max_members: int) -> None:
        self._stream = stream
        self.max_members: int | None = max_members
        """None once the directory is loaded."""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if self.max_members is not None and size > 0:
            self._check(size, self.max_members)
        return self._stream.read(size)

    def _check(self, size: int, limit: int) -> None:
        start, count = self._stream.tell(), 0
        position = start
        while position < start + size:
            entry = self._stream.read(_ZIP_ENTRY.size)
            if len(entry) < _ZIP_ENTRY.size or not entry.startswith(b"PK\1\2"):
                break
            position = self._stream.seek(sum(_ZIP_ENTRY.unpack(entry)), os.SEEK_CUR)
            if (count := count + 1) > limit:
                raise Damaged(f"has more than {limit} members")
        if size > _MAX_HEADER_BYTES + limit * _ZIP_ENTRY_BYTES:
            raise Damaged("has an overlong directory")
        self._stream.seek(start)


def _zip_members(name: str, stream: BinaryIO, limit: int, max_members: int) -> Iterator[Member]:
    import zipfile

    checked = _CheckedZip(stream, max_members)
    try:
        archive = zipfile.ZipFile(checked)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise Damaged(f"is damaged ({error})") from None
    checked.max_members = None
    entries = archive.infolist()
    check_expansion(stream.seek(0, os.SEEK_END), sum(entry.file_size for entry in entries), limit)
    for entry in entries:
        # zipfile expands the other methods without bound, whatever size the entry declares.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unsupported(f"{name} uses a zip compression method other than deflate")
        read = partial(_read_zipped, name, archive, entry)
        if stat.S_ISLNK(entry.external_attr >> 16) and entry.file_size <= _MAX_NAME_BYTES:
            yield Member(entry.filename, "symlink", 0, read, _text(read()))
        else:
            yield Member(
                entry.filename, "directory" if entry.filename.endswith("/") else "file", entry.file_size, read
            )


def _read_zipped(name: str, archive: "ZipFile", entry: "ZipInfo") -> bytes:
    from zipfile import BadZipFile

    try:
        with archive.open(entry) as member:
            return member.read(entry.file_size + 1)
    except (BadZipFile, ZlibError, EOFError, RuntimeError, ValueError, OSError) as error:
        raise CollectionError(f"the archive {name} is damaged ({error})") from None
