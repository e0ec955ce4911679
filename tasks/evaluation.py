"""The steps that an evaluation adds to an investigation, and its page in the Prefect UI."""

from collections.abc import Iterator

from prefect import task

from blocks.services import current_services
from cve_agent.reporting.batch import in_key_order
from cve_agent.reporting.evaluation.decision import last_finding
from cve_agent.reporting.evaluation.report import EvalReport
from cve_agent.reporting.evaluation.score import Score
from cve_agent.reporting.evaluation.table import (
    CONFIDENCE,
    ROUTES,
    TICKETS,
    confidence_rows,
    sections,
    unscored,
)
from cve_agent.services.builds.interface import Build
from cve_agent.services.store.rows import StoredReview
from cve_agent.services.tickets.ticket import FieldChange
from tasks.markdown import bullets, show, table, words
from tasks.policy import step


@task(**step("read-changelog"))
def read_changelog(key: str) -> list[FieldChange]:
    """Read after the ticket, so that an edit between the two requests is undone too."""
    return current_services().tickets.changelog(key)


@task(**step("find-fix-build"))
def find_fix_builds(package: str) -> list[Build]:
    return current_services().builds.builds(package)


@task(**step("find-reviewed"))
def find_reviewed() -> list[str]:
    store = current_services().store
    return in_key_order(key for key in store.reviewed() if last_finding(store.reviews(key)))


@task(**step("read-review"))
def read_review(key: str) -> StoredReview | None:
    return last_finding(current_services().store.reviews(key))


def show_evaluation(report: EvalReport) -> None:
    agreed = report.agreement.disposition
    description = f"{len(report.false_clears.tickets)} false clears; {agreed.count} of {agreed.total} agree"
    show("eval", description, [f"## Evaluation: {report.mode}", *_page(report)])


def _page(report: EvalReport) -> Iterator[str]:
    """The command's wide columns become narrow tables."""
    routes = (
        [route, verdict, str(count)]
        for route, row in report.confusion.items()
        for verdict, count in row.items()
    )
    tables = {
        ROUTES: [table(["People", "Agent", "Tickets"], routes)],
        CONFIDENCE: [table(["Confidence", "Disposition", "Route"], confidence_rows(report))],
        TICKETS: [
            table(["Ticket", "People", "Agent", "Outcome"], map(_row, report.tickets)),
            bullets(unscored(report)),
        ],
    }
    for heading, lines in sections(report).items():
        yield from (f"### {heading}", *tables.get(heading, [bullets(lines)]))


def _row(score: Score) -> list[str]:
    outcome = "agrees" if score.disposition_agrees else "disagrees"
    if score.false_clear:
        outcome = "**false clear**"
    elif score.disposition_agrees and score.route_agrees is False:
        outcome = "same ending, other route"
    people = "<br>".join(map(words, filter(None, [score.expected_route, score.expected_disposition])))
    proposed = f"<br>proposes {score.proposal.status}" if score.proposal else ""
    return [score.ticket, people, f"{score.verdict}{proposed}", outcome]
