"""Runs one task for each of many tickets, on Prefect's task runner."""

import logging
from collections.abc import Sequence
from typing import Any, TypeVar

from prefect import Task
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner

from blocks.services import current_services
from tasks.progress import Progress

log = logging.getLogger(f"cve_agent.{__name__}")
R = TypeVar("R")


def fan_out(
    task: Task[..., R], calls: Sequence[dict[str, Any]], workers: int, unit: str | None = None
) -> list[R]:
    """The results, in the order of the calls. With a `unit`, such as "tickets", progress is shown.

    When the flow is cancelled, no further call starts, and those under way stop before their next step.
    """
    if not calls:
        return []
    services, total, done = current_services(), len(calls), 0
    progress = Progress(f"0 of {total} {unit}", total) if unit else None
    with ThreadPoolTaskRunner[R](max_workers=workers) as runner:
        try:
            futures: list[PrefectFuture[R]] = [runner.submit(task, parameters) for parameters in calls]
            for done, _ in enumerate(as_completed(futures), start=1):
                if progress:
                    progress.update(f"{done} of {total} {unit}", done, total)
        finally:
            if done < total:
                services.stopping.set()
                log.warning("stopping once the steps under way have ended")
    return [future.result() for future in futures]
