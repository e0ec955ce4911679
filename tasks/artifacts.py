"""The pages that a reviewer reads in the Prefect UI."""

import re
from collections.abc import Iterator
from uuid import UUID

from prefect.client.schemas.filters import ArtifactFilter

from blocks.services import current_services
from cve_agent.base.wording import first_of
from cve_agent.reporting.comment import evidence_line
from cve_agent.reporting.fences import code, fenced
from cve_agent.reporting.sweep_report import SweepReport, TicketOutcome
from cve_agent.reporting.update_text import update_sections
from cve_agent.result import BackportReport, CollectionRecord, InvestigationResult, UpdateReport
from tasks.dashboard import QUEUE_PAGE, queue_link
from tasks.markdown import link, prose, show, table, words
from tasks.runs import current_client, run_url
from tasks.server import keeps_history

_PAGE = 100


def show_ticket(outcome: TicketOutcome, run: UUID | None = None, *, awaits_group: bool = False) -> None:
    label = "failed" if outcome.error or not outcome.result else outcome.result.label
    show(f"ticket-{outcome.ticket}", f"{outcome.ticket}: {label}", _ticket_page(outcome, awaits_group), run)


def show_publication(outcomes: list[TicketOutcome], name: str) -> None:
    parts = [
        table(
            ["Ticket", "Verdict", "Written"],
            ([_ticket_link(o.ticket), _verdict(o), ", ".join(o.writes)] for o in outcomes),
        )
    ]
    parts += _failures(outcomes)
    for outcome in outcomes:
        result = outcome.result or outcome.diagnostic
        if result and result.file_actions and result.report and result.report.diff:
            state = "Submitted change" if outcome.branch else "Prepared change (not submitted)"
            where = [f"Branch: {code(outcome.branch)}"] if outcome.branch else []
            parts += [f"### {state}", *where, fenced(result.report.diff, "diff")]
    show(f"publish-{name}", f"{sum(len(outcome.writes) for outcome in outcomes)} writes", parts)


def show_review(outcomes: list[TicketOutcome]) -> None:
    rows = ([_ticket_link(o.ticket), _verdict(o), ", ".join(o.writes) or "nothing"] for o in outcomes)
    done = sum(not outcome.error for outcome in outcomes)
    parts = [table(["Ticket", "Now", "Written"], rows), *_failures(outcomes), queue_link()]
    show("review", f"{done} of {len(outcomes)} reviewed", parts)


def withdraw_pages(key: str) -> None:
    """Deletes every page that tells of the ticket."""
    if not keeps_history():
        return
    client, names = current_client(), re.compile(rf"\b{key}\b")
    for pattern in ("ticket-", "publish-", "sweep", "eval", "review", QUEUE_PAGE):
        wanted, doomed, offset = ArtifactFilter.model_validate({"key": {"like_": pattern}}), [], 0
        while pages := client.read_artifacts(artifact_filter=wanted, limit=_PAGE, offset=offset):
            doomed += [page.id for page in pages if names.search(str(page.data))]
            offset += len(pages)
        for page in doomed:
            client.delete_artifact(page)


def show_sweep(report: SweepReport) -> None:
    counts, usage = report.counts, report.model_usage
    parts = [
        queue_link(),
        report.totals,
        *([f"The model took {usage.input_tokens + usage.output_tokens} tokens."] if usage.calls else []),
        table(["Ticket", "Subject", "Verdict"], map(_sweep_row, report.tickets)),
        *_failures(report.tickets),
    ]
    show("sweep", f"{counts.attempted} attempted, {counts.prepared} prepared, {counts.failed} failed", parts)


def _failures(outcomes: list[TicketOutcome]) -> list[str]:
    failures = [f"{outcome.ticket}: {outcome.error}" for outcome in outcomes if outcome.error]
    return ["### Failures", prose(failures)] if failures else []


def _ticket_page(outcome: TicketOutcome, awaits_group: bool) -> Iterator[str]:
    result = outcome.result or outcome.diagnostic
    yield f"## {_ticket_link(outcome.ticket)}: {result.label if result else 'failed'}"
    if outcome.error and not (result and outcome.error == result.summary):
        yield from ("### Failure", prose([outcome.error]))
    if result is None:
        return
    yield _facts(outcome, result)
    yield words(result.summary)
    if awaits_group:
        yield "Nothing is written yet. The change is made when its package's group is published."
    elif result.next_step:
        yield from ("### Next step", words(result.next_step))
    if result.proof:
        yield from (
            "### Proof",
            prose(f"{number}. {how}" for number, how in result.proof.obligations.items()),
        )
    if result.evidence:
        yield from ("### Evidence", prose(map(evidence_line, result.evidence)))
    if result.update:
        yield from _update_sections(result.update, result.commit_message, outcome)
    if result.backport and not awaits_group:
        yield from _backport_sections(result.backport, result.commit_message, outcome)
    if result.collection_records:
        yield from ("### Collection records", prose(map(_record_line, result.collection_records)))


