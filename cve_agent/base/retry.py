"""When a failure is tried again, and how long to wait first."""

import logging
import time
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from pydantic import Field

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Section

T = TypeVar("T")
MAX_ATTEMPTS = 10
log = logging.getLogger(__name__)


class RetrySettings(Section):
    attempts: int = Field(default=4, ge=1, le=MAX_ATTEMPTS)
    """Tries per step, the first included."""
    first_delay: float = Field(default=2, ge=0)
    """Seconds before the second try; it doubles each time."""
    max_delay: float = Field(default=60, ge=0)
    """A longer Retry-After fails the step as retryable instead of holding a worker."""

    def wait(self, error: BaseException, attempt: int) -> bool:
        """Sleep before the next try and return True, or return False if there should be none."""
        if not (isinstance(error, CollectionError) and error.retryable) or attempt >= self.attempts:
            return False
        asked = error.retry_after or 0
        if asked > self.max_delay:
            return False
        delay = max(asked, min(self.first_delay * 2 ** (attempt - 1), self.max_delay))
        log.warning("%s; trying again in %g s", error, delay)
        time.sleep(delay)
        return True

    def call(self, step: Callable[[], T]) -> T:
        """Run a step that is not a Prefect task of its own under this policy."""
        attempts = count(1)
        while True:
            try:
                return step()
            except CollectionError as error:
                if not self.wait(error, next(attempts)):
                    raise
