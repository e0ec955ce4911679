"""Where a package comes from, and which version it is, by its own metadata and spec."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cve_agent.base.component import Component
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.component_origin import ComponentOrigin, named, published_from
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.product import product_of
from cve_agent.package.source.package import PackageSource
from cve_agent.result import CollectionRecord, Evidence, Product, record
from cve_agent.services.forges.links import Link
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
    component: ComponentOrigin | None = None
    """The vendored code that the ticket or its fix is about."""
    product: Product | None = None

    @property
    def names(self) -> list[str]:
        """The package's, and those that its metadata says advisories give it."""
        products = (self.metadata or {}).get("cve_product") or []
        return [self.upstream.package, *map(str, products if isinstance(products, list) else [products])]

    @property
    def flawed(self) -> tuple[Upstream, str | None]:
        """The project that has the flaw, and its version here."""
        project = self.component or self
        return project.upstream, project.version

    def components_for(self, links: Sequence[Link]) -> tuple[str, ...]:
        """What a fix from these links is confined to; nothing if they are not all a component's."""
        component = self.component
        is_components = component and self._is_foreign(links) and all(map(component.upstream.owns, links))
        return component.purls if component and is_components else ()

    def may_be_vendored(self, links: Sequence[Link], names: Sequence[str] = ()) -> bool:
        """Whether the fix's links, or with none the ticket's components, may be another project's."""
        own = (Component.parse(name).is_package(self.upstream.package, self.version or "") for name in names)
        return not self.obstacle and (self._is_foreign(links) if links else not all(own))

    def _is_foreign(self, links: Sequence[Link]) -> bool:
        return bool(links) and not any(map(self.upstream.owns, links))


def origin_of(source: PackageSource, forges: ForgeSettings) -> Origin:
    checkout, metadata = source.checkout, metadata_of(source.checkout)
    urls: list[str | None] = []
    version = obstacle = product = None
    try:
        build = source.spec.builds[0]
        urls = [build.url, build.forge_url, build.go_import_path, *(item.location for item in build.sources)]
        version, product = build.version, product_of(source.spec)
    except Unsupported as reason:
        obstacle = str(reason)
    revision = {"revision": checkout.revision} if checkout.revision else {}
    upstream = known_upstream(checkout.name, metadata, filter(None, urls), forges)
    fetched = record("fetch-package", "success", checkout.repo_path or "The checkout's root", **revision)
    return Origin(upstream, version, obstacle, metadata, (fetched,), product=product)


def with_component(
    origin: Origin, source: PackageSource, links: Sequence[Link], names: Sequence[str], forges: ForgeSettings
) -> Origin:
    """By the repository of the fix's links, or else by the ticket's components. Raises CollectionError."""
    inventory = Inventory(source)
    try:
        found = published_from(inventory, links, forges) if links else named(inventory, names, forges)
    except Unsupported:
        return origin
    # A project may vendor a module of its own repository.
    if not (found and set(found.upstream.repositories).isdisjoint(origin.upstream.repositories)):
        return origin
    product = origin.product and origin.product.model_copy(update={"components": list(found.copies)})
    return replace(origin, component=found, product=product)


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
