"""Commands as real processes: signals, full disks, and what is left behind."""

import os
import signal
import threading

import pytest

from tests.support.account import descendants, running
from tests.support.history import History
from tests.support.postgres import free_port
from tests.support.server import DROP
from tests.support.timing import eventually

BLOCKED = """
import sqlite3, sys, threading
from concurrent.futures import ThreadPoolExecutor
from cli.signals import ended_by_signals
from cve_agent.base.process import run_program
from cve_agent.base.scratch import scratch_dir

def in_a_program():
    with scratch_dir() as folder:
        run_program(["tail", "-f", "/dev/null"], cwd=folder)

def in_python():
    with scratch_dir():
        threading.Event().wait()

with ended_by_signals(), ThreadPoolExecutor() as pool:
    pool.submit(in_python)
    waiting = pool.submit(in_a_program)
    if sys.argv[1:]:
        first, second = (sqlite3.connect(sys.argv[1], timeout=600) for _ in range(2))
        first.execute("begin immediate")
        print("waiting", file=sys.stderr, flush=True)
        second.execute("begin immediate")
    print("waiting", file=sys.stderr, flush=True)
    waiting.result()
"""


def ends_cleanly(account, process, number):
    """Signals the whole group, as a terminal does. Returns the exit status."""
    children = eventually(lambda: descendants(process))
    os.killpg(process.pid, number)
    code = process.wait(240)
    eventually(lambda: not running(children))
    assert "Traceback" not in process.said()
    assert not list((account.folder / "TMPDIR").glob("*cve-agent*"))
    return code


@pytest.fixture
def stalled(distro):
    """Set when a ticket's worker waits for a download that never comes."""
    distro.backportable("HUM-1")
    reached, over = threading.Event(), threading.Event()
    distro.server.fail("/lookaside/", *[lambda _: (reached.set(), over.wait(), DROP)[-1]] * 9)
    yield reached
    over.set()


@pytest.mark.parametrize(
    ("number", "in_c"), [(signal.SIGINT, False), (signal.SIGHUP, False), (signal.SIGTERM, True)]
)
def test_a_signal_ends_blocked_threads_and_their_programs(account, tmp_path, number, in_c):
    process = account.start(*[tmp_path / "locked.db"] * in_c, code=BLOCKED)
    eventually(lambda: "waiting" in process.said())
    assert ends_cleanly(account, process, number) == 128 + number


def test_a_signal_ends_a_sweep_and_its_temporary_server(account, distro, stalled):
    process = account.start("sweep", *distro.arguments())
    assert stalled.wait(240), process.said()
    assert ends_cleanly(account, process, signal.SIGTERM) == 128 + signal.SIGTERM


@pytest.mark.acceptance
@pytest.mark.timeout(900)
def test_commands_and_runs_log_in_to_serve_and_report_a_signal(account, distro, stalled, server):
    port = free_port()
    serve = account.start("serve", "--port", port, *distro.arguments())
    eventually(lambda: "Ctrl-C stops" in serve.said() or serve.poll() is not None)
    home = account.folder / "XDG_DATA_HOME/hummingbird-cve-agent/prefect"
    assert str(home / "password") in serve.said()
    password = (home / "password").read_text().strip()
    history = History(f"http://127.0.0.1:{port}/api", password)

    sweep = account.start(
        "sweep", *distro.arguments(), PREFECT_API_URL=f"http://localhost:{port}/api", http_proxy=server.url
    )
    assert stalled.wait(240), sweep.said()
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait(240) == 128 + signal.SIGINT
    assert [run["state_type"] for run in history.all("flow_runs")] == ["CRASHED"] * 2
    assert server.requests == []

    stalled.clear()
    distro.backportable("HUM-2", part="kern")
    history.start("run/run", key="HUM-2")
    assert stalled.wait(240), serve.said()
    seen = [word for child in descendants(serve) for word in child.cmdline()]
    assert ends_cleanly(account, serve, signal.SIGINT) == 0

    secret = password.partition(":")[2]
    assert secret not in " ".join([*seen, serve.said(), sweep.said()])
    stored = [path for path in account.folder.rglob("*") if path.is_file() and "ui" not in path.parts]
    assert [path for path in stored if secret.encode() in path.read_bytes()] == [home / "password"]


def test_bad_configuration_leaves_no_server_behind(account, tmp_path):
    (tmp_path / "config.yaml").write_text("no_such_section: 1\n")
    process = account.start("sweep", "--config", tmp_path / "config.yaml")
    children = eventually(lambda: descendants(process))
    assert process.wait() == 2 and "no_such_section" in process.said()
    assert not running(children) and not list((account.folder / "TMPDIR").iterdir())


def test_a_full_disk_is_one_line(account, distro):
    # Python would save bytecode that is cut off at the limit, and then fail to import it.
    full = "import resource, sys; sys.dont_write_bytecode = True\n"
    full += "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    code, said = account.run("sweep", *distro.arguments(), code=f"{full}\nfrom cli.main import main; main()")
    assert code == 1 and said.count("\n") == 1 and "File too large" in said


def test_a_data_folder_that_cannot_be_made_is_one_line(account, distro, tmp_path):
    (tmp_path / "file").touch()
    code, said = account.run("serve", *distro.arguments(), XDG_DATA_HOME=str(tmp_path / "file"))
    assert code == 1 and said.count("\n") == 1 and "the data folder cannot be used" in said
