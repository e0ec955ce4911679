"""Checks a repository's URL before git sees it. The model, or a spec, chose that URL."""

import re
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv6Address, IPv6Network, ip_address

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.services.forges.repository import Repository, repository_of
from cve_agent.services.forges.settings import ForgeSettings

Resolver = Callable[[str], Sequence[str]]
_HTTPS = re.compile(
    r"https://(?:[a-z0-9-]{1,63}\.){0,9}[a-z0-9-]{1,63}(?::[0-9]{1,5})?/\S+", re.IGNORECASE | re.ASCII
)
# Outside this range lie the IPv6 forms that stand for an IPv4 address, perhaps a private one.
_GLOBAL_UNICAST = IPv6Network("2000::/3")


@dataclass(frozen=True)
class Remote:
    repository: Repository
    pin: str | None
    """The checked addresses, as git's http.curloptResolve takes them; None for a configured host."""


def resolve_host(host: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, 443, type=socket.SOCK_STREAM)]
    except socket.gaierror as error:
        if error.errno == socket.EAI_AGAIN:
            raise CollectionError(f"the name {host} could not be looked up", retryable=True) from None
        return []


def checked_remote(url: str, forges: ForgeSettings, resolve: Resolver = resolve_host) -> Remote:
    """Raises Unsupported unless the URL is HTTPS, on a public address or a host in `forges.hosts`."""
    repository = repository_of(url, forges) if _HTTPS.fullmatch(url.strip()) else None
    if repository is None:
        raise Unsupported("a repository is read only at a plain https:// URL, without credentials or query")
    host = repository.clone_url.split("/")[2]
    # Pinned, so that a second look-up by git cannot give another answer.
    pinned = ",".join(
        f"[{each}]" if ":" in each else each for each in public_addresses(host, forges, resolve)
    )
    return Remote(repository, f"{host}:443:{pinned}" if pinned else None)


def public_addresses(host: str, forges: ForgeSettings, resolve: Resolver = resolve_host) -> list[str]:
    """Raises Unsupported unless all are public. A host in `forges.hosts` is not looked up, and has none."""
    if host in forges.hosts:
        return []
    if ":" in host:
        raise Unsupported(f"{host} is not on the HTTPS port, and is not in forges.hosts")
    addresses = list(dict.fromkeys(resolve(host)))
    if not addresses:
        raise Unsupported(f"the host {host} is unknown")
    if not all(map(_is_public, addresses)):
        raise Unsupported(f"{host} is not a public address, and is not in forges.hosts")
    return addresses


def _is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address not in _GLOBAL_UNICAST or address.sixtofour):
        return False
    return address.is_global and not address.is_multicast
