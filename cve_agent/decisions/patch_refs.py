"""Fetches patches, and gets them back from the small values that stand for them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from cve_agent.base import content_cache
from cve_agent.base.errors import CollectionError
from cve_agent.package.patches.mail import message_of
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Fix, PatchRef, is_url

if TYPE_CHECKING:
    from cve_agent.services.forges.client import Forges


def ref_of(fix: Fix) -> PatchRef:
    """A local patch stays out of the cache, as it may be a secret one."""
    digest = content_cache.keep(fix.patch) if is_url(fix.origin) else content_cache.sha256(fix.patch)
    return PatchRef(fix.origin, digest, fix.commit, message_of(fix.patch), fix.components)


def fetch(places: Sequence[str], workspace: Path | None, forges: Forges) -> tuple[PatchRef, ...]:
    """`places` are URLs, or patch files in the workspace. Raises Unsupported for one that is refused."""
    fixes: list[Fix] = []
    for are_urls, run in groupby(places, is_url):
        items = list(run)
        fixes += forges.fixes(items) if are_urls else [Fix(_read(workspace, name), name) for name in items]
    return tuple(map(ref_of, fixes))


def load(refs: Sequence[PatchRef], workspace: Path | None, forges: Forges) -> tuple[Fix, ...]:
    def loaded(ref: PatchRef) -> Fix:
        if ref.is_local:
            return Fix(
                content_cache.recall(ref.digest, partial(_read, workspace, ref.origin), ref.origin),
                ref.origin,
            )
        patch = content_cache.recall(ref.digest, partial(forges.patch_at, ref.origin), ref.origin)
        return Fix(patch, ref.origin, ref.commit, forges.file_reader(ref.origin), components=ref.components)

    return tuple(map(loaded, refs))


def local_digests(places: Sequence[str], workspace: Path | None) -> dict[str, str]:
    """A digest of each local patch that can be read."""
    digests = {}
    for name in (name for name in places if not is_url(name)):
        with suppress(CollectionError):
            digests[name] = content_cache.sha256(_read(workspace, name))
    return digests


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
