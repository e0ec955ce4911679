"""Turns what the user typed for --cve, --fix, --upstream and --component into a request's parts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cve_agent.base.component import Component
from cve_agent.base.errors import InputError, Unsupported
from cve_agent.base.identifiers import CVE_ID
from cve_agent.base.logs import printable
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Fix, GitRepository, is_url
from cve_agent.settings import Settings

_MAX_CVES = 100


def cves_of(typed: Sequence[str]) -> tuple[str, ...]:
    cves = tuple(
        dict.fromkeys(cve.upper() for text in typed for cve in text.replace(",", " ").split() or [""])
    )
    for cve in cves:
        if not CVE_ID.fullmatch(cve):
            raise InputError(f"{cve[:80]!r} is not a CVE id; write it like CVE-2026-1234")
    if len(cves) > _MAX_CVES:
        raise InputError(f"one fix may close at most {_MAX_CVES} CVEs")
    return cves


def fixes_at(places: Sequence[str], settings: Settings) -> tuple[Fix, ...]:
    """`places` are URLs or patch files, in apply order."""
    return tuple(fix for place in places for fix in _fixes(place, settings))


def with_upstream(fixes: Sequence[Fix], place: str | None, settings: Settings) -> tuple[Fix, ...]:
    repository = repository_at(place, settings)
    return tuple(replace(fix, repository=repository) for fix in fixes)


def for_component(fixes: Sequence[Fix], typed: str | None) -> tuple[Fix, ...]:
    if typed is None:
        return tuple(fixes)
    component = Component.parse(typed)
    if not component.name or component.name.startswith("pkg:") or not component.name.isprintable():
        raise InputError(f"--component {typed[:200]!r} is no package URL; write it like pkg:cargo/inky")
    return tuple(replace(fix, components=(component.purl(),)) for fix in fixes)


def _fixes(place: str, settings: Settings) -> list[Fix]:
    if "://" in place:
        # Imported here, because the HTTP library takes longer to load than a local backport takes to run.
        from cve_agent.base.credentials import Credentials
        from cve_agent.services.forges.client import Forges

        try:
            return Forges(settings.forges, Credentials(), settings.retry).fixes([place.strip()])
        except Unsupported as error:
            raise InputError(str(error)) from None
    try:
        with Path(place).open("rb") as stream:
            return [Fix(stream.read(MAX_PATCH_BYTES + 1), printable(Path(place).name))]
    except OSError as error:
        raise InputError(f"{place} cannot be read: {error.strerror}") from None


def repository_at(place: str | None, settings: Settings) -> GitRepository | None:
    if place is None:
        return None
    if not is_url(place):
        return Clone(Path(place))
    from cve_agent.remedies.upstream.address import checked_remote
    from cve_agent.remedies.upstream.cache import KeptRepository

    try:
        repository = KeptRepository(partial(checked_remote, place, settings.forges), settings.discovery)
        settings.retry.call(repository.fetch)
    except Unsupported as error:
        raise InputError(f"--upstream: {error}") from None
    return repository
