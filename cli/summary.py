"""The readable summaries that go to stderr."""

import sys

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cve_agent.base.logs import printable
from cve_agent.reporting.sweep_report import SweepReport, TicketOutcome

_PIPED_WIDTH = 110


def show_tickets(outcomes: list[TicketOutcome]) -> None:
    table = Table("Ticket", "Package", "Verdict", "Why, and what comes next", show_lines=True)
    for column in table.columns:
        column.overflow = "fold"
    for outcome in outcomes:
        result = outcome.result or outcome.diagnostic
        verdict = outcome.result.label if outcome.result else "failed"
        notes: list[str | None] = (
            [outcome.result.summary, f"Next: {outcome.result.next_step}"]
            if outcome.result
            else [outcome.error]
        )
        notes += (f"Warning: {warning}" for warning in (outcome.result.warnings if outcome.result else ()))
        if outcome.conflicts_with:
            notes.append(f"Conflicts with {', '.join(outcome.conflicts_with)}; --group combines them.")
        if outcome.writes:
            notes.append(f"Written: {', '.join(outcome.writes)}.")
        table.add_row(
            outcome.ticket,
            Text("\n".join(filter(None, [result.package, result.stream])) if result else ""),
            Text(verdict.replace(", ", ",\n") + ("\n(cached)" if outcome.cached else "")),
            Text("\n".join(printable(note) for note in notes if note)),
        )
    if outcomes:
        Console(file=sys.stderr, width=None if sys.stderr.isatty() else _PIPED_WIDTH).print(table)


def show_sweep(report: SweepReport) -> None:
    show_tickets(report.tickets)
    counts, usage = report.counts, report.model_usage
    parts = {
        "attempted": counts.attempted,
        "from the cache": counts.cached,
        "beyond the limit": counts.deferred,
        "skipped as embargoed": counts.skipped_embargoed,
        "skipped as analyzed": counts.skipped_analyzed,
        "skipped as out of scope": counts.skipped_out_of_scope,
    }
    line = ", ".join(f"{count} {name}" for name, count in parts.items() if count) or "nothing to do"
    model = f" Model: {usage.calls} calls, ${usage.cost_usd:.4f}." if usage.calls else ""
    print(
        f"{counts.scanned} tickets: {line}. Prepared: {counts.prepared}. Failed: {counts.failed}.{model}",
        file=sys.stderr,
    )
