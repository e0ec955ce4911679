"""The analyzed-ticket cache, in Prefect's result storage so that workers can share it.

A ticket has one entry, which each analysis replaces, so the cache grows only with the number of tickets.
"""

import logging
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TypeVar

from prefect.results import ResultStore, get_default_result_storage
from prefect.serializers import JSONSerializer

from blocks.services import Services
from cve_agent.base.files import digest_of
from cve_agent.base.schema import Record
from cve_agent.reporting.work_item import GroupBranch
from cve_agent.result import InvestigationResult, Verdict
from tasks.case import Case
from tasks.step import step

log = logging.getLogger(f"cve_agent.{__name__}")
# Upstream moves, so a ticket that waits for a person or a fix is looked at again.
_OPEN_LIFETIME = timedelta(hours=24)
# For a verdict that was reached while an optional source was down.
_OUTAGE_LIFETIME = timedelta(hours=1)
R = TypeVar("R", bound=Record)


class Entry(Record):
    fingerprint: str
    result: InvestigationResult
    stored: datetime
    flow_run: str | None = None
    unprepared: list[str] = []
    """Commits that the model cited and that are not yet prepared. A retry goes on from here."""
    submitted: str | None = None
    """The idempotency key of the last work item, since workqueue-service cannot be asked for it."""

    def answers(self, fingerprint: str) -> bool:
        result, age = self.result, datetime.now(UTC) - self.stored
        if fingerprint != self.fingerprint:
            return False
        if any(record.retryable for record in result.collection_records):
            return age < _OUTAGE_LIFETIME
        cleared = result.status in (Verdict.ALREADY_FIXED, Verdict.NOT_AFFECTED)
        return cleared or bool(result.file_actions) or age < _OPEN_LIFETIME


class TicketCache:
    def __init__(self, services: Services) -> None:
        self._tracker = digest_of(services.workspace or services.settings.jira.url)
        storage = get_default_result_storage(_sync=True)  # type: ignore[call-arg]
        self._store = ResultStore(
            result_storage=storage, serializer=JSONSerializer(), cache_result_in_memory=False
        )

    def read(self, key: str) -> Entry | None:
        return self._read(key, Entry)

    def read_branch(self, package: str) -> GroupBranch:
        return self._read(f"package-{package}", GroupBranch) or GroupBranch()

    def write_branch(self, package: str, branch: GroupBranch) -> None:
        self.write(f"package-{package}", branch)

    def _read(self, key: str, kind: type[R]) -> R | None:
        """An entry that is missing, cut short or of another form is a miss."""
        try:
            if self._store.exists(self._name(key)):
                return kind.model_validate_json(self._store.read(self._name(key)).result)
        except (OSError, ValueError):
            log.warning("the cache entry of %s is unreadable, and is ignored", key)
        return None

    def write(self, key: str, entry: Record) -> None:
        try:
            # As one string: Prefect's serializer would build any object that a dict in the data describes.
            self._store.write(entry.model_dump_json(), self._name(key))
        except OSError as error:
            log.warning("the result cannot be cached: %s", error.strerror)

    def _name(self, key: str) -> str:
        return f"cve-agent-{self._tracker}-{key}"


@lru_cache(maxsize=1)
def cache_of(services: Services) -> TicketCache:
    return TicketCache(services)


@step("read-cache")
def recall(case: Case) -> Entry | None:
    entry = cache_of(case.services).read(case.key)
    return entry if entry and entry.answers(case.fingerprint) else None