def _facts(outcome: TicketOutcome, result: InvestigationResult) -> str:
    facts = {
        "Package": words(result.built_nvr or result.package),
        "Stream": words(result.stream),
        "CVE": words(", ".join(result.cves)),
        "Confidence": f"{result.confidence}, by {result.decided_by}"
        + (" (cached)" if outcome.cached else ""),
        "Priority": words(str(result.priority or "")),
        "Review": words(f"{result.review.decision} by {result.review.signature}") if result.review else "",
        "VEX": result.vex_justification or "",
        "Written": _written(outcome),
        "Branch": code(outcome.branch),
        "Model": f"{result.model_usage.calls} calls" if result.model_usage.calls else "",
    }
    return "<br>".join(f"**{name}:** {value}" for name, value in facts.items() if value)


def _record_line(record: CollectionRecord) -> str:
    outcome = record.outcome + (", retryable" if record.retryable else "")
    provenance = "; ".join(f"{name}: {value}" for name, value in record.provenance.items())
    return f"[{outcome}] {record.step}: {record.detail}" + (f" ({provenance})" if provenance else "")


def _update_sections(report: UpdateReport, message: str | None, outcome: TicketOutcome) -> Iterator[str]:
    for heading, lines in (update_sections(report) | {"Caveats": report.caveats}).items():
        yield from (f"### {heading}", prose(lines)) if lines else ()
    yield from _change_sections(report, message, outcome) if report.closes else ()


def _change_sections(
    report: BackportReport | UpdateReport, message: str | None, outcome: TicketOutcome
) -> Iterator[str]:
    if report.diff:
        heading = "Submitted change" if outcome.branch else "Prepared change (not submitted by this run)"
        # The message names each ticket of a group, so that an embargo on any of them finds this page.
        yield from (f"### {heading}", *([prose([message])] if message else []), fenced(report.diff, "diff"))
    elif outcome.publish_run:
        yield f"The group's change is on the page of {_run_link('its publish run', outcome.publish_run)}."


def _backport_sections(report: BackportReport, message: str | None, outcome: TicketOutcome) -> Iterator[str]:
    if report.differences or report.caveats:
        yield from ("### Differences from upstream, and caveats", prose(report.differences + report.caveats))
    yield from _change_sections(report, message, outcome) if report.patches or report.diff else ()
    if report.head_start:
        yield "### Head start"
        yield prose(f"[{hunk.state}] {hunk.path} {hunk.hunk}\n  {hunk.reason}" for hunk in report.head_start)
    for hunk in report.head_start:
        if hunk.nearest_code:
            yield f"Nearest code, {code(hunk.path)} from line {hunk.nearest_line}:"
            yield fenced(hunk.nearest_code)


def _sweep_row(outcome: TicketOutcome) -> list[str]:
    result = outcome.result or outcome.diagnostic
    run = _run_link("run", outcome.flow_run) if outcome.flow_run else link("cached", outcome.decided_in)
    subject = [result.package, result.stream, first_of(result.cves, 3)] if result else []
    notes = [
        _verdict(outcome),
        f"priority {result.priority.priority:.2f}" if result and result.priority else "",
        f"written: {_written(outcome)}" if outcome.publish_run else "",
        f"conflicts with {first_of(outcome.conflicts_with, 5)}" if outcome.conflicts_with else "",
    ]
    return [
        f"{_ticket_link(outcome.ticket)}<br>{run}",
        "<br>".join(words(each) for each in subject if each),
        "<br>".join(filter(None, notes)),
    ]


def _verdict(outcome: TicketOutcome) -> str:
    return outcome.result.label if outcome.result else "**failed**"


def _written(outcome: TicketOutcome) -> str:
    return (
        _run_link(", ".join(outcome.writes) or "nothing new", outcome.publish_run)
        if outcome.publish_run
        else ""
    )


def _run_link(label: str, run: str) -> str:
    return link(label, run_url(run))


def _ticket_link(key: str) -> str:
    tracker = current_services().tracker_url
    return link(key, tracker and f"{tracker}/browse/{key}")
