"""Reads the list of files from the start of a source RPM, without its payload."""

import hashlib
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from cve_agent.services.builds.payload import Read, read_member

# Most headers end within the first read. A long changelog makes the largest a few MiB.
_FIRST_READ_BYTES = 64 * 1024
_MAX_SECTION_BYTES = 16 * 1024 * 1024
_LEAD = struct.Struct(">4s2xH88x")
_INTRO = struct.Struct(">4s4xII")
_ENTRY = struct.Struct(">IIII")
_LEAD_OF_SOURCE = (b"\xed\xab\xee\xdb", 1)
_SECTION_MAGIC = b"\x8e\xad\xe8\x01"
_INT32, _STRING, _STRING_ARRAY = 4, 6, 8
_FILE_DIGESTS, _BASE_NAMES, _FILE_DIGEST_ALGORITHM = 1035, 1117, 5011
_HEADER_DIGESTS = {273: "sha256", 269: "sha1"}
# OpenPGP's numbers. An RPM that names none uses MD5.
_ALGORITHMS = {1: "md5", 2: "sha1", 8: "sha256", 9: "sha384", 10: "sha512", 11: "sha224", 12: "sha3_256"}


@dataclass(frozen=True)
class SourceRpm:
    algorithm: str
    """As hashlib names it."""
    digests: Mapping[str, str]
    """Of the spec, patches and sources, by file name."""
    _member: Callable[[str], bytes | None] = field(compare=False, repr=False)

    def content(self, name: str) -> bytes | None:
        """A listed file, which costs a download of all before it. Raises CollectionError."""
        content = self._member(name)
        digest = hashlib.new(self.algorithm, content or b"", usedforsecurity=False).hexdigest()
        return content if digest == self.digests.get(name) else None


class _Damaged(Exception):
    pass


def read_source_rpm(read: Read) -> SourceRpm | None:
    """None if the file is not a source RPM with an intact header."""
    start = _Start(read)
    try:
        if _LEAD.unpack(start.between(0, _LEAD.size)) != _LEAD_OF_SOURCE:
            return None
        signature = _Section(start, _LEAD.size)
        header = _Section(start, signature.end + -signature.end % 8)
        for tag, algorithm in _HEADER_DIGESTS.items():
            found = hashlib.new(algorithm, header.whole, usedforsecurity=False).hexdigest()
            if signature.strings(tag) not in ([], [found]):
                return None
        names, digests = header.strings(_BASE_NAMES), header.strings(_FILE_DIGESTS)
        named = _ALGORITHMS.get(header.number(_FILE_DIGEST_ALGORITHM) or 1)
    except _Damaged:
        return None
    if not (named and names and len(set(names)) == len(names) == len(digests)):
        return None
    return SourceRpm(named, dict(zip(names, digests, strict=True)), partial(read_member, read, header.end))


class _Start:
    """The part of the file that has been read so far."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._data = read(0, _FIRST_READ_BYTES)
        self._has_more = len(self._data) == _FIRST_READ_BYTES

    def between(self, start: int, end: int) -> bytes:
        if end > len(self._data) and self._has_more:
            self._data += self._read(len(self._data), end - len(self._data))
        if end > len(self._data):
            raise _Damaged
        return self._data[start:end]


class _Section:
    """The signature or the header: an index of tags, then their values."""

    def __init__(self, file: _Start, start: int) -> None:
        magic, count, size = _INTRO.unpack(file.between(start, start + _INTRO.size))
        index_end = _INTRO.size + count * _ENTRY.size
        if magic != _SECTION_MAGIC or index_end + size > _MAX_SECTION_BYTES:
            raise _Damaged
        self.end = start + index_end + size
        self.whole = file.between(start, self.end)
        self._index = {tag: rest for tag, *rest in _ENTRY.iter_unpack(self.whole[_INTRO.size : index_end])}
        self._values = self.whole[index_end:]

    def strings(self, tag: int) -> list[str]:
        if tag not in self._index:
            return []
        kind, offset, count = self._index[tag]
        *texts, _ = self._values[offset:].split(b"\0", count)
        if kind not in (_STRING, _STRING_ARRAY) or len(texts) != count:
            raise _Damaged
        return [text.decode(errors="replace") for text in texts]

    def number(self, tag: int) -> int | None:
        if tag not in self._index:
            return None
        kind, offset, _ = self._index[tag]
        if kind != _INT32 or offset + 4 > len(self._values):
            raise _Damaged
        return int.from_bytes(self._values[offset : offset + 4])
