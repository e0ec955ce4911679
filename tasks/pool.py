"""The threads on which a sweep works through its tickets."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import TypeVar

from blocks.services import Services, using

log = logging.getLogger(f"cve_agent.{__name__}")
T = TypeVar("T")
R = TypeVar("R")


def each(
    services: Services,
    work: Callable[[T], R],
    items: Sequence[T],
    workers: int,
    *,
    recorded: bool = True,
    on_done: Callable[[int], None] | None = None,
) -> list[R]:
    """The results, in the items' order. Unless `recorded`, steps leave no task runs behind.

    When the sweep is cancelled, no further item starts, and those under way stop before their next step.
    """

    def unrecorded(item: T) -> R:
        with using(services):
            return work(item)

    pool = ThreadPoolExecutor(workers, thread_name_prefix="ticket")
    futures = [
        pool.submit(copy_context().run, work, item) if recorded else pool.submit(unrecorded, item)
        for item in items
    ]
    try:
        for done, _ in enumerate(as_completed(futures), start=1):
            if on_done:
                on_done(done)
    finally:
        if not all(future.done() for future in futures):
            services.stopping.set()
            log.warning("stopping once the steps under way have ended")
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
