"""`serve`: a server, the UI, and a runner that executes the deployments."""

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import get_current_settings

from blocks.services import Services
from cve_agent.base.credentials import SECRET_VARIABLES
from cve_agent.base.scratch import remove_abandoned
from deployments.catalog import deployments
from deployments.connection import connected, is_configured
from deployments.local_server import lasting_server, serve_home
from deployments.password import PASSWORD_FILE
from deployments.registration import DEFAULT_BLOCKS, register

_POLL_SECONDS = 2
_RUNS_AT_ONCE = 8
_CANCEL_SECONDS = 2
_REPORT_SECONDS = 4


def serve(services: Services, port: int, on_ready: Callable[[str, Path | None], None]) -> None:
    """Returns when interrupted. `on_ready` gets the UI's address, and the file of a password that we made."""
    chosen = get_current_settings().server.api.auth_string
    password_file = None if chosen or is_configured() else serve_home() / PASSWORD_FILE
    with connected(lasting_server(serve_home(), port, chosen.get_secret_value() if chosen else None)):
        register(services, DEFAULT_BLOCKS)
        # Runs are child processes, and read their secrets from the blocks.
        for name in SECRET_VARIABLES:
            os.environ.pop(name, None)
        runner = Runner(
            "cve-agent", query_seconds=_POLL_SECONDS, limit=_RUNS_AT_ONCE, pause_on_shutdown=False
        )
        for deployment in deployments({**services.parameters(), "blocks": DEFAULT_BLOCKS}):
            runner.add_deployment(_with_operators_choices(deployment, set(services.parameters())))
        with suppress(KeyboardInterrupt):
            on_ready(get_current_settings().ui_url or "", password_file)
            _run_until_interrupted(runner)


def _run_until_interrupted(runner: Runner) -> None:
    """In a thread, because on the main one the runner takes SIGTERM and gives each run 30 s to end."""
    # Runs inherit the mask, so the terminal's signals reach only us, and we cancel the runs.
    mask = partial(signal.pthread_sigmask, signal.SIG_BLOCK, (signal.SIGINT, signal.SIGHUP))
    ended = ThreadPoolExecutor(1, "runner", mask).submit(asyncio.run, runner.start())
    try:
        ended.result()
    except KeyboardInterrupt:
        if runner.started:
            runner.execute_in_background(runner.astop)
            wait([ended], _CANCEL_SECONDS)
            _kill_runs()
            wait([ended], _REPORT_SECONDS)
            remove_abandoned()


def _kill_runs() -> None:
    """A run waits for its blocked workers. Once it is gone, the runner reports its end."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "prefect.engine" in child.cmdline():
                child.kill()


def _with_operators_choices(deployment: RunnerDeployment, ours: set[str]) -> RunnerDeployment:
    """Keep the schedules and default parameters that were edited in the UI, such as turning writes on."""
    with get_client(sync_client=True) as client:
        try:
            saved = client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            return deployment
    if any(saved.parameters.get(name) != deployment.parameters.get(name) for name in ours):
        # Writes that were turned on for a workspace must not carry over to Jira.
        return deployment
    known = deployment._parameter_openapi_schema.properties
    edited = {name: value for name, value in saved.parameters.items() if name in known}
    deployment.parameters = {**deployment.parameters, **edited}
    deployment.paused = saved.paused
    deployment.schedules = [
        DeploymentScheduleCreate(**item.model_dump(include={"schedule", "active", "slug", "parameters"}))
        for item in saved.schedules
    ]
    return deployment
