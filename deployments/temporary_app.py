"""What a temporary server serves: only the routes that running a flow needs, on a database in memory.

Prefect's whole app takes more than twice as long to start, for a history that nobody would read.
"""

import base64
import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from prefect.server.api import artifacts, concurrency_limits_v2, deployments, flow_runs, flows, task_runs
from prefect.server.database import provide_database_interface
from prefect.server.exceptions import ObjectNotFoundError
from prefect.settings import get_current_settings
from sqlalchemy.exc import IntegrityError
from sqlalchemy.schema import CreateIndex, CreateTable
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

_STATUSES = {ObjectNotFoundError: 404, IntegrityError: 409}


def create() -> ASGIApp:
    app = FastAPI(lifespan=_with_tables, openapi_url=None)
    for routes in (flow_runs, concurrency_limits_v2, task_runs, flows, deployments, artifacts):
        app.include_router(routes.router, prefix="/api")
    app.add_api_route("/api/health", _health)
    for kind in _STATUSES:
        app.add_exception_handler(kind, _refusal)
    password = get_current_settings().server.api.auth_string
    assert password
    return _behind(password.get_secret_value(), app)


@asynccontextmanager
async def _with_tables(_: FastAPI) -> AsyncIterator[None]:
    """Straight from the models, since replaying Prefect's migrations takes seconds."""
    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                # `create_all` fails on the ones that the models declare twice.
                await connection.execute(CreateIndex(index, if_not_exists=True))
    yield


async def _health() -> bool:
    return True


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return JSONResponse({"detail": type(error).__name__}, status)


def _behind(password: str, app: ASGIApp) -> ASGIApp:
    expected = b"Basic " + base64.b64encode(password.encode())

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] == "lifespan" or hmac.compare_digest(
            Headers(scope=scope).get("authorization", "").encode(), expected
        )
        await (app if allowed else JSONResponse({"detail": "Unauthorized"}, 401))(scope, receive, send)

    return guarded
