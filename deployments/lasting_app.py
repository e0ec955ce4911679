"""What `serve`'s server process serves: all of Prefect, with its UI and services."""

from contextlib import AbstractAsyncContextManager

from fastapi import FastAPI
from fastapi.routing import APIRoute
from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import get_current_settings
from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction

from deployments import block_form


class _QueuedWrites(AioSqliteConfiguration):
    """Takes SQLite's write lock at the start of a transaction.

    A transaction that reads first and then writes cannot wait for the lock: it fails at once, and the
    client sees HTTP 503. One that asks at the start waits its turn.
    """

    def begin_transaction(  # type: ignore[override]
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AbstractAsyncContextManager[AsyncSessionTransaction]:
        return super().begin_transaction(session, with_for_update=True)


def create() -> FastAPI:
    secret = get_current_settings().server.database.connection_url
    if secret and (url := secret.get_secret_value()).startswith("sqlite"):
        set_database_config(_QueuedWrites(connection_url=url))
    app = create_app()
    routes = app.api_app.router.routes  # type: ignore[attr-defined]
    routes.insert(0, APIRoute(block_form.PATH, block_form.validate_form, methods=["POST"]))
    return app
