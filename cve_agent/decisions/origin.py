"""Where a package comes from, by its own metadata and spec."""

import json
from contextlib import suppress
from typing import Any

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import Upstream, known_upstream
from cve_agent.services.packaging.checkout import PackageCheckout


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


def upstream_of(source: PackageSource, forges: ForgeSettings) -> Upstream:
    urls: list[str | None] = []
    with suppress(Unsupported):
        build = source.spec.builds[0]
        urls = [build.url, build.forge_url, build.go_import_path, *(item.location for item in build.sources)]
    checkout = source.checkout
    return known_upstream(checkout.name, metadata_of(checkout), filter(None, urls), forges)
