"""No package is cleared, and none is patched, unless its built code is then safe."""

import shutil
from collections import Counter

import pytest

from tests.support.misleading import trial


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is the oracle")
def test_misleading_packages_get_no_wrong_answer(tmp_path_factory):
    outcomes = [trial(seed, tmp_path_factory.mktemp("trial")) for seed in range(150)]

    assert [story for _, story in outcomes if story] == []
    # Declining everything would pass too.
    assert min(Counter(kind for kind, _ in outcomes)[kind] for kind in ("AlreadyPresent", "Change")) >= 8
