"""The steps that an evaluation adds to an investigation, and its page in the Prefect UI."""

from prefect import task

from blocks.services import current_services
from cve_agent.reporting.evaluation.report import EvalReport
from cve_agent.reporting.evaluation.table import sections
from cve_agent.reporting.fences import fenced
from cve_agent.services.builds.interface import Build
from cve_agent.services.tickets.ticket import FieldChange
from tasks.markdown import show
from tasks.policy import step


@task(**step("read-changelog"))
def read_changelog(key: str) -> list[FieldChange]:
    """Read after the ticket, so that an edit between the two requests is undone too."""
    return current_services().tickets.changelog(key)


@task(**step("find-fix-build"))
def find_fix_builds(package: str) -> list[Build]:
    return current_services().builds.builds(package)


def show_evaluation(report: EvalReport) -> None:
    agreed = report.agreement.disposition
    description = f"{len(report.false_clears.tickets)} false clears; {agreed.count} of {agreed.total} agree"
    show("eval", description, [f"## Evaluation: {report.mode}", *map(fenced, sections(report))])
