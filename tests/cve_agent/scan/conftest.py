import pytest

from tests.support.scans import Scanner


@pytest.fixture
def scan(cli, tmp_path, monkeypatch):
    return Scanner(cli, tmp_path, monkeypatch)
