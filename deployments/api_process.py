"""The process of a local Prefect server. It ends when its standard input closes, so it never outlives us."""

import socket
import sys
import threading
from contextlib import AbstractAsyncContextManager

import uvicorn
from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import get_current_settings
from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction


class _QueuedWrites(AioSqliteConfiguration):
    """Takes SQLite's write lock at the start of a transaction.

    A transaction that reads first and then writes cannot wait for the lock: it fails at once, and the
    client sees HTTP 503. One that asks at the start waits its turn.
    """

    def begin_transaction(  # type: ignore[override]
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AbstractAsyncContextManager[AsyncSessionTransaction]:
        return super().begin_transaction(session, with_for_update=True)


def _serve(listener: socket.socket) -> None:
    secret = get_current_settings().server.database.connection_url
    if secret and (url := secret.get_secret_value()).startswith("sqlite"):
        set_database_config(_QueuedWrites(connection_url=url))
    # Longer than a client keeps an idle connection, or the two race to close it.
    config = uvicorn.Config(
        create_app(final=True), log_level="error", timeout_keep_alive=30, timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(config)

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
