import os
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from deployments.local_server import temporary_server
from deployments.password import PASSWORD_FILE, claim, kept_password, password_for
from tests.support.server import Reply


@pytest.fixture(scope="module")
def temporary():
    with temporary_server() as server:
        server.wait_until_ready()
        yield server


@pytest.fixture(params=["lasting", "temporary"])
def login(request):
    if request.param == "lasting":
        return request.getfixturevalue("prefect_api"), os.environ["PREFECT_API_AUTH_STRING"]
    server = request.getfixturevalue("temporary")
    return server.url, server.password


def status(url, password, **headers):
    auth = password and tuple(password.split(":"))
    return httpx.post(f"{url}/flow_runs/count", json={}, auth=auth, headers=headers).status_code


def test_a_server_answers_only_with_its_password(login):
    url, password = login
    assert [status(url, given) for given in (password, None, f"{password}x", ":")] == [200, 401, 401, 401]


def test_a_server_answers_only_to_its_own_name(login):
    url, password = login
    port = httpx.URL(url).port
    assert status(url, password, Host=f"localhost:{port}") == 200
    for name in ("rebound.test", "127.0.0.1.rebound.test", "localhost.rebound.test"):
        assert status(url, password, Host=f"{name}:{port}") == 400


def test_the_event_stream_needs_the_password(login):
    address = f"{login[0].replace('http', 'ws')}/events/out"

    def listen():
        with connect(address, subprotocols=["prefect"]) as stream:
            stream.send('{"type": "auth", "token": "operator:guess"}')
            stream.recv()

    with pytest.raises((ConnectionClosed, InvalidStatus)):
        listen()


def test_prefects_models_keep_the_same_rows_unique_as_its_migrations(prefect_api):
    """A temporary server's tables come from the models, and Prefect's upserts rely on these keys."""
    from prefect.server.database.orm_models import Base
    from sqlalchemy import UniqueConstraint

    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "server/prefect.db"))) as migrated:
        for name in ("flow", "flow_run", "flow_run_state", "task_run", "concurrency_limit_v2"):
            table = Base.metadata.tables[name]
            keys = [key for key in table.constraints if isinstance(key, UniqueConstraint)]
            keys += [index for index in table.indexes if index.unique]
            listed = "select name from pragma_index_list(?) where [unique] and origin != 'pk'"
            assert {frozenset(key.columns.keys()) for key in keys} == {
                frozenset(row[0] for row in migrated.execute("select name from pragma_index_info(?)", index))
                for index in migrated.execute(listed, [name]).fetchall()
            }


@pytest.mark.parametrize("damage", [b"", b"\0\0\0", b"\xff\xfe"])
def test_the_password_is_kept_privately_and_replaced_if_damaged(tmp_path, damage):
    first = kept_password(tmp_path)
    assert kept_password(tmp_path) == first
    assert (tmp_path / PASSWORD_FILE).stat().st_mode & 0o777 == 0o600
    (tmp_path / PASSWORD_FILE).write_bytes(damage)
    second = kept_password(tmp_path)
    assert second != first and len(second) == len(first)


def test_the_password_is_found_only_for_a_port_that_serve_holds(tmp_path):
    password = kept_password(tmp_path)
    with claim(tmp_path, 4200):
        assert [password_for(tmp_path, port) for port in (4200, 4201)] == [password, None]
    assert password_for(tmp_path, 4200) is None


def test_whoever_listens_after_serve_gets_no_password(account, server):
    home = account.folder / "XDG_DATA_HOME/hummingbird-cve-agent/prefect"
    kept_password(home)
    port = httpx.URL(server.url).port
    with claim(home, port):
        pass
    server.route("GET", "/api/health", Reply(200, "true"))
    server.route("GET", "/api/hello", Reply(401, {}))

    code, said = account.run("register", PREFECT_API_URL=f"http://127.0.0.1:{port}/api")

    assert code == 2 and "needs its password in PREFECT_API_AUTH_STRING" in said
    assert server.requests and not [sent for sent in server.requests if sent.headers.get("Authorization")]
