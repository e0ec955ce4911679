"""Runs a flow from a command. Importing this loads Prefect, so commands import it inside their function."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from prefect import tags
from prefect.logging.configuration import setup_logging
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from blocks.services import Services, open_services
from cli.early_server import command_server
from deployments.connection import connected, is_configured
from tasks import progress
from tasks.runs import WATCHED_TAG


@contextmanager
def prefect_session() -> Iterator[bool]:
    """A server to run flows on, with progress in the terminal. Yields whether it is a temporary one."""
    is_temporary = not is_configured()
    setup_logging()
    # The agent logs each failure once, as a sentence; Prefect's tracebacks stay on the run's page.
    logging.getLogger("prefect").propagate = False
    logging.getLogger("prefect").addHandler(logging.NullHandler())
    with connected(command_server(needed=is_temporary)), tags(WATCHED_TAG), progress_bar():
        yield is_temporary


def named_services(
    config: Path | None, workspace: Path | None, blocks: str | None
) -> AbstractContextManager[Services]:
    """Opened before a server is awaited, so that bad configuration is reported at once."""
    if blocks:
        with connected(None):
            return open_services(config, workspace, blocks)
    return open_services(config, workspace, None)


@contextmanager
def progress_bar() -> Iterator[None]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(file=sys.stderr), redirect_stdout=False)

    def show(description: str, done: float, total: float | None) -> None:
        if not bar.task_ids:
            bar.add_task(description)
            bar.start()
        bar.update(bar.task_ids[0], description=description, completed=done, total=total)

    token = progress.listener.set(show)
    try:
        yield
    finally:
        progress.listener.reset(token)
        if bar.task_ids:
            bar.stop()
