import pytest

from tests.support.account import Account


@pytest.fixture
def account(tmp_path):
    made = Account(tmp_path / "account")
    yield made
    made.stop()
