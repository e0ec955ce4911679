"""When a failure is tried again, and how long to wait first."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from pydantic import Field

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Section

T = TypeVar("T")
MAX_ATTEMPTS = 10
log = logging.getLogger(__name__)


class Throttled(CollectionError):
    """A service refuses calls until its rate period is over."""

    period: float = 0
    """Our own setting, so it is waited out even where the service could not ask for as long."""


class RetrySettings(Section):
    attempts: int = Field(default=4, ge=1, le=MAX_ATTEMPTS)
    """Tries per step, the first included."""
    first_delay: float = Field(default=2, ge=0)
    """Seconds before the second try; it doubles each time."""
    max_delay: float = Field(default=60, ge=0)
    """A longer Retry-After fails the step as retryable instead of holding a worker."""

    def wait(self, error: BaseException, attempt: int) -> bool:
        """Sleep before the next try and return True, or return False if there should be none."""
        delay = self._delay(error, attempt)
        if delay is not None:
            _announce(error, delay)
            time.sleep(delay)
        return delay is not None

    def call(self, step: Callable[[], T]) -> T:
        """Run a step that is not a Prefect task of its own under this policy."""
        # Imported here, since every command loads the settings.
        from tenacity import RetryCallState, Retrying

        def error(state: RetryCallState) -> BaseException | None:
            return state.outcome.exception() if state.outcome else None

        return Retrying(
            retry=lambda state: self._delay(error(state), state.attempt_number) is not None,
            wait=lambda state: self._delay(error(state), state.attempt_number) or 0,
            before_sleep=lambda state: _announce(error(state), state.upcoming_sleep),
        )(step)

    def _delay(self, error: BaseException | None, attempt: int) -> float | None:
        """Seconds before the next try, or None if there should be none."""
        if not (isinstance(error, CollectionError) and error.retryable) or attempt >= self.attempts:
            return None
        asked = error.retry_after or 0
        if asked > max(self.max_delay, error.period if isinstance(error, Throttled) else 0):
            return None
        return max(asked, min(self.first_delay * 2.0 ** (attempt - 1), self.max_delay))


def _announce(error: BaseException | None, delay: float) -> None:
    log.warning("%s; trying again in %g s", error, delay)
