import time

from cve_agent.base.retry import RetrySettings

NO_WAITING = RetrySettings(first_delay=0)


def eventually(probe, seconds=240):
    """The first true value of `probe`. It is asked less often as the wait grows, since asking costs CPU."""
    start = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - start
        assert waited < seconds, "it did not happen in time"
        time.sleep(min(1, 0.05 + waited / 5))
    return value
