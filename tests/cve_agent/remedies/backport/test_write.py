import pytest

from cve_agent.base.errors import AgentError
from cve_agent.remedies.backport.write import apply_actions
from cve_agent.result import FileAction
from tests.support.packages import files_below

CHANGE = [FileAction.of("create", "a.patch", b"patch"), FileAction.of("update", "q.spec", b"new")]


def test_actions_are_written_and_modes_kept(tmp_path):
    (tmp_path / "q.spec").write_text("old")
    (tmp_path / "q.spec").chmod(0o640)

    apply_actions(tmp_path, CHANGE)

    assert files_below(tmp_path) == {"a.patch": b"patch", "q.spec": b"new"}
    assert (tmp_path / "q.spec").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "last", [FileAction.of("update", "gone/q.json", b"{}"), FileAction.of("create", "taken", b"theirs")]
)
def test_a_failure_at_the_last_file_leaves_everything_as_it_was(tmp_path, last):
    (tmp_path / "q.spec").write_text("old")
    (tmp_path / "taken").write_text("mine")

    with pytest.raises(AgentError, match="nothing was written"):
        apply_actions(tmp_path, [*CHANGE, last])

    assert files_below(tmp_path) == {"q.spec": b"old", "taken": b"mine"}
