"""The steps that read and write a ticket's row in the store."""

from contextlib import suppress
from datetime import UTC, datetime

from prefect import task
from prefect.runtime import flow_run

from blocks.services import current_services
from cve_agent.base.errors import CollectionError
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.recall import is_reused
from cve_agent.decisions.reviews import build_named_by, reviewed
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.reporting.vex.history import with_finding
from cve_agent.result import InvestigationResult, Verdict
from cve_agent.services.store.rows import Decision, Failure, StoredResult, StoredReview
from tasks.package import match_latest_build
from tasks.policy import step
from tasks.queue import with_priority
from tasks.release_state import migrate_ticket
from tasks.runs import run_url


@task(**step("read-cache"))
def read_cache(key: str, fingerprint: str, *, refresh: bool) -> StoredResult | None:
    store = current_services().store
    if (stored := store.result(key)) is None:
        migrate_ticket(key)
        return None
    if not is_reused(stored, fingerprint, datetime.now(UTC), refresh=refresh, run=flow_run.id):
        return None
    store.keep_result(key, stored.model_copy(update={"flow_run": flow_run.id}))
    return stored


@task(**step("store-result"))
def store_result(decision: Decision, facts: Facts) -> StoredResult:
    """The result comes last, so that a kill leaves nothing of it for a later run to take as done."""
    services, key = current_services(), facts.ticket.key
    stored = StoredResult(
        **dict(decision) | {"basis": facts.basis, "fix_digest": facts.fix_digest},
        fingerprint=facts.fingerprint(services.method),
        package_state=facts.shipped.package_state,
        stored=datetime.now(UTC),
        flow_run=flow_run.id,
        run_url=run_url(),
    )
    store = services.store
    for review in facts.reviews:
        if review.news is None:
            is_for_latest = review.basis.build == facts.basis.build
            built = build_named_by(review.status, facts, match_latest_build(facts)) if is_for_latest else None
            keep_reviews({key: review.model_copy(update={"news": stored.news, "built_nvr": built})})
    if stored.fixed_release:
        store.keep_state(key, fixed_release=stored.fixed_release)
    store.update_history(key, lambda history: with_finding(history, stored))
    store.keep_result(key, stored)
    return stored


def keep_reviews(reviews: dict[str, StoredReview]) -> None:
    for key, review in reviews.items():
        if review.decision != "approval" and review.status is not Verdict.NEEDS_CHANGE:
            void_submission(key)
    current_services().store.keep_reviews(reviews)


def void_submission(key: str) -> None:
    """Nobody is to be told to merge a branch that holds this ticket's fix."""
    store = current_services().store
    if own := store.state(key).submitted:
        for member in own.tickets:
            if (last := store.state(member).submitted) and last.branch == own.branch:
                store.keep_state(member, submitted=last.model_copy(update={"is_void": True}))


def as_reviewed(stored: StoredResult) -> InvestigationResult:
    assert stored.result.ticket
    return with_priority(reviewed(stored, current_services().store.reviews(stored.result.ticket)))


def note_failure(key: str, *, is_passing: bool) -> None:
    """Not a step: if the store is what failed, the ticket's own error is the one to report."""
    failure: Failure = "passing" if is_passing else "lasting"
    with suppress(CollectionError):
        current_services().store.keep_failure(key, failure)


def note_outcome(outcome: TicketOutcome, *, is_alone: bool) -> None:
    """For the dashboard, and likewise no step. A ticket that was shown alone has left its group."""
    key, store = outcome.ticket, current_services().store
    with suppress(CollectionError):
        if not store.has_row(key):
            return  # It has just been erased.
        before = store.state(key)
        changes = {
            "first_seen": before.first_seen or datetime.now(UTC),
            "error": outcome.error,
            "error_url": outcome.error and run_url(outcome.flow_run),
            "outdated": None,
            "group": None if is_alone and outcome.result else before.group,
        }
        if before.model_copy(update=changes) != before:
            store.keep_state(key, **changes)
