"""The global concurrency limits, which hold across every sweep and worker of a Prefect server."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from zlib import crc32

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate
from prefect.concurrency.sync import concurrency
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.settings import get_current_settings

from blocks.services import current_services
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.pending import stored_branch
from cve_agent.settings import LimitSettings
from tasks.server import keeps_history

TICKETS = "cve-agent-tickets"
MODEL_CALLS = "cve-agent-model-calls"
# Prefect's minimum; a killed run's slots are free again this long after it last renewed them.
_LEASE_SECONDS = 60
# Tickets share a fixed set of locks, because a limit per ticket could never be deleted safely.
_TICKET_LOCKS = 64


def ensure_limits(limits: LimitSettings) -> None:
    _ensure(TICKETS, limits.tickets)
    _ensure(MODEL_CALLS, limits.model_calls)


def ticket_slot(keys: Iterable[str], limits: LimitSettings) -> AbstractContextManager[None]:
    """Wait for a free slot, and until no other run works on any of these tickets."""
    _ensure(TICKETS, limits.tickets)
    return concurrency([TICKETS, *_locks(keys)], strict=True, lease_duration=_LEASE_SECONDS)


def ticket_locks(keys: Iterable[str], group: Lane | None) -> AbstractContextManager[None]:
    """Wait until no other run works on any of these tickets, or on the group's branch or its tickets."""
    locks = _locks(_with_branch(keys, group))
    return concurrency(locks, strict=True, lease_duration=_LEASE_SECONDS) if locks else nullcontext()


def writer_turn(keys: Iterable[str], group: Lane | None) -> AbstractContextManager[None]:
    """Commands with temporary servers share no Prefect limit, so they take turns through the store."""
    return current_services().store.turn(map(_lock_name, _with_branch(keys, group)))


def _with_branch(keys: Iterable[str], group: Lane | None) -> list[str]:
    if not group:
        return list(keys)
    branch = stored_branch(current_services().store, group)
    return [*keys, *(branch.tickets if branch else []), f"{group.key}-0"]


def _locks(keys: Iterable[str]) -> list[str]:
    """A temporary server has one sweep, which takes each ticket once."""
    locks = sorted(set(map(_lock_name, keys))) if keeps_history() else []
    for lock in locks:
        _ensure(lock, 1)
    return locks


def _lock_name(key: str) -> str:
    project, _, number = key.rpartition("-")
    return f"cve-agent-ticket-lock-{(crc32(project.encode()) + int(number)) % _TICKET_LOCKS:02}"


def model_slot(limits: LimitSettings) -> AbstractContextManager[None]:
    _ensure(MODEL_CALLS, limits.model_calls)
    return concurrency(MODEL_CALLS, strict=True, lease_duration=_LEASE_SECONDS)


def _ensure(name: str, limit: int) -> None:
    _ensure_on(get_current_settings().api.url, name, limit)


@cache
def _ensure_on(_server: str | None, name: str, limit: int) -> None:
    """A limit that exists keeps the value that its operator gave it."""
    with get_client(sync_client=True) as client:
        try:
            client.read_global_concurrency_limit_by_name(name)
        except ObjectNotFound:
            with suppress(ObjectAlreadyExists):
                client.create_global_concurrency_limit(GlobalConcurrencyLimitCreate(name=name, limit=limit))
