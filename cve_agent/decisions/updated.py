"""The verdict that an update gives."""

from collections.abc import Sequence

from cve_agent.package.product import readable_product
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.prepare import Update
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.result import CollectionRecord, Evidence, InvestigationResult, Verdict


def update_result(
    source: PackageSource, request: UpdateRequest, update: Update, records: Sequence[CollectionRecord]
) -> InvestigationResult:
    """For one package directory, on the operator's word that it is to move."""
    base = InvestigationResult(
        ticket=None,
        package=source.name,
        cves=request.cves,
        status=Verdict.NEEDS_HUMAN,
        confidence="low",
        summary=update.summary,
        next_step=update.next_step,
        update=update.report,
        product=readable_product(source),
        collection_records=[source.record(), *records],
    )
    return prepared(base, update) if update.file_actions else base


def prepared(base: InvestigationResult, update: Update) -> InvestigationResult:
    report = update.report
    shown = (Evidence(kind="fix_check", detail=f"{each.cve}: {each.reason}.") for each in report.closes)
    is_plain = not report.caveats and all(patch.fate != "refreshed" for patch in report.patches)
    return base.revised(
        status=Verdict.NEEDS_CHANGE,
        confidence="high" if is_plain else "medium",
        next_step=update.next_step,
        evidence=[*base.evidence, *shown],
        file_actions=update.file_actions,
        commit_message=update.commit_message,
        update=report,
    )
