"""Where a vendored component comes from. Its repository is a trusted upstream for it, and for it alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from cve_agent.base.component import Component
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import Upstream, known_upstream


@dataclass(frozen=True)
class ComponentOrigin:
    upstream: Upstream
    purls: tuple[str, ...]
    """Of what the package vendors from there."""
    version: str | None
    """Of the newest copy."""
    copies: tuple[str, ...] = ()
    """The package URLs with their versions."""


def upstream_of(copy: Declared, forges: ForgeSettings) -> Upstream:
    component = copy.component
    addresses = (component.go_repository.root,) if component.ecosystem == "Go" else copy.addresses
    return known_upstream(component.name, None, addresses, forges)


def published_from(
    inventory: Inventory, links: Sequence[Link], forges: ForgeSettings
) -> ComponentOrigin | None:
    """The vendored code whose repository has all of these."""
    upstreams = ((copy, upstream_of(copy, forges)) for copy in _with_code(inventory))
    return _origin([copy for copy, upstream in upstreams if all(map(upstream.owns, links))], forges)


def named(inventory: Inventory, names: Sequence[str], forges: ForgeSettings) -> ComponentOrigin | None:
    """The vendored code that a ticket's only affected component means."""
    if len(names) != 1:
        return None
    component = Component.parse(names[0])
    copies = [copy for copy in _with_code(inventory) if component.overlaps(copy.component)]
    exact = [copy for copy in copies if copy.component.is_same(component)]
    origin = _origin(exact or copies, forges)
    # A bare name or a scope may mean several projects.
    is_one = len({upstream_of(copy, forges).repositories for copy in exact or copies}) == 1
    return origin if origin and is_one and origin.upstream.repositories else None


def _with_code(inventory: Inventory) -> list[Declared]:
    return [copy for copy in inventory.copies if copy.kind in ("vendored", "packed")]


def _origin(copies: Sequence[Declared], forges: ForgeSettings) -> ComponentOrigin | None:
    if not copies:
        return None
    newest = max(copies, key=lambda copy: copy.major)
    purls = tuple(dict.fromkeys(copy.component.purl() for copy in copies))
    versioned = tuple(sorted({copy.purl for copy in copies}))
    return ComponentOrigin(upstream_of(newest, forges), purls, newest.version, versioned)
