"""The step that settles a package's tickets by one update, where the `remedy` setting allows that."""

from collections.abc import Mapping

from prefect import task

from blocks.services import current_services
from cve_agent.base.errors import Unsupported
from cve_agent.decisions.facts import Revision
from cve_agent.decisions.origin import origin_of
from cve_agent.decisions.remedy import Candidate, with_update
from cve_agent.remedies.update.download import Downloads
from cve_agent.remedies.update.request import Flaw, UpdateRequest
from cve_agent.result import InvestigationResult
from tasks.fixes import request_for
from tasks.package import source_of
from tasks.policy import step
from tasks.writes import Loaded


@task(**step("prepare-update"))
def prepare_update(
    revision: Revision, members: Mapping[str, Loaded], backported: Mapping[str, InvestigationResult]
) -> dict[str, InvestigationResult]:
    services = current_services()
    settings = services.settings
    try:
        source = source_of(revision)
        home = source.spec.builds[0].url
    except Unsupported:
        return dict(backported)  # Each result gives that reason already.
    if (policy := settings.remedy.policy(revision.package)) is None:
        return dict(backported)
    upstream = origin_of(source, settings.forges).upstream
    limits = (settings.packaging.max_download_mib, settings.source.cache_mib)
    request = UpdateRequest(
        folder=services.workspace and services.workspace / "archives",
        download=Downloads(upstream, home, settings.forges, settings.retry, *limits),
        repository=services.discovery.repository_of(upstream),
        adapt=settings.backport.adapt,
    )
    candidates = {
        key: Candidate(flaw, member.is_affected)
        for key, member in members.items()
        if (flaw := _flaw(key, member))
    }
    return with_update(source, policy, candidates, backported, request)


def _flaw(key: str, member: Loaded) -> Flaw | None:
    stored = member.stored
    if stored.releases is None:
        return None
    fixes = request_for(key, member.subject, stored.patches).fixes
    return Flaw(
        stored.result.cves[0], fixes, stored.releases.stated, stored.releases.ranges, key, stored.fix_doubt
    )
