"""Reads one small file from a source RPM's payload, a compressed cpio archive, and stops there."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from cve_agent.base.compression import Damaged, decompressed

Read = Callable[[int, int], bytes]
"""Takes a start and a length, and gives fewer bytes only where the file ends."""

MAX_PAYLOAD_BYTES = 512 * 1024 * 1024
_MAX_FILE_BYTES = 16 * 1024 * 1024
_MAX_NAME_BYTES = 4096
_FIRST_READ_BYTES, _MAX_READ_BYTES = 256 * 1024, 32 * 1024 * 1024
_ENTRY_BYTES = 110
_ENTRY = re.compile(rb"07070[12].{48}(?P<size>[0-9a-fA-F]{8}).{32}(?P<name_size>[0-9a-fA-F]{8}).{8}")


def read_member(read: Read, start: int, name: str) -> bytes | None:
    """None if it is not within the limit, or the payload is damaged or in another format."""
    try:
        archive = _Archive(decompressed(io.BufferedReader(_Ranges(read, start)), MAX_PAYLOAD_BYTES))
        while entry := _ENTRY.fullmatch(archive.take(_ENTRY_BYTES)):
            size, name_size = int(entry["size"], 16), int(entry["name_size"], 16)
            if name_size > _MAX_NAME_BYTES or archive.position + size > MAX_PAYLOAD_BYTES:
                break
            found = archive.take(name_size).rstrip(b"\0").decode(errors="replace")
            archive.skip(-archive.position % 4)
            if found.removeprefix("./") == name:
                return archive.take(size) if size <= _MAX_FILE_BYTES else None
            archive.skip(size + -size % 4)
    except Damaged:
        pass
    return None


class _Archive:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self.position = 0

    def take(self, size: int) -> bytes:
        return b"".join(self._pieces(size))

    def skip(self, size: int) -> None:
        for _ in self._pieces(size):
            pass

    def _pieces(self, size: int) -> Iterator[memoryview]:
        while size:
            if not self._rest:
                if (chunk := next(self._chunks, None)) is None:
                    raise Damaged("is cut short")
                self._rest = memoryview(chunk)
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            self.position += len(piece)
            yield piece


class _Ranges(io.RawIOBase):
    """Each read is as long as all before it, so a large file takes few requests."""

    def __init__(self, read: Read, start: int) -> None:
        self._read, self._start = read, start
        self._position = 0
        self._ahead = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target != self._position:
            self._position, self._ahead = target, memoryview(b"")
        return target

    def readinto(self, buffer: Any) -> int:
        if not self._ahead and self._position < MAX_PAYLOAD_BYTES:
            length = min(max(self._position, _FIRST_READ_BYTES), _MAX_READ_BYTES)
            self._ahead = memoryview(self._read(self._start + self._position, length))
        piece, self._ahead = self._ahead[: len(buffer)], self._ahead[len(buffer) :]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
