import pytest

from tests.support.investigation import Bench


@pytest.fixture
def bench(server, tls_server, tmp_path):
    return Bench(server, tls_server, tmp_path)
