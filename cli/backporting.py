"""A backport in one package directory, with no ticket, Prefect or model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from cve_agent.base.logs import log_scope
from cve_agent.decisions.directory import judge_directory
from cve_agent.decisions.vetting import Nomination, UpstreamCheck, operators
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.write import prepare_and_write, warn_if_cut_short
from cve_agent.result import InvestigationResult
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.local import checkout_of
from cve_agent.settings import Settings

_log = logging.getLogger("cve_agent.backport")

Writing = Literal["write", "commit"] | None
Judge = Callable[[PackageSource], InvestigationResult]


def judge(
    request: Request, places: Sequence[str], settings: Settings, source: PackageSource
) -> InvestigationResult:
    named = operators([place.strip() for place in places], settings.forges)
    if named.links and not any(fix.components for fix in request.fixes):
        request = _with_components(request, named, settings, source)
    return judge_directory(source, request, named, partial(_ask_upstream, named, settings))


def opened(directory: Path, settings: Settings) -> PackageSource:
    return PackageSource(checkout_of(directory, settings.packaging), settings.build, settings.source)


def backport_directory(
    directory: Path, decide: Judge, settings: Settings, writing: Writing
) -> InvestigationResult:
    def prepare(checkout: PackageCheckout) -> InvestigationResult:
        with PackageSource(checkout, settings.build, settings.source) as source:
            return decide(source)

    read = partial(checkout_of, directory, settings.packaging)
    checkout = read()
    with log_scope(None, checkout.name):
        if writing == "commit":
            result = _commit(read, prepare, settings)
        elif writing == "write":
            result = prepare_and_write(read, prepare)
        else:
            warn_if_cut_short(checkout)
            result = prepare(checkout)
        # Not before the write: a log kept in the package directory would count as an edit.
        _log.info("%s: %s", result.status, result.summary)
        for warning in result.warnings:
            _log.warning("%s", warning)
        _log.info("next: %s", result.next_step)
    return result


def _commit(
    read: Callable[[], PackageCheckout],
    prepare: Callable[[PackageCheckout], InvestigationResult],
    settings: Settings,
) -> InvestigationResult:
    # Imported here, so that a backport without a commit starts without the git library.
    from cve_agent.package.spec.packager import packager_of
    from cve_agent.remedies.backport.commit import prepare_and_commit

    return prepare_and_commit(read, prepare, packager_of(settings.build, read().directory))[0]


def _with_components(
    request: Request, named: Nomination, settings: Settings, source: PackageSource
) -> Request:
    from cve_agent.decisions.origin import origin_of, with_component

    origin = origin_of(source, settings.forges)
    if origin.may_be_vendored(named.links):
        origin = with_component(origin, source, named.links, (), settings.forges)
    components = origin.components_for(named.links)
    return replace(request, fixes=tuple(replace(fix, components=components) for fix in request.fixes))


def _ask_upstream(named: Nomination, settings: Settings, cve: str) -> UpstreamCheck:
    from cve_agent.base.credentials import Credentials
    from cve_agent.decisions.upstream_check import upstream_check
    from cve_agent.remedies.upstream.discovery import Discovery

    discovery = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry, Credentials())
    return upstream_check(discovery, named.links, cve)
