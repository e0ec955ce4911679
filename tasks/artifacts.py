"""The pages that a reviewer reads in the Prefect UI."""

from collections.abc import Iterator

from prefect.settings import get_current_settings

from cve_agent.reporting.comment import evidence_line
from cve_agent.reporting.fences import code, fenced
from cve_agent.reporting.sweep_report import SweepReport, TicketOutcome
from cve_agent.result import BackportReport, CollectionRecord, InvestigationResult
from tasks.markdown import link, prose, publish, table


def publish_ticket(outcome: TicketOutcome, jira_url: str | None) -> None:
    result = outcome.result or outcome.diagnostic
    assert result
    description = f"{outcome.ticket}: {'failed' if outcome.error else result.label}"
    publish(f"ticket-{outcome.ticket}", description, _ticket_page(outcome, result, jira_url))


def publish_sweep(report: SweepReport, jira_url: str | None) -> None:
    counts, usage = report.counts, report.model_usage
    tokens = usage.input_tokens + usage.output_tokens
    totals = {
        "Scanned": counts.scanned,
        "Attempted": counts.attempted,
        "Failed": counts.failed,
        "Prepared": counts.prepared,
        "Cached": counts.cached,
        "Deferred": counts.deferred,
        "Embargoed": counts.skipped_embargoed,
        "Analyzed": counts.skipped_analyzed,
        "Out of scope": counts.skipped_out_of_scope,
    }
    header = ["Ticket", "Package", "CVE", "Priority", "Verdict", "Written", "Conflicts with", "Run"]
    parts = [
        table(list(totals), [[str(count) for count in totals.values()]]),
        f"Model: {usage.calls} calls, {tokens} tokens, ${usage.cost_usd:.4f}.",
        table(header, (_sweep_row(outcome, jira_url) for outcome in report.tickets)),
    ]
    if failures := [f"{outcome.ticket}: {outcome.error}" for outcome in report.tickets if outcome.error]:
        parts += ["### Failures", prose(failures)]
    publish(
        "sweep", f"{counts.attempted} attempted, {counts.prepared} prepared, {counts.failed} failed", parts
    )


def _ticket_page(outcome: TicketOutcome, result: InvestigationResult, jira_url: str | None) -> Iterator[str]:
    yield f"## {_ticket_link(outcome.ticket, jira_url)}: {result.label}"
    facts = {
        "Package": code(result.built_nvr or result.package),
        "CVE": code(", ".join(result.cves)),
        "Confidence": f"{result.confidence}, by {result.decided_by}"
        + (" (cached)" if outcome.cached else ""),
        "Priority": code(result.priority),
        "VEX": result.vex_justification or "",
        "Written": ", ".join(outcome.writes),
        "Model": f"{result.model_usage.calls} calls" if result.model_usage.calls else "",
    }
    shown = {name: value for name, value in facts.items() if value}
    yield table(list(shown), [list(shown.values())])
    if outcome.error and outcome.error != result.summary:
        yield from ("### Failure", prose([outcome.error]))
    yield prose([result.summary])
    if result.next_step:
        yield from ("### Next step", prose([result.next_step]))
    if result.evidence:
        yield from ("### Evidence", prose(map(evidence_line, result.evidence)))
    if result.backport:
        yield from _backport_sections(result.backport)
    if result.collection_records:
        yield from ("### Collection records", prose(map(_record_line, result.collection_records)))


def _record_line(record: CollectionRecord) -> str:
    outcome = record.outcome + (", retryable" if record.retryable else "")
    provenance = "; ".join(f"{name}: {value}" for name, value in record.provenance.items())
    return f"[{outcome}] {record.step}: {record.detail}" + (f" ({provenance})" if provenance else "")


def _backport_sections(report: BackportReport) -> Iterator[str]:
    if report.differences or report.caveats:
        yield from ("### Differences from upstream, and caveats", prose(report.differences + report.caveats))
    if report.diff:
        yield from ("### Prepared change", fenced(report.diff, "diff"))
    if report.head_start:
        yield "### Head start"
        rows = (
            [code(hunk.path), code(hunk.hunk), hunk.state, code(hunk.reason)] for hunk in report.head_start
        )
        yield table(["File", "Hunk", "State", "Reason"], rows)
    for hunk in report.head_start:
        if hunk.nearest_code:
            yield f"Nearest code, {code(hunk.path)} from line {hunk.nearest_line}:"
            yield fenced(hunk.nearest_code)


def _sweep_row(outcome: TicketOutcome, jira_url: str | None) -> list[str]:
    result = outcome.result or outcome.diagnostic
    ui = get_current_settings().ui_url
    return [
        _ticket_link(outcome.ticket, jira_url),
        code(result and result.package),
        code(result and ", ".join(result.cves)),
        f"{result.priority.priority:.2f}" if result and result.priority else "",
        outcome.result.label if outcome.result else "**failed**",
        ", ".join(outcome.writes),
        ", ".join(outcome.conflicts_with),
        link("open", f"{ui}/runs/flow-run/{outcome.flow_run}") if outcome.flow_run else "cached",
    ]


def _ticket_link(key: str, jira_url: str | None) -> str:
    return link(key, jira_url and f"{jira_url}/browse/{key}")
