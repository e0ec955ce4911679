"""The deployments that `serve` executes. prefect.yaml declares the same ones for a work pool."""

from collections.abc import Mapping
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from flows.evaluate import evaluate
from flows.ingest import ingest
from flows.publish import publish
from flows.review import review
from flows.run import run
from flows.scan import scan
from flows.sweep import sweep
from flows.sync import sync
from flows.triage import triage
from tasks.runs import WATCHED_TAG

_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


def deployments(parameters: Mapping[str, str | None]) -> list[RunnerDeployment]:
    """Schedules start paused, so that trying `serve` contacts nothing."""

    def deploy(
        flow: Flow[..., Any], name: str | None = None, schedule: Schedule | None = None
    ) -> RunnerDeployment:
        return RunnerDeployment.from_flow(
            flow,
            name=name or flow.name,
            parameters={
                key: value for key, value in parameters.items() if value and key in flow.parameters.properties
            },
            schedule=schedule,
            concurrency_limit=_ONE_AT_A_TIME if schedule else None,
            tags=[WATCHED_TAG],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    return [
        deploy(run),
        deploy(sweep),
        deploy(
            sweep, "sweep-scheduled", Cron("0 */6 * * *", timezone="UTC", slug="every-6-hours", active=False)
        ),
        deploy(review),
        deploy(publish),
        deploy(evaluate),
        deploy(scan),
        deploy(triage),
        deploy(ingest),
        deploy(sync, schedule=Cron("30 2 * * *", timezone="UTC", slug="nightly", active=False)),
    ]
