"""Starts a command's temporary Prefect server at once, so that it loads while the command does."""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext

import click

from deployments.local_server import LocalServer, temporary_server

_KEY = f"{__name__}.server"


def start_early() -> None:
    """Call it before importing Prefect. The server ends with the command, used or not."""
    if not os.environ.get("PREFECT_API_URL"):
        context = click.get_current_context()
        owner = context.with_resource(ExitStack())
        context.meta[_KEY] = owner, owner.enter_context(temporary_server())


def command_server(*, needed: bool) -> AbstractContextManager[LocalServer] | None:
    """It is not needed if a Prefect profile names a server, which shows only once Prefect is loaded."""
    owner, server = click.get_current_context().meta.get(_KEY, (ExitStack(), None))
    if not needed:
        owner.close()
        return None
    return nullcontext(server) if server else temporary_server()
