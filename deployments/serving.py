"""`serve`: a server, the UI, and a runner that executes the deployments."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import get_current_settings

from blocks.services import Services
from cve_agent.base.credentials import SECRET_VARIABLES
from deployments.catalog import deployments
from deployments.connection import connected
from deployments.local_server import lasting_server
from deployments.registration import DEFAULT_BLOCKS, register

_POLL_SECONDS = 2
_RUNS_AT_ONCE = 8


def serve(services: Services, home: Path, port: int, on_ready: Callable[[str], None]) -> None:
    """Returns when interrupted. `on_ready` gets the UI's address."""
    with connected(lasting_server(home, port)):
        register(services, DEFAULT_BLOCKS)
        # Runs are child processes, and read their secrets from the blocks.
        for name in SECRET_VARIABLES:
            os.environ.pop(name, None)
        runner = Runner(
            "cve-agent", query_seconds=_POLL_SECONDS, limit=_RUNS_AT_ONCE, pause_on_shutdown=False
        )
        for deployment in deployments({**services.parameters(), "blocks": DEFAULT_BLOCKS}):
            runner.add_deployment(_with_operators_choices(deployment, set(services.parameters())))
        on_ready(get_current_settings().ui_url or "")
        asyncio.run(runner.start())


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
