"""What earlier scans worked out, under a digest of everything that it rests on."""

import hashlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from packaging.requirements import Requirement
from pydantic import ValidationError

from cve_agent.base.content_cache import evict
from cve_agent.base.errors import AgentError
from cve_agent.base.files import digest_of, write_whole
from cve_agent.base.schema import Record
from cve_agent.base.scratch import cache_dir
from cve_agent.decisions.recall import method_digest
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.local import MAX_HASHED_BYTES, SETTLED_SECONDS, state_of

R = TypeVar("R", bound=Record)
_MAX_BYTES = 1 << 30
# Their libraries parse code, archives and advisories, and order versions.
_USERS_OF_LIBRARIES = ("hummingbird-cve-agent", "univers")


def method(settings: dict[str, object]) -> str:
    """The settings, the agent's own code and what it runs on."""
    return digest_of(method_digest(settings), sys.version, _library_versions())


def recall(key: str, shape: type[R]) -> R | None:
    with suppress(OSError, AgentError, ValidationError):
        path = cache_dir("scan") / key
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == _checksum(data):
            os.utime(path)
            return shape.model_validate_json(data)
    return None


def keep(key: str, value: Record) -> None:
    """What cannot be kept is only worked out again."""
    data = value.model_dump_json().encode()
    with suppress(OSError, AgentError):
        write_whole(cache_dir("scan") / key, _checksum(data) + b"\n" + data, private=True)


def trim() -> None:
    with suppress(OSError, AgentError):
        evict(cache_dir("scan"), _MAX_BYTES)


def package_state(checkout: PackageCheckout, started: float) -> str:
    """`state_of` knows an archive by its size and date, which a copy can keep. It cannot keep its ctime.

    Two states are comparable only for one `started`, which decides whose ctime is too recent to go by.
    """
    archives = (path for path in sorted(checkout.directory.iterdir()) if path.is_file())
    stamps = [(path.name, _stamp(path, started)) for path in archives if path.is_symlink() or _is_large(path)]
    return digest_of(checkout.name, state_of(checkout), stamps)


def files_digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(os.fsencode(path))
        # Whoever reads a dangling link or a pipe reports it.
        if path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for user in _USERS_OF_LIBRARIES:
        for line in metadata.requires(user) or ():
            if "extra ==" not in line:
                with suppress(metadata.PackageNotFoundError):
                    name = Requirement(line).name
                    versions[name] = metadata.version(name)
    return versions


def _is_large(path: Path) -> bool:
    return path.stat().st_size > MAX_HASHED_BYTES


def _stamp(path: Path, started: float) -> object:
    status = path.stat()
    is_settled = started - status.st_ctime > SETTLED_SECONDS
    return (status.st_ino, status.st_ctime_ns) if is_settled else files_digest([path])


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
