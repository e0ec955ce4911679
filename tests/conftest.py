"""Keeps every test on this machine, away from the user's settings, caches and credentials."""

import gc
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import hypothesis
import pytest
from click.testing import CliRunner
from xdist.scheduler import LoadFileScheduling

from cli.main import main
from cve_agent.base import telemetry
from cve_agent.base.credentials import SECRET_VARIABLES
from cve_agent.base.identifiers import is_loopback
from tests.support.distribution import Distribution
from tests.support.history import History
from tests.support.prefect_servers import Template, small_server, thrifty_path, unrecorded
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


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips",
        action="store_true",
        help="fail, rather than skip, the tests that are marked acceptance or official",
    )


def pytest_configure(config):
    # As the command does at its start, which a command that runs in this process skips.
    gc.set_threshold(20_000, 5, 5)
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


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The slowest go first, so that no worker is left alone with one: acceptance tests, then flows."""
    flows = Counter(item.path for item in items if {"agent", "prefect_api"} & {*item.fixturenames})
    items.sort(key=lambda item: (not item.get_closest_marker("acceptance"), -flows[item.path]))
    gc.freeze()


class _Scheduling(LoadFileScheduling):
    """A file's tests share fixtures, so one worker runs them all. Acceptance tests share none."""

    def _split_scope(self, nodeid):
        return nodeid if nodeid.startswith("tests/acceptance/") else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    is_required = any(map(item.get_closest_marker, ("acceptance", "official")))
    if report.skipped and is_required and item.config.getoption("strict_skips"):
        report.outcome, report.longrepr = "failed", f"this test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def tls_server():
    with Server(tls=True) as running:
        yield running


@pytest.fixture(scope="session")
def template(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    return Template(own if worker_id == "master" else own.parent)


@pytest.fixture(scope="session")
def prefect_api(template):
    """One real Prefect server, with its history, for all the tests of this process."""
    from deployments.connection import connected
    from deployments.local_server import lasting_server
    from tests.support.prefect_settings import parsed_once

    home = Path(os.environ["PREFECT_HOME"]) / "server"
    with pytest.MonkeyPatch.context() as patch, parsed_once():
        for name, value in (template.copy_to(home) | {"PYTHONPATH": thrifty_path()}).items():
            patch.setenv(name, value)
        for service in _UNUSED_SERVICES:
            patch.setenv(f"PREFECT_SERVER_SERVICES_{service}_ENABLED", "false")
        with connected(lasting_server(home)):
            yield os.environ["PREFECT_API_URL"]


@pytest.fixture(scope="session")
def _small_server(tmp_path_factory):
    from tests.support.prefect_settings import parsed_once

    with parsed_once(), small_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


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
def agent(cli, request, tmp_path, monkeypatch):
    """`cli`, connected to a Prefect server, with an empty store.

    A test that needs blocks or reads the history asks for `history` or `prefect_api` too. The others get a
    smaller server, at half the cost.
    """
    is_recorded = "prefect_api" in request.fixturenames
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    # A link, so that Prefect's settings stay the same from test to test.
    (tmp_path / "prefect-results").mkdir()
    storage = Path(os.environ["PREFECT_HOME"], "storage")
    shutil.rmtree(storage, ignore_errors=True)
    storage.symlink_to(tmp_path / "prefect-results")
    with nullcontext() if is_recorded else unrecorded(request.getfixturevalue("_small_server")):
        yield cli
    storage.unlink()


@pytest.fixture
def distro(tls_server, tmp_path, monkeypatch):
    built = Distribution(tls_server, tmp_path)
    for name, value in built.environment.items():
        monkeypatch.setenv(name, value)
    return built
