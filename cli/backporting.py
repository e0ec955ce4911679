"""A backport in one package directory, with no ticket, Prefect or model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cve_agent.decisions.directory import judge_directory
from cve_agent.decisions.vetting import Nomination, UpstreamCheck, operators
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.result import InvestigationResult
from cve_agent.settings import Settings


def judge(
    request: Request, places: Sequence[str], settings: Settings, source: PackageSource
) -> InvestigationResult:
    named = operators([place.strip() for place in places], settings.forges)
    if named.links and not any(fix.components for fix in request.fixes):
        request = _with_components(request, named, settings, source)
    return judge_directory(source, request, named, partial(_ask_upstream, named, settings))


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
