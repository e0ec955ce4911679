import time

from cve_agent.base.retry import RetrySettings

NO_WAITING = RetrySettings(first_delay=0)


def until(condition, seconds=60):
    """Poll until the condition gives something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.2)
    return value
