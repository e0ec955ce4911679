"""Keeps every test on this machine, away from the user's settings, caches and credentials."""

import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import hypothesis
import pytest
from click.testing import CliRunner

from cli.main import main
from cve_agent.base import telemetry
from cve_agent.base.credentials import SECRET_VARIABLES
from cve_agent.base.identifiers import is_loopback
from tests.support.distribution import Distribution
from tests.support.history import History
from tests.support.server import Server, authority

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50
)
hypothesis.settings.load_profile("seeded")

_AMBIENT = re.compile(r"^(PREFECT|GOOGLE|JIRA|WORKQUEUE|NPM_CONFIG)_|_PROXY$", re.IGNORECASE)
# They serve schedules, workers, automations and the event feed, which only the acceptance tests' servers run.
_UNUSED_SERVICES = ("EVENT_PERSISTER", "FOREMAN", "LATE_RUNS", "PAUSE_EXPIRATIONS", "SCHEDULER", "TRIGGERS")


def _refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host and not is_loopback(host):
        pytest.fail(f"a test tried to reach {host}")


def pytest_configure(config):
    home = Path(tempfile.mkdtemp(prefix="cve-agent-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in list(os.environ):
        if name in SECRET_VARIABLES or _AMBIENT.search(name):
            del os.environ[name]
    authority().cert_pem.write_to_path(home / "ca.pem")
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        os.environ[name] = str(home / "ca.pem")
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "PREFECT_HOME"):
        (home / name).mkdir()
        os.environ[name] = str(home / name)
    os.environ["HF_HUB_OFFLINE"] = "1"
    telemetry.turn_off()
    sys.addaudithook(_refuse_other_hosts)


def pytest_collection_modifyitems(items):
    """The files that run flows are the slowest. They go first, so that no worker is left alone with one."""
    flows = Counter(item.path for item in items if "prefect_api" in item.fixturenames)
    items.sort(key=lambda item: -flows[item.path])


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def tls_server():
    with Server(tls=True) as running:
        yield running


@pytest.fixture(scope="session")
def prefect_api():
    """One real Prefect server, with its history, for all the tests of this process."""
    from deployments.connection import connected
    from deployments.local_server import lasting_server
    from tests.support.prefect_settings import parsed_once

    with pytest.MonkeyPatch.context() as patch, parsed_once():
        for service in _UNUSED_SERVICES:
            patch.setenv(f"PREFECT_SERVER_SERVICES_{service}_ENABLED", "false")
        with connected(lasting_server(Path(os.environ["PREFECT_HOME"]) / "server")):
            yield os.environ["PREFECT_API_URL"]


@pytest.fixture
def history(prefect_api):
    return History(prefect_api)


@pytest.fixture
def cli():
    """Runs a command in this process. The result has exit_code, stdout and stderr."""

    def invoke(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture
def agent(cli, prefect_api, tmp_path, monkeypatch):
    """`cli`, connected to the Prefect server, with an empty store."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    # A link, so that Prefect's settings stay the same from test to test.
    (tmp_path / "prefect-results").mkdir()
    storage = Path(os.environ["PREFECT_HOME"], "storage")
    shutil.rmtree(storage, ignore_errors=True)
    storage.symlink_to(tmp_path / "prefect-results")
    yield cli
    storage.unlink()


@pytest.fixture
def distro(tls_server, tmp_path, monkeypatch):
    built = Distribution(tls_server, tmp_path)
    for name, value in built.environment.items():
        monkeypatch.setenv(name, value)
    return built
