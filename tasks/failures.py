"""What is reported, and kept, of a ticket whose step failed for good."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cve_agent.base.errors import AgentError, CollectionError
from cve_agent.base.files import write_whole
from cve_agent.base.scratch import cache_dir
from cve_agent.decisions.facts import Facts, Notes
from cve_agent.decisions.investigation.question import InvestigationAborted
from cve_agent.decisions.verdicts import failed
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult

log = logging.getLogger(f"cve_agent.{__name__}")


@contextmanager
def knowing(facts: Facts) -> Iterator[None]:
    """Gives a failure inside it these facts for its diagnostic, unless it has later ones."""
    try:
        yield
    except AgentError as error:
        if isinstance(error, InvestigationAborted) and error.known is None:
            error.known = (
                facts.noting(Notes(tuple(error.records))).undecided().revised(model_usage=error.usage)
            )
        error.known = error.known or facts.undecided()
        raise


def failure(key: str, error: CollectionError) -> TicketOutcome:
    """Also keeps the outcome on this machine, in one file per ticket."""
    known = error.known if isinstance(error.known, InvestigationResult) else None
    outcome = TicketOutcome.failed(key, error, failed(key, error, known))
    log.error(outcome.error)
    with suppress(OSError, AgentError):
        write_whole(diagnostic_file(key), outcome.model_dump_json(indent=2).encode())
    return outcome


def diagnostic_file(key: str) -> Path:
    return cache_dir("diagnostics") / f"{key}.json"
