"""Large values kept by their SHA-256, so that a digest can travel in their place."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cve_agent.base.errors import AgentError, Outdated
from cve_agent.base.files import write_whole
from cve_agent.base.scratch import cache_dir

PARTIAL = ".partial-"
_MAX_BYTES = 1 << 30
_ABANDONED_SECONDS = 24 * 3600


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def keep(data: bytes) -> str:
    """The digest. Content that cannot be kept is only fetched again."""
    digest = sha256(data)
    with suppress(OSError, AgentError):
        write_whole(cache_dir("content") / digest, data)
    return digest


def recall(digest: str, fetch: Callable[[], bytes], name: str) -> bytes:
    """The content, from `fetch` if it was evicted, damaged or never kept."""
    with suppress(OSError, AgentError):
        path = cache_dir("content") / digest
        if sha256(data := path.read_bytes()) == digest:
            os.utime(path)
            return data
    if sha256(data := fetch()) != digest:
        raise Outdated(f"{name} changed while the ticket was decided")
    return data


def trim() -> None:
    with suppress(OSError, AgentError):
        evict(cache_dir("content"), _MAX_BYTES)


def evict(folder: Path, room: int) -> None:
    """Keep the most recently used files that fit, and downloads that may still be under way."""
    entries = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if path.name.startswith(PARTIAL):
            if time.time() - status.st_mtime > _ABANDONED_SECONDS:
                path.unlink(missing_ok=True)
        elif status.st_size <= room:
            room -= status.st_size
        else:
            path.unlink(missing_ok=True)
