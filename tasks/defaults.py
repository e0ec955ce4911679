"""What a deployment's run takes for a parameter that is null.

The UI's schedule dialog saves null for every optional parameter that was not touched.
"""

from collections.abc import Mapping
from typing import Any

from prefect.variables import Variable

from blocks.services import ORIGIN
from tasks.runs import current_client, current_run

SERVED = "cve-agent-served"
"""The Prefect variable that holds the `config`, `workspace` and `blocks` with which `serve` was started."""


def served() -> dict[str, Any] | None:
    value = Variable.get(SERVED)
    return value if isinstance(value, dict) else None


def defaults_for(parameters: Mapping[str, object]) -> dict[str, object]:
    """A child run's nulls stand, also when it is retried: its parent may have used another tracker."""
    run = current_run()
    # A person who fills in the form may mean to lift a limit.
    nulls = [
        name for name, value in parameters.items() if value is None and (run.auto_scheduled or name in ORIGIN)
    ]
    if run.deployment_id is None or run.parent_task_run_id or not nulls:
        return {}
    deployment = current_client().read_deployment(run.deployment_id)
    sources = [deployment.parameters, {} if deployment.work_pool_name else served() or {}]
    return {
        name: source[name] for source in reversed(sources) for name in nulls if source.get(name) is not None
    }
