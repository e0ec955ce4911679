"""Outcomes for tickets that end without a verdict of their own."""

import logging
from contextlib import suppress

from cve_agent.base.errors import CollectionError
from cve_agent.base.files import write_whole
from cve_agent.base.scratch import cache_dir
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult, Verdict
from tasks.case import Case

log = logging.getLogger(f"cve_agent.{__name__}")
_MAX_MESSAGE = 1000


def embargoed(key: str) -> TicketOutcome:
    log.info("skipped: the ticket is embargoed")
    result = InvestigationResult(
        ticket=key,
        package=None,
        cves=[],
        status=Verdict.NEEDS_HUMAN,
        confidence="high",
        summary="The ticket is embargoed, so the agent does not work on it.",
        next_step="Handle it under the embargo process.",
    )
    return TicketOutcome(ticket=key, result=result)


def failure(case: Case, error: CollectionError, verdict: InvestigationResult | None = None) -> TicketOutcome:
    """Also keeps the outcome on this machine, in one file per ticket."""
    step = error.step or "collect"
    message = f"{step} failed: {error}"[:_MAX_MESSAGE]
    case.record(step, "failure", str(error), retryable=error.retryable)
    advice = "Run it again later." if error.retryable else "Mend the cause, then run it again."
    diagnostic = verdict or case.result(message, f"{advice} The ticket stays eligible.", Verdict.ERROR)
    outcome = TicketOutcome(ticket=case.key, error=message, retryable=error.retryable, diagnostic=diagnostic)
    log.error(message)
    with suppress(OSError):
        write_whole(cache_dir("diagnostics") / f"{case.key}.json", outcome.model_dump_json(indent=2).encode())
    return outcome
