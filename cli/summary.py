"""The readable summaries that go to stderr."""

import shutil
import sys
import textwrap

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cve_agent.base.logs import printable
from cve_agent.reporting.dashboard.report import HEADINGS, QueueReport
from cve_agent.reporting.sweep_report import SweepReport, TicketOutcome

_PIPED_WIDTH = 110
_PER_GROUP = 15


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
    print(report.totals, file=sys.stderr)


def show_queue(report: QueueReport) -> None:
    width = shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns
    for need, heading in HEADINGS.items():
        items = report.of(need)
        lines = [f"{heading} ({len(items)})"] if items else []
        for item in items[:_PER_GROUP]:
            priority = "" if item.priority is None else f", priority {item.priority:.2f}"
            subject = " ".join(filter(None, [item.pinned, item.package, *item.cves[:3]]))
            lines.append(printable(f"  {subject} (age: {item.age}{priority})"))
            for text in (item.reason, f"Next: {item.next_step}") if need != "settled" else (item.reason,):
                lines += textwrap.wrap(
                    printable(text), width, initial_indent="    ", subsequent_indent="    ", max_lines=4
                )
        lines += [f"  and {len(items) - _PER_GROUP} more"] if items[_PER_GROUP:] else []
        print(*lines, sep="\n", end="\n\n" * bool(lines), file=sys.stderr)
    print(report.totals, file=sys.stderr)
