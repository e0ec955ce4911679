"""What an operator has edited in the UI, and a restart of `serve` has to keep."""

import logging
from collections.abc import Mapping

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound

log = logging.getLogger(f"cve_agent.{__name__}")


def with_operators_choices(
    deployment: RunnerDeployment, origin: Mapping[str, object], before: Mapping[str, object] | None
) -> RunnerDeployment:
    """`origin` is what `serve` is started with, and `before` what it was last time, if that is on record."""
    with get_client(sync_client=True) as client:
        try:
            saved = client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            return deployment
    before = before or saved.parameters
    known = deployment._parameter_openapi_schema.properties
    edited = {name: value for name, value in saved.parameters.items() if name in known and value is not None}
    if changed := [name for name in origin if before.get(name) != origin[name]]:
        # Writes that were turned on for a workspace must not carry over to Jira.
        is_edited = any(
            value != before.get(name, known[name].get("default")) for name, value in edited.items()
        )
        if is_edited or any(each.active or each.parameters for each in saved.schedules):
            other = " and ".join(changed)
            log.warning(
                "the edits and schedules of %s are reset: they were for another %s", saved.name, other
            )
        return deployment
    deployment.parameters = {**deployment.parameters, **edited}
    deployment.paused = saved.paused
    deployment.schedules = [
        DeploymentScheduleCreate(**item.model_dump(include={"schedule", "active", "slug", "parameters"}))
        for item in saved.schedules
    ]
    return deployment
