"""Connects this process to Prefect: to the configured server, or else to a local one."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import prefect.context
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from cve_agent.base.errors import InputError
from cve_agent.base.http import safe_url

HEARTBEAT_SECONDS = 30


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


@contextmanager
def connected(fallback: AbstractContextManager[str] | None) -> Iterator[None]:
    """`fallback` starts a server and yields its URL; it is entered only if none is configured."""
    heartbeat = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck() is not None:
                raise InputError(
                    f"the Prefect server at {safe_url(url)} does not answer; check PREFECT_API_URL"
                )
        with prefect_environment(heartbeat):
            yield
    elif fallback is None:
        raise InputError("no Prefect server is configured; set PREFECT_API_URL")
    else:
        with fallback as url, prefect_environment(_addresses(url) | heartbeat):
            try:
                yield
            finally:
                # They would otherwise send their last batch at exit, to a server that is gone.
                EventsWorker.drain_all(timeout=10)
                APILogWorker.drain_all(timeout=10)


def _addresses(api_url: str) -> dict[str, str]:
    # Without /v2, links open the UI that Prefect is retiring.
    return {"PREFECT_API_URL": api_url, "PREFECT_UI_URL": f"{api_url.removesuffix('/api')}/v2"}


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
