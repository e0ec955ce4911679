"""Publishing's steps. Each attempt at a write rereads the ticket, as a timed-out POST may have landed."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from prefect import task

from blocks.services import current_services
from cve_agent.base.errors import CollectionError, Outdated, Unsupported
from cve_agent.decisions import grouping, patch_refs
from cve_agent.decisions.facts import Revision
from cve_agent.decisions.recall import why_unpublishable
from cve_agent.decisions.streams import Lane
from cve_agent.remedies.backport.prepare import prepare_group
from cve_agent.reporting.comment import lacks_attachment, lacks_comment, render
from cve_agent.reporting.pending import next_submission
from cve_agent.reporting.work_item import numbered
from cve_agent.result import InvestigationResult
from cve_agent.services.forges.fix import PatchRef
from cve_agent.services.store.rows import Failure, GroupBranch, StoredResult
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.tickets.ticket import Embargoed, Ticket, attachment_name
from cve_agent.services.workqueue.item import WorkItem
from tasks.collect import read_ticket, reread
from tasks.fixes import request_for
from tasks.package import source_of
from tasks.policy import step
from tasks.release_state import group_branch, keep_group_branch
from tasks.screening import members_of
from tasks.store import as_reviewed

log = logging.getLogger(f"cve_agent.{__name__}")


@dataclass(frozen=True)
class Loaded:
    stored: StoredResult
    subject: Subject
    is_closed: bool
    is_stacked: bool
    is_affected: bool
    fix_digest: str


@task(**step("load-result"))
def load_result(key: str) -> Loaded | None:
    """None if the ticket is embargoed. Raises Outdated unless its stored result still stands."""
    try:
        facts = reread(key)
    except Embargoed:
        return None
    if (stored := current_services().store.result(key)) is None:
        raise Outdated(f"the store has no result for {key}; decide it with `run` first")
    if not facts.ticket.closed and (reason := why_unpublishable(stored, facts, datetime.now(UTC))):
        raise Outdated(f"{key} has to be decided again: {reason}")
    stored = stored.model_copy(update={"result": as_reviewed(stored)})
    is_stacked, is_affected = (
        rule(stored.result, facts.claim) for rule in (grouping.is_stacked, grouping.is_affected)
    )
    return Loaded(stored, facts.subject, facts.ticket.closed, is_stacked, is_affected, facts.fix_digest)


@task(**step("read-branch"))
def read_branch(lane: Lane, tickets: Sequence[str]) -> tuple[GroupBranch, list[str]]:
    """The branch, and the tickets besides these that have to stay on it."""
    branch = group_branch(lane)
    return branch, members_of(branch, lane, tickets)


@task(**step("read-failures"))
def read_failures(keys: Sequence[str]) -> dict[str, Failure]:
    return {key: failure for key, failure in current_services().store.failures().items() if key in keys}


@task(**step("check-embargoes", retried=False))
def find_embargoed(keys: Sequence[str]) -> list[str]:
    """A ticket that cannot be read now is left to the next sweep, since its writes are made."""
    found = []
    for key in keys:
        with suppress(CollectionError):
            found += [] if read_ticket.fn(key) else [key]
    return found


@task(**step("fetch-patches"))
def recall_patches(patches: tuple[PatchRef, ...]) -> None:
    """Brings evicted patches back, so that one ticket's outage does not fail its group."""
    patch_refs.load(patches, current_services().workspace, current_services().forges)


@task(**step("stack-backports"))
def stack_backports(revision: Revision, members: Mapping[str, Loaded]) -> dict[str, InvestigationResult]:
    alone = {key: member.stored.result for key, member in members.items()}
    requests = [request_for(key, member.subject, member.stored.patches) for key, member in members.items()]
    try:
        outcomes = prepare_group(source_of(revision), requests)
    except Unsupported as obstacle:
        return {key: grouping.left_out(result, str(obstacle)) for key, result in alone.items()}
    return grouping.grouped(alone, dict(zip(members, outcomes, strict=True)))


@task(**step("submit-work-item"))
def submit_work_item(
    item: WorkItem, named: Sequence[str], package_state: str | None, branch: GroupBranch | None
) -> bool:
    """Whether the item is new. It carries whole files, so one from an older directory would undo a change."""
    services = current_services()
    if closed := [key for key in named if _open_ticket(key) is None]:
        raise Outdated(f"{', '.join(closed)} was closed or embargoed meanwhile")
    if services.packaging.state(item.package) != package_state:
        raise Outdated(f"the packaging of {item.package} changed after the change was prepared")
    # Both are kept first: a crash in between must not leave a fix on the branch unrecorded.
    if branch:
        assert services.lane
        keep_group_branch(services.lane, branch)
    submission = next_submission(item, services.store.submission(item.source_branch))
    services.store.keep_submission(item.source_branch, submission)
    item = item.model_copy(update={"package_state": package_state})
    is_new = services.merge_requests.submit(numbered(item, submission.number))
    services.store.keep_submission(item.source_branch, submission.model_copy(update={"is_confirmed": True}))
    log.info("submitted the work item" if is_new else "the work item had been submitted before")
    return is_new


@task(**step("post-comment"))
def post_comment(key: str, result: InvestigationResult, told_of: Sequence[str]) -> bool:
    """Raises Embargoed if the ticket has become so, or one that its result tells of."""
    ticket = current_services().tickets.ticket(key)
    if ticket.closed or not lacks_comment(ticket, result):
        log.info("the ticket is closed" if ticket.closed else "the ticket has this recommendation already")
        return False
    _require_public(told_of)
    current_services().ticket_writer.post_comment(key, render(result))
    log.info("posted the recommendation")
    return True


@task(**step("attach-result"))
def attach_result(key: str, result: InvestigationResult, told_of: Sequence[str]) -> bool:
    ticket = current_services().tickets.ticket(key)
    if ticket.closed or not lacks_attachment(ticket):
        return False
    _require_public(told_of)
    content = f"{result.model_dump_json(indent=2)}\n".encode()
    current_services().ticket_writer.attach(key, attachment_name(key), content)
    log.info("attached the result")
    return True


def _require_public(keys: Sequence[str]) -> None:
    for key in keys:
        current_services().require_public(key)


def _open_ticket(key: str) -> Ticket | None:
    try:
        ticket = current_services().tickets.ticket(key)
    except Embargoed:
        return None
    return None if ticket.closed else ticket
