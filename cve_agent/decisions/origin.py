"""Where a package comes from, and which version it is, by its own metadata and spec."""

import json
from dataclasses import dataclass
from typing import Any

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.result import CollectionRecord, Evidence, record
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import Upstream, known_upstream
from cve_agent.services.packaging.checkout import PackageCheckout


@dataclass(frozen=True)
class Origin:
    upstream: Upstream
    version: str | None = None
    obstacle: str | None = None
    """Why there is no version: the package has no directory, or its spec cannot be read."""
    metadata: dict[str, Any] | None = None
    records: tuple[CollectionRecord, ...] = ()
    evidence: tuple[Evidence, ...] = ()


def origin_of(source: PackageSource, forges: ForgeSettings) -> Origin:
    checkout, metadata = source.checkout, metadata_of(source.checkout)
    urls: list[str | None] = []
    version = obstacle = None
    try:
        build = source.spec.builds[0]
        urls = [build.url, build.forge_url, build.go_import_path, *(item.location for item in build.sources)]
        version = build.version
    except Unsupported as reason:
        obstacle = str(reason)
    revision = {"revision": checkout.revision} if checkout.revision else {}
    upstream = known_upstream(checkout.name, metadata, filter(None, urls), forges)
    fetched = record("fetch-package", "success", checkout.repo_path or "The checkout's root", **revision)
    return Origin(upstream, version, obstacle, metadata, (fetched,))


def unknown_origin(package: str, obstacle: str) -> Origin:
    return Origin(Upstream(package=package, repositories=()), obstacle=obstacle)


def metadata_of(checkout: PackageCheckout) -> dict[str, Any] | None:
    if checkout.metadata is None:
        return None
    try:
        metadata = json.loads(checkout.metadata)
    except (ValueError, RecursionError) as error:
        raise CollectionError(f"{checkout.metadata_path} is not valid JSON: {error}") from None
    if not isinstance(metadata, dict):
        raise CollectionError(f"{checkout.metadata_path} is not a JSON object")
    return metadata
