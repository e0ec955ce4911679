"""Live progress, in a Prefect artifact, in the log and for whoever listens in this process."""

import logging
import time
from collections.abc import Callable
from contextvars import ContextVar
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import FlowRunContext

from tasks.server import keeps_history

Listener = Callable[[str, float, float | None], None]
"""Takes a description, the amount done and the total, if that is known."""

listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
_SECONDS_BETWEEN_UPDATES = 2
_SECONDS_BETWEEN_LINES = 5
log = logging.getLogger(f"cve_agent.{__name__}")


class Progress:
    """The UI does not refresh an open artifact, so the log has the counts too.

    The description must be the agent's own text.
    """

    def __init__(self, description: str, total: float | None = None) -> None:
        self._listener = listener.get()
        is_shown = FlowRunContext.get() and keeps_history()
        artifact = create_progress_artifact(0, description=description) if is_shown else None
        assert artifact is None or isinstance(artifact, UUID)
        self._artifact = artifact
        self._updated = self._logged = time.monotonic()
        if FlowRunContext.get():
            self.update(description, 0, total)

    def update(self, description: str, done: float, total: float | None) -> None:
        if self._listener:
            self._listener(description, done, total)
        finished = total is not None and done >= total
        if self._artifact and (finished or time.monotonic() - self._updated >= _SECONDS_BETWEEN_UPDATES):
            self._updated = time.monotonic()
            percent = 100 if finished else round(100 * done / total, 1) if total else 0
            update_progress_artifact(self._artifact, percent, description)
        if finished or time.monotonic() - self._logged >= _SECONDS_BETWEEN_LINES:
            self._logged = time.monotonic()
            log.info("%s", description)
