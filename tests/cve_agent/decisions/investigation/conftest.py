import pytest

from tests.support.investigation import Scenario


@pytest.fixture
def scenario(server, tls_server, tmp_path):
    return Scenario(server, tls_server, tmp_path)
