"""The steps that an evaluation adds to an investigation, and its page in the Prefect UI."""

from collections.abc import Callable
from functools import partial

from cve_agent.reporting.evaluation.report import EvalReport
from cve_agent.reporting.evaluation.table import sections
from cve_agent.reporting.fences import fenced
from cve_agent.services.builds.interface import Build, BuildStore
from cve_agent.services.tickets.interface import TicketReader
from cve_agent.services.tickets.ticket import Change, Ticket
from tasks.markdown import publish
from tasks.step import run_step, step


@step("read-ticket")
def read_resolved(tracker: TicketReader, key: str) -> Ticket:
    return tracker.ticket(key)


@step("read-changelog")
def read_changelog(tracker: TicketReader, key: str) -> list[Change]:
    """Read after the ticket, so that an edit between the two requests is undone too."""
    return tracker.changelog(key)


def fix_builds(store: BuildStore) -> Callable[[str], list[Build]]:
    return lambda package: run_step("find-fix-build", partial(store.builds, package))


def publish_evaluation(report: EvalReport) -> None:
    agreed = report.agreement.disposition
    description = f"{len(report.false_clears.tickets)} false clears; {agreed.count} of {agreed.total} agree"
    publish("eval", description, [f"## Evaluation: {report.mode}", *map(fenced, sections(report))])
