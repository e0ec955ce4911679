"""Real processes: `serve`, Prefect's own server and workers, and commands that get killed."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.account import descendants
from tests.support.history import History
from tests.support.postgres import free_port
from tests.support.prefect_servers import thrifty_path
from tests.support.timing import eventually

ROOT = Path(__file__).parents[2]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.acceptance)
            item.add_marker(pytest.mark.timeout(900))


class Machine:
    """A home of its own, on which programs of this environment are started."""

    def __init__(self, folder, **environment):
        self.folder, self.started = folder, []
        names = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "PREFECT_HOME")
        for name in names:
            (folder / name).mkdir(parents=True)
        self.environment = {name: str(folder / name) for name in names} | environment

    def start(self, program, *arguments):
        with (self.folder / f"{len(self.started)}.log").open("w") as log:
            process = subprocess.Popen(
                [Path(sys.executable).with_name(program), *map(str, arguments)],
                env=os.environ | {"PYTHONPATH": thrifty_path()} | self.environment,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def run(self, program, *arguments):
        assert self.start(program, *arguments).wait() == 0, self.output()

    def output(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def sandboxes(self):
        return list((self.folder / "TMPDIR").glob("*cve-agent*"))

    def stop(self):
        for process in reversed(self.started):
            # A worker's runs have process groups of their own.
            children = descendants(process) if process.poll() is None else []
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()


@pytest.fixture
def machine(tmp_path):
    made = []

    def make(name, **environment):
        made.append(Machine(tmp_path / name, **environment))
        return made[-1]

    yield make
    for each in reversed(made):
        each.stop()


def log_in(page, host):
    page.goto(f"{host.url}/v2/deployments")
    page.locator("input[type=password]").fill(host.password)
    page.get_by_role("button", name="Login").click()
    page.get_by_text("sweep-scheduled").first.wait_for()


@pytest.fixture
def serve(machine, distro, template, request):
    """Starts `serve` for the distro as it is then. Returns its machine and its history.

    Given a machine, it starts there again. A test's `page` is logged in.
    """

    def start(host=None):
        if host is None:
            host = machine("host")
            template.make()
            host.environment |= template.copy_to(host.folder / "XDG_DATA_HOME/hummingbird-cve-agent/prefect")
        port = free_port()
        starts = host.output().count("Open http")
        process = host.start("hummingbird-cve-agent", "serve", "--port", port, *distro.arguments())
        eventually(lambda: host.output().count("Open http") > starts or process.poll() is not None)
        assert process.poll() is None, host.output()
        host.url = f"http://127.0.0.1:{port}"
        host.password = Path(re.search(r"Log in .*: cat (.+)", host.output())[1]).read_text().strip()
        if "page" in request.fixturenames:
            log_in(request.getfixturevalue("page"), host)
        return host, History(f"{host.url}/api", host.password)

    return start


@pytest.fixture
def answers():
    def probe(url):
        with suppress(httpx.TransportError):
            return httpx.get(url)

    return probe
