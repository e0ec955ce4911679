"""Starts a Prefect server on loopback: a lasting one for `serve`, or a temporary one for one command.

Importing this does not load Prefect, so that the server can start while the command is still loading.
"""

import http.client
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cve_agent.base import telemetry
from cve_agent.base.errors import AgentError, InputError
from cve_agent.base.scratch import data_dir, scratch_dir
from deployments.password import claim, kept_password, new_password

HOST = "127.0.0.1"
_START_SECONDS = 300
_STOP_SECONDS = 5
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH", *telemetry.OFF)
_RECORDER = "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_"
_LASTING = {
    # Recording task runs and events in batches more than halves the server's work.
    f"{_RECORDER}READ_BATCH_SIZE": "100",
    f"{_RECORDER}BATCH_SIZE": "200",
    f"{_RECORDER}FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    # On disk, so that a killed server still knows which slots to free.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    "PREFECT_SERVER_UI_API_URL": "/api",
}
_TEMPORARY = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///:memory:"}


@dataclass(frozen=True)
class LocalServer:
    home: Path
    port: int
    password: str = field(repr=False)
    keeps_history: bool

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/api"

    def wait_until_ready(self) -> None:
        """The socket already listens, so a request waits until the server takes it, or fails if it dies."""
        try:
            with closing(http.client.HTTPConnection(HOST, self.port, timeout=_START_SECONDS)) as connection:
                connection.request("GET", "/api/health")
                connection.getresponse()
        except OSError:
            said = (self.home / "server.log").read_text(errors="replace").splitlines()
            causes = [line for line in said if "Error: " in line] or said or ["is the disk full?"]
            raise AgentError(
                f"the local Prefect server in {self.home} did not start: {causes[-1][:300]}"
            ) from None


def serve_home() -> Path:
    return data_dir("prefect")


@contextmanager
def lasting_server(home: Path, port: int = 0, password: str | None = None) -> Iterator[LocalServer]:
    """History stays in `home`, as does the password unless one is given. The user's settings apply."""
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as handed_over:
        listener = handed_over.enter_context(_listen(port))
        server = LocalServer(home, listener.getsockname()[1], password or kept_password(home), True)
        claims = [] if password else [handed_over.enter_context(claim(home, server.port))]
        settings = {
            **_LASTING,
            # The default lets any web page that the operator visits call the API.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": server.url.removesuffix("/api"),
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            **{name: value for name, value in os.environ.items() if name.startswith("PREFECT_")},
        }
        process = _start(server, settings, listener.fileno(), *claims)
    try:
        yield server
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_SECONDS)
        _kill(process)


@contextmanager
def temporary_server() -> Iterator[LocalServer]:
    """Everything that the server held, slots included, goes with it."""
    with scratch_dir() as home:
        with _listen(0) as listener:
            server = LocalServer(home, listener.getsockname()[1], new_password(), False)
            process = _start(server, _TEMPORARY, listener.fileno())
        try:
            yield server
        finally:
            _kill(process)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)}); give another"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _start(
    server: LocalServer, settings: Mapping[str, str], listener: int, *held: int
) -> subprocess.Popen[bytes]:
    kind = [] if server.keeps_history else ["--temporary"]
    with (server.home / "server.log").open("wb") as log:
        os.fchmod(log.fileno(), 0o600)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "deployments.api_process", str(listener), *kind],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={
                **{name: os.environ[name] for name in _INHERITED if name in os.environ},
                **settings,
                "PREFECT_SERVER_API_AUTH_STRING": server.password,
                "PREFECT_HOME": str(server.home),
            },
            pass_fds=[listener, *held],
            umask=0o077,
            # Ctrl-C must not reach the server before our runs have reported their end to it.
            start_new_session=True,
        )


def _kill(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
