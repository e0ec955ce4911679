import subprocess
import sys
import threading
import time

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.base.retry import RetrySettings

POLICY = RetrySettings(attempts=4, first_delay=2, max_delay=60)


@pytest.fixture
def slept(monkeypatch):
    delays, sleep, test = [], time.sleep, threading.current_thread()
    # Prefect's threads may be polling in this process.
    monkeypatch.setattr(
        "time.sleep", lambda s: delays.append(s) if threading.current_thread() is test else sleep(s)
    )
    return delays


def transient(after=None):
    return CollectionError("busy", retryable=True, retry_after=after)


def failing(*errors):
    left = list(errors)

    def step():
        if left:
            raise left.pop(0)
        return "done"

    return step


def test_the_wait_is_the_longer_of_backoff_and_retry_after(slept):
    waits = [POLICY.wait(transient(after), attempt) for attempt, after in [(1, 9), (3, 1), (4, 1), (1, 61)]]
    assert (waits, slept) == ([True, True, False, False], [9, 8])
    assert not POLICY.wait(CollectionError("permanent"), 1)


def test_a_call_is_repeated_with_the_same_waits(slept, caplog):
    assert POLICY.call(failing(transient(), transient(9), transient())) == "done"
    assert slept == [2, 9, 8]
    assert "busy; trying again in 9 s" in caplog.text


@pytest.mark.parametrize(
    "errors",
    [[transient() for _ in range(4)], [transient(61)], [CollectionError("permanent")], [KeyboardInterrupt()]],
)
def test_a_call_ends_with_the_step_s_own_last_error(slept, errors):
    with pytest.raises(type(errors[-1])) as caught:
        POLICY.call(failing(*errors))
    assert caught.value is errors[-1]
    assert len(slept) == len(errors) - 1


def test_settings_and_links_load_no_network_library():
    code = "import sys, cve_agent.settings, cve_agent.services.forges.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"tenacity", "requests", "urllib3", "openai", "pyrate_limiter"} & set(loaded.split())
