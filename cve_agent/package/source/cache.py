"""Downloads pinned files and keeps the verified ones, by checksum, in a cache of bounded size."""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO

from cve_agent.base.content_cache import PARTIAL, evict
from cve_agent.base.errors import CollectionError
from cve_agent.base.scratch import cache_dir
from cve_agent.package.pins import Pin
from cve_agent.services.packaging.checkout import Lookaside


def open_pinned(name: str, pin: Pin, lookaside: Lookaside, cache_bytes: int) -> BinaryIO:
    """The verified file. It is handed over open, so that another process may evict it at any time."""
    try:
        folder = cache_dir("archives")
        entry = folder / f"{pin.algorithm}-{pin.digest}"
        stream = _cached(entry, pin) or _download(name, pin, lookaside, entry)
        evict(folder, cache_bytes)
    except OSError as error:
        raise CollectionError(f"{name} cannot be stored in the archive cache: {error.strerror}") from None
    return stream


def _cached(entry: Path, pin: Pin) -> BinaryIO | None:
    try:
        os.utime(entry)
        stream = entry.open("rb")
    except FileNotFoundError:
        return None
    if pin.matches(stream):
        return stream
    stream.close()
    return None


def _download(name: str, pin: Pin, lookaside: Lookaside, entry: Path) -> BinaryIO:
    descriptor, partial_name = tempfile.mkstemp(prefix=PARTIAL, dir=entry.parent)
    os.close(descriptor)
    partial = Path(partial_name)
    try:
        url = lookaside.download(name, pin.algorithm, pin.digest, partial)
        stream = _cached(partial, pin)
        if stream is None:
            raise CollectionError(f"{name} from {url} does not match its {pin.algorithm.upper()} checksum")
        # MD5 collisions can be made, so one package's file must never answer for another's.
        if not pin.weak:
            partial.replace(entry)
        return stream
    finally:
        partial.unlink(missing_ok=True)
