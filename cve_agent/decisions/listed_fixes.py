"""The `fixes` of a workspace ticket: URLs, or patch files in the workspace."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path, PurePosixPath

from cve_agent.base.errors import CollectionError
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.transport import MAX_PATCH_BYTES


def is_url(listed: str) -> bool:
    return "://" in listed


def read_listed(root: Path | None, listed: Sequence[str], forges: Forges) -> list[Fix]:
    fixes: list[Fix] = []
    for are_urls, run in groupby(listed, is_url):
        items = list(run)
        fixes += forges.fixes(items) if are_urls else [Fix(_read(root, name), name) for name in items]
    return fixes


def listed_state(root: Path | None, listed: Sequence[str]) -> dict[str, str]:
    """A digest of each local patch that can be read."""
    state = {}
    for name in (name for name in listed if not is_url(name)):
        with suppress(CollectionError):
            state[name] = hashlib.sha256(_read(root, name)).hexdigest()
    return state


def _read(root: Path | None, name: str) -> bytes:
    path = PurePosixPath(name.replace("\\", "/"))
    if root is None or path.is_absolute() or ".." in path.parts or "\0" in name:
        raise CollectionError(
            f"the fix {name[:200]} is neither an https:// URL nor a path inside the workspace"
        )
    try:
        with (root / path).open("rb") as file:
            data = file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise CollectionError(f"the fix {root / path} cannot be read: {error.strerror}") from None
    if len(data) > MAX_PATCH_BYTES:
        raise CollectionError(f"the fix {name} is larger than the limit of 2 MiB")
    return data
