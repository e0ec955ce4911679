"""The steps that erase what was kept of a ticket that is embargoed, or may be."""

import logging
from contextlib import suppress

from prefect import task

from blocks.services import current_services
from cve_agent.base.errors import AgentError, CollectionError
from cve_agent.services.branches.locks import Busy
from cve_agent.services.branches.repository import Refused
from cve_agent.services.workqueue.branch import withdraw_ticket
from tasks.artifacts import withdraw_pages
from tasks.collect import read_ticket
from tasks.failures import diagnostic_file
from tasks.policy import step
from tasks.release_state import migrate_ticket
from tasks.store import void_submission

log = logging.getLogger(f"cve_agent.{__name__}")


@task(**step("forget-tickets"))
def forget_tickets(keys: list[str]) -> None:
    """Erases whatever was kept of these tickets before their embargo."""
    for key in keys:
        current_services().store.forget_reviews(key)
        current_services().store.forget_history(key)
        _forget(key)


def forget_unreadable(key: str, error: CollectionError) -> None:
    """An embargo can hide a ticket from our account, but so can a lost permission.

    So people's decisions stay, as no run could make them again. A workspace's missing file is no embargo, so
    its VEX statements stay too.
    """
    if error.status:
        current_services().store.forget_history(key)
    _forget(key)


def _forget(key: str) -> None:
    _withdraw_descriptions(key)
    void_submission(key)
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
def check_departed(queue: list[str]) -> None:
    """Erases the stored tickets that have left the queue and cannot be read."""
    store = current_services().store
    for key in sorted(store.queued().difference(queue)):
        try:
            ticket = read_ticket.fn(key)
        except CollectionError as error:
            if not error.retryable:
                forget_unreadable(key, error)
            continue
        if ticket:
            store.mark_left(key)
        else:
            forget_tickets.fn([key])
