import uuid

import psycopg
import pytest
from pydantic import SecretStr

from tests.support.postgres import postgres


@pytest.fixture(scope="session")
def postgres_address():
    with postgres() as address:
        yield address


def pytest_generate_tests(metafunc):
    if "both_databases" in metafunc.fixturenames:
        metafunc.parametrize("database", ["sqlite", "postgresql"])


@pytest.fixture
def both_databases():
    """A test that uses this runs on PostgreSQL too."""


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def database_url(database, request):
    if database == "sqlite":
        return None
    address, schema = request.getfixturevalue("postgres_address"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"postgresql://{address}") as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return SecretStr(f"postgresql://{address}?options=-csearch_path%3D{schema}")
