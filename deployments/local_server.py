"""Starts a Prefect server on loopback: a lasting one for `serve`, or a temporary one for one command."""

import http.client
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from cve_agent.base import telemetry
from cve_agent.base.errors import AgentError, InputError
from cve_agent.base.files import write_whole
from cve_agent.base.scratch import cache_dir, scratch_dir

_START_SECONDS = 300
_STOP_SECONDS = 15
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH", *telemetry.OFF)
_RECORDER = "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_"
_DEFAULTS = {
    # Recording task runs in batches more than halves the server's work.
    f"{_RECORDER}READ_BATCH_SIZE": "100",
    f"{_RECORDER}BATCH_SIZE": "200",
    f"{_RECORDER}FLUSH_INTERVAL": "1",
    # On disk, so that a killed server still knows which slots to free.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
}
# Nobody reads a temporary server's history, so it keeps only what orchestration needs.
_TEMPORARY = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.memory",
    f"{_RECORDER}ENABLED": "false",
}


@contextmanager
def lasting_server(home: Path, port: int = 0) -> Iterator[str]:
    """Yields the API's URL. History stays in `home`, and the user's PREFECT_ settings apply."""
    own = {name: value for name, value in os.environ.items() if name.startswith("PREFECT_")}
    with _server(home, port, own) as (url, _):
        yield url


@contextmanager
def temporary_server() -> Iterator[str]:
    """Yields the API's URL. Everything that the server held, slots included, goes with it."""
    with scratch_dir() as home, _server(home, 0, _TEMPORARY) as (url, process):
        yield url
        process.kill()


@contextmanager
def _server(
    home: Path, port: int, settings: Mapping[str, str]
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    database, empty = home / "prefect.db", cache_dir("prefect") / f"empty-{version('prefect')}.db"
    is_new = not database.exists()
    if is_new and empty.exists():
        # Copying a migrated database saves most of the start-up time.
        shutil.copyfile(empty, database)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)}); give another"
        ) from None
    with listener, (home / "server.log").open("wb") as log:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        environment = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **_DEFAULTS,
            # The default lets any web page that the operator visits read the blocks' secrets.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port}",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            **settings,
            "PREFECT_HOME": str(home),
        }
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "deployments.api_process", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            pass_fds=[listener.fileno()],
            # Ctrl-C must not reach the server before our runs have reported their end to it.
            start_new_session=True,
        )
    try:
        _await_health(port, home / "server.log")
        if is_new and settings is _TEMPORARY and not empty.exists():
            with (
                closing(sqlite3.connect(database)) as source,
                closing(sqlite3.connect(home / "copy.db")) as copy,
            ):
                source.backup(copy)
            write_whole(empty, (home / "copy.db").read_bytes())
        yield f"http://127.0.0.1:{port}/api", process
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_SECONDS)
        process.kill()
        process.wait()


def _await_health(port: int, log: Path) -> None:
    """The socket already listens, so the request waits until the server takes it, or fails if it dies."""
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_START_SECONDS)) as connection:
            connection.request("GET", "/api/health")
            connection.getresponse()
    except OSError:
        last_line = ["", *log.read_text(errors="replace").strip().splitlines()][-1]
        raise AgentError(f"the local Prefect server did not start: {last_line[:300]}") from None
