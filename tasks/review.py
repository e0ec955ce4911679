"""The steps of a review."""

from collections.abc import Mapping
from datetime import UTC, datetime

from prefect import task

from blocks.services import current_services
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import Facts
from cve_agent.reporting.reviewing import Request, concerned, decisions, require_unchanged
from cve_agent.reporting.shown import Shown, shown
from tasks.collect import reread
from tasks.policy import step
from tasks.store import keep_reviews


def read_shown(key: str) -> Shown:
    """Not a step: it holds whole files, which Prefect would walk."""
    (found,) = shown(current_services().store, [key])
    return found


@task(**step("check-evidence"))
def check_evidence(key: str, request: Request) -> dict[str, Facts]:
    """Of each ticket that the decision is about. Raises EvidenceChanged, or Embargoed."""
    facts = {}
    for name, rows in concerned(request, read_shown(key)).items():
        facts[name] = reread(name)
        require_unchanged(rows, facts[name])
    return facts


@task(**step("record-review"))
def record_review(
    key: str, request: Request, pin: str | None, facts: Mapping[str, Facts], match: BuildMatch | None
) -> bool:
    """Whether the decision is new. Raises NotReviewed."""
    reviews = decisions(request, read_shown(key), pin, facts, match, datetime.now(UTC))
    keep_reviews(reviews)
    return bool(reviews)
