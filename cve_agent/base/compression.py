"""Decompresses a stream, recognised by its first bytes, and stops a bomb while it is still small."""

import bz2
import lzma
from collections.abc import Callable, Iterator
from typing import IO, BinaryIO, Protocol

from isal import igzip_lib

_CHUNK = 1 << 18
_MAX_WINDOW = 256 << 20
# Source code shrinks 5 to 20 times. A run of zeros shrinks 1,000 times under gzip, and more under the rest.
MAX_RATIO = 200
_ANY_RATIO_BYTES = 128 << 20


class Damaged(Exception):
    """The archive cannot be read, or is past a limit. The message completes "<file name> ..."."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


_FORMATS: dict[bytes, Callable[[], _Decompressor]] = {
    b"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\0": lambda: lzma.LZMADecompressor(memlimit=_MAX_WINDOW),
    b"\x5d\0\0": lambda: lzma.LZMADecompressor(memlimit=_MAX_WINDOW),
}
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
# Its output cannot be capped, and this much input gives 16 MiB at most.
_ZSTD_STEP = 512


def check_expansion(packed: int, unpacked: int, limit: int) -> None:
    if unpacked > limit:
        raise Damaged(f"expands to more than the limit of {limit >> 20} MiB")
    if unpacked > max(_ANY_RATIO_BYTES, packed * MAX_RATIO):
        raise Damaged(f"expands more than {MAX_RATIO} times, like a decompression bomb")


def decompressed(stream: BinaryIO, limit: int) -> Iterator[bytes]:
    """The content in chunks; a stream that is not compressed passes through. Raises Damaged."""
    total = 0
    for chunk in chunks(stream):
        total += len(chunk)
        check_expansion(stream.tell(), total, limit)
        yield chunk


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """As `decompressed`, for a caller that keeps its own limits."""
    head = stream.read(8)
    stream.seek(0)
    if head.startswith(_ZSTD):
        return _zstd_chunks(stream)
    for magic, make in _FORMATS.items():
        if head.startswith(magic):
            return _concatenated(stream, magic, make)
    return iter(lambda: stream.read(_CHUNK), b"")


def _concatenated(stream: IO[bytes], magic: bytes, make: Callable[[], _Decompressor]) -> Iterator[bytes]:
    """Parallel compressors write several streams in a row. Like tar, ignore what trails the last."""
    pending = stream.read(_CHUNK)
    while pending.startswith(magic):
        decompressor = make()
        while not decompressor.eof:
            if decompressor.needs_input and not (pending := pending or stream.read(_CHUNK)):
                raise Damaged("is cut short")
            try:
                yield decompressor.decompress(pending, _CHUNK)
            except (OSError, lzma.LZMAError, igzip_lib.IsalError) as error:  # type: ignore[misc]
                raise Damaged(f"is damaged ({error})") from None
            pending = b""
        pending = decompressor.unused_data.lstrip(b"\0")
        while len(pending) < len(magic) and (more := stream.read(_CHUNK)):
            pending = (pending + more).lstrip(b"\0")


def _zstd_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Frame by frame, because the library's stream reader takes a frame that is cut short for the end."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW)
    pending = stream.read(_ZSTD_STEP)
    while pending:
        frame, output = decompressor.decompressobj(), bytearray()
        while not frame.eof:
            if not (pending := pending or stream.read(_ZSTD_STEP)):
                raise Damaged("is cut short")
            try:
                output += frame.decompress(pending)
            except zstandard.ZstdError as error:
                raise Damaged(f"is damaged ({error})") from None
            pending = b""
            if frame.eof or len(output) >= _CHUNK:
                yield from (bytes(output[at : at + _CHUNK]) for at in range(0, len(output), _CHUNK))
                output.clear()
        pending = frame.unused_data or stream.read(_ZSTD_STEP)
