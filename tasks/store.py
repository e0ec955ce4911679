"""The steps that read and write a ticket's row in the store."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

from prefect import task
from prefect.runtime import flow_run

from blocks.services import current_services
from cve_agent.base.errors import AgentError, CollectionError
from cve_agent.decisions.recall import is_reused
from cve_agent.services.branches.locks import Busy
from cve_agent.services.branches.repository import Refused
from cve_agent.services.store.rows import Decision, Failure, StoredResult
from cve_agent.services.workqueue.branch import withdraw_ticket
from tasks.artifacts import withdraw_pages
from tasks.collect import read_ticket
from tasks.failures import diagnostic_file
from tasks.policy import step
from tasks.release_state import migrate_ticket

log = logging.getLogger(f"cve_agent.{__name__}")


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
def store_result(decision: Decision, fingerprint: str, package_state: str | None) -> StoredResult:
    assert decision.result.ticket
    stored = StoredResult(
        **dict(decision),
        fingerprint=fingerprint,
        package_state=package_state,
        stored=datetime.now(UTC),
        flow_run=flow_run.id,
    )
    current_services().store.keep_result(decision.result.ticket, stored)
    return stored


def note_failure(key: str, *, is_passing: bool) -> None:
    """Not a step: if the store is what failed, the ticket's own error is the one to report."""
    failure: Failure = "passing" if is_passing else "lasting"
    with suppress(CollectionError):
        current_services().store.keep_failure(key, failure)


@task(**step("forget-tickets"))
def forget_tickets(keys: list[str]) -> None:
    """Erases whatever was kept of these tickets before their embargo."""
    for key in keys:
        _withdraw_descriptions(key)
        was_kept = [current_services().store.forget(key), migrate_ticket(key)]
        with suppress(OSError, AgentError):
            diagnostic_file(key).unlink()
            was_kept.append(True)
        if any(was_kept):
            withdraw_pages(key)


def _withdraw_descriptions(key: str) -> None:
    """A checkout that cannot be reached must not keep the rest from being erased."""
    services = current_services()
    try:
        stored = services.store.result(key)
        if not (package := stored and stored.result.package):
            return
        # The ticket may have been another stream's before.
        trees = [services.whole.tree_of(stream, package) for stream in services.streams.known or [None]]
        roots = {
            tree.checkouts().root_of(package) for tree in trees if tree.settings.packaging.is_for_branches
        }
    except AgentError as error:
        log.warning("%s may still be in a branch's description: %s", key, error)
        return
    for root in sorted(roots):
        try:
            withdraw_ticket(root, key)
        except Busy as error:
            log.warning("%s may still be in a branch's description: %s", key, error)
        except Refused:
            # Then the agent has made no branch there either.
            continue


@task(**step("check-departed"))
def find_hidden(queue: list[str]) -> list[str]:
    """The stored tickets that have left the queue and cannot be read, as an embargo may hide a ticket."""
    store, hidden = current_services().store, []
    for key in sorted(store.queued().difference(queue)):
        try:
            if read_ticket.fn(key):
                store.mark_left(key)
            else:
                hidden.append(key)
        except CollectionError as error:
            hidden += [] if error.retryable else [key]
    return hidden
