"""Connects this process to Prefect: to the configured server, or else to a local one."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import certifi
import httpx
import prefect.context
from prefect.client.orchestration import get_client
from prefect.events.clients import NullEventsClient
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectHTTPStatusError
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from cve_agent.base.errors import AgentError, InputError
from cve_agent.base.files import write_whole
from cve_agent.base.http import safe_url
from deployments.local_server import HOST, LocalServer, serve_home
from deployments.password import password_for
from tasks.server import TEMPORARY_VARIABLE

HEARTBEAT_SECONDS = 30
_HEARTBEAT = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}
_WITHOUT_HISTORY = {
    TEMPORARY_VARIABLE: "1",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    # Each would cost a request for every new client.
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}
_LOCAL_URL = re.compile(r"http://(?:127\.0\.0\.1|localhost):(\d+)/api/?")


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


@contextmanager
def connected(fallback: AbstractContextManager[LocalServer] | None) -> Iterator[None]:
    """`fallback` starts a server; it is entered only if none is configured."""
    if url := get_current_settings().api.url:
        with prefect_environment(_HEARTBEAT | _login_to_serve(url)), _server_errors():
            _check(url)
            try:
                yield
            except KeyboardInterrupt:
                _send_history()
                raise
    elif fallback is None:
        raise InputError("no Prefect server is configured; set PREFECT_API_URL")
    else:
        with (
            fallback as server,
            prefect_environment(_login(server)),
            _server_errors(),
            _with_history() if server.keeps_history else _without_history(),
        ):
            server.wait_until_ready()
            yield


def _login_to_serve(url: str) -> dict[str, str]:
    local = _LOCAL_URL.fullmatch(url)
    if local and (password := password_for(serve_home(), int(local[1]))):
        return _login(LocalServer(serve_home(), int(local[1]), password, keeps_history=True))
    return {}


def _login(server: LocalServer) -> dict[str, str]:
    """The password goes to that socket alone: not to a proxy, or to wherever `localhost` leads."""
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {
        "PREFECT_API_URL": server.url,
        "PREFECT_API_AUTH_STRING": server.password,
        "PREFECT_API_SSL_CERT_FILE": str(_one_certificate(server.home)),
        # Without /v2, links open the UI that Prefect is retiring.
        "PREFECT_UI_URL": f"{server.url.removesuffix('/api')}/v2",
        "no_proxy": "*" if unproxied == "*" else ",".join(filter(None, (unproxied, HOST))),
    }


def _one_certificate(home: Path) -> Path:
    """Prefect makes a client for every slot, and each loads all trusted certificates, even for plain HTTP.

    That takes a fifth of a sweep's time. The file may not be empty.
    """
    path, end = home / "unused-ca.pem", "-----END CERTIFICATE-----\n"
    write_whole(path, (certifi.contents().partition(end)[0] + end).encode(), private=True)
    return path


def _check(url: str) -> None:
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise InputError(f"the Prefect server at {safe_url(url)} does not answer; check PREFECT_API_URL")
        # Unlike the health check, this needs the password.
        client.hello()


@contextmanager
def _server_errors() -> Iterator[None]:
    url = get_current_settings().api.url or ""
    server = f"the Prefect server at {safe_url(url)}"
    try:
        yield
    except PrefectHTTPStatusError as error:
        if error.response.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError(f"{server} needs its password in PREFECT_API_AUTH_STRING") from None
        raise AgentError(f"{server} answered HTTP {error.response.status_code}; see its log") from None
    except httpx.TransportError:
        raise AgentError(f"{server} stopped answering") from None


@contextmanager
def _with_history() -> Iterator[None]:
    with prefect_environment(_HEARTBEAT):
        try:
            yield
        finally:
            _send_history()


@contextmanager
def _without_history() -> Iterator[None]:
    EventsWorker.set_client_override(NullEventsClient)
    try:
        with prefect_environment(_WITHOUT_HISTORY):
            yield
    finally:
        EventsWorker.set_client_override(None)


def _send_history() -> None:
    """Prefect would send the rest at exit, which is too late for our server and skipped after a signal."""
    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)


@contextmanager
def prefect_environment(variables: dict[str, str]) -> Iterator[None]:
    """Prefect settings for every thread and child process, until the context ends."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    prefect.context.refresh_global_settings_context()
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        prefect.context.refresh_global_settings_context()
