"""A backport in one package directory, with no ticket, Prefect or model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cve_agent.base.errors import InputError, Unsupported
from cve_agent.base.identifiers import CVE_ID
from cve_agent.base.logs import log_scope, printable
from cve_agent.decisions.directory import judge_directory
from cve_agent.decisions.vetting import Nomination, UpstreamCheck, operators
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.write import prepare_and_write, warn_if_cut_short
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.result import InvestigationResult
from cve_agent.services.forges.fix import MAX_PATCH_BYTES, Fix, GitRepository, is_url
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.local import checkout_of
from cve_agent.settings import Settings

_log = logging.getLogger("cve_agent.backport")


def backport_directory(
    directory: Path,
    cve: str,
    places: Sequence[str],
    settings: Settings,
    *,
    upstream: str | None,
    summary: str,
    write: bool,
) -> InvestigationResult:
    """`places` are URLs or patch files, in apply order."""
    cve = cve.strip().upper()
    if not CVE_ID.fullmatch(cve):
        raise InputError(f"{cve[:80]!r} is not a CVE id; write it like CVE-2026-1234")
    if not any(directory.glob("*.spec")):
        raise InputError(f"{directory} holds no spec file; name the package's own directory")
    read = partial(checkout_of, directory, settings.packaging)
    checkout = read()
    repository = None if upstream is None else _repository(upstream, settings)
    request = Request(
        (cve,),
        tuple(replace(fix, repository=repository) for place in places for fix in _fixes(place, settings)),
        title=summary,
        adapt=settings.backport.adapt,
    )
    named = operators([place.strip() for place in places], settings.forges)
    with log_scope(None, checkout.name):
        if write:
            result = prepare_and_write(read, lambda current: _result(current, request, named, settings))
        else:
            warn_if_cut_short(checkout)
            result = _result(checkout, request, named, settings)
        # Not before the write: a log kept in the package directory would count as an edit.
        _log.info("%s: %s", result.status, result.summary)
    return result


def _result(
    checkout: PackageCheckout, request: Request, named: Nomination, settings: Settings
) -> InvestigationResult:
    with PackageSource(checkout, settings.build, settings.source) as source:
        return judge_directory(
            source, request, named, partial(_ask_upstream, named, request.cves[0], settings)
        )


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


def _repository(place: str, settings: Settings) -> GitRepository:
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


def _ask_upstream(named: Nomination, cve: str, settings: Settings) -> UpstreamCheck:
    from cve_agent.base.credentials import Credentials
    from cve_agent.decisions.upstream_check import upstream_check
    from cve_agent.remedies.upstream.discovery import Discovery

    discovery = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry, Credentials())
    return upstream_check(discovery, named.links, cve)
