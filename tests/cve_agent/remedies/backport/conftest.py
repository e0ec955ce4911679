import pytest

from cve_agent.remedies.backport.outcome import Change
from tests.support.packages import (
    FIXED_SOURCE,
    SOURCE,
    make_fix,
    make_package,
    outcome_of,
    patched_by_hand,
)


@pytest.fixture(scope="session")
def fix():
    return make_fix(SOURCE, FIXED_SOURCE, "Check the length of a name", "A long name overran the buffer.")


@pytest.fixture
def package(tmp_path_factory):
    return lambda files=SOURCE, **options: make_package(tmp_path_factory.mktemp("quill"), files, **options)


@pytest.fixture
def backported(package):
    """Prepares fixes for the files. Gives the files after GNU patch, and the differences from upstream."""

    def run(files, *fixes):
        outcome = outcome_of(package(files), *fixes)
        assert isinstance(outcome, Change), outcome.summary
        patches = [action.data for action in outcome.file_actions if action.file_path.endswith(".patch")]
        result = {path: data.decode("latin-1") for path, data in patched_by_hand(files, patches).items()}
        return result, "; ".join(line for patch in outcome.report.patches for line in patch.differences)

    return run


@pytest.fixture
def refusal(package):
    """The reason for which fixes are declined."""

    def run(files, *fixes, settings=None, **options):
        outcome = outcome_of(package(files, **options), *fixes, **(settings or {}))
        assert type(outcome).__name__ == "Declined", outcome.summary
        return outcome.summary

    return run
