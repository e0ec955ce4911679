"""`serve`: a server, the UI, and a runner that executes the deployments."""

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import UUID

import psutil
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed
from prefect.variables import Variable

from blocks.services import Services
from cve_agent.base.credentials import SECRET_VARIABLES
from cve_agent.base.scratch import remove_abandoned
from deployments.catalog import deployments
from deployments.connection import connected, is_configured
from deployments.edits import with_operators_choices
from deployments.local_server import lasting_server, serve_home
from deployments.password import PASSWORD_FILE
from deployments.registration import DEFAULT_BLOCKS, register
from tasks.defaults import SERVED, served
from tasks.runs import end_runs

_POLL_SECONDS = 2
_RUNS_AT_ONCE = 8
_CANCEL_SECONDS = 2
_REPORT_SECONDS = 2


def serve(services: Services, port: int, on_ready: Callable[[str, Path | None], None]) -> None:
    """Returns when interrupted. `on_ready` gets the UI's address, and the file of a password that we made."""
    chosen = get_current_settings().server.api.auth_string
    is_own_server = not is_configured()
    password_file = None if chosen or not is_own_server else serve_home() / PASSWORD_FILE
    with connected(lasting_server(serve_home(), port, chosen.get_secret_value() if chosen else None)):
        register(services, DEFAULT_BLOCKS)
        if is_own_server:
            end_runs(Crashed(message="`serve` ended before it did."))
        # Runs are child processes, and read their secrets from the blocks.
        for name in SECRET_VARIABLES:
            os.environ.pop(name, None)
        runner = Runner(
            "cve-agent", query_seconds=_POLL_SECONDS, limit=_RUNS_AT_ONCE, pause_on_shutdown=False
        )
        origin, before = {**services.parameters(), "blocks": DEFAULT_BLOCKS}, served()
        for deployment in deployments(origin):
            runner.add_deployment(with_operators_choices(deployment, origin, before))
        Variable.set(SERVED, dict(origin), overwrite=True)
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
            processes = _run_processes()
            runner.execute_in_background(runner.astop)
            wait([ended], _CANCEL_SECONDS)
            # A run waits for its blocked workers.
            for process in (processes := processes | _run_processes()).values():
                with suppress(psutil.Error):
                    process.kill()
            # The runner takes too long over that, and a run that stays Running would block its schedule.
            end_runs(Cancelled(message="`serve` was stopped."), list(processes))
            wait([ended], _REPORT_SECONDS)
            remove_abandoned()


def _run_processes() -> dict[UUID, psutil.Process]:
    found = {}
    for child in psutil.Process().children():
        with suppress(psutil.Error, KeyError):
            found[UUID(child.environ()["PREFECT__FLOW_RUN_ID"])] = child
    return found
