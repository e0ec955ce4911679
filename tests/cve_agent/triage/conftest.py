import json

import pytest

from cve_agent.settings import Settings
from cve_agent.triage import tables
from cve_agent.triage.context import Context
from cve_agent.triage.ingest.files import ingest_file
from cve_agent.triage.store import Store
from tests.support.feeds import Feeds
from tests.support.knowledge import directly


@pytest.fixture
def store(tmp_path, database_url):
    with Store(tmp_path / "data", database_url) as opened:
        yield opened


@pytest.fixture
def contents(store):
    """Every row of the store, to compare before and after."""

    def read():
        with store.database.read() as connection:
            return {
                name: connection.execute(table.select().order_by(*table.primary_key)).all()
                for name, table in tables.metadata.tables.items()
            }

    return read


@pytest.fixture
def feeds(server):
    return Feeds(server)


@pytest.fixture
def context(store, feeds):
    def build(model=None, **triage):
        settings = Settings(feeds=feeds.settings, triage={"embedding": {"provider": "none"}} | triage)
        return Context(settings.triage, settings.feeds, store, lambda: model and model.client())

    return build


@pytest.fixture
def ingest(context, tmp_path):
    def run(name, content, model=None, **triage):
        content = content if isinstance(content, bytes | str) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ingest_file(context(model, **triage), tmp_path / name, directly)

    return run
