import subprocess
import sys
import tempfile

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.base.process import run_git, run_program
from cve_agent.base.scratch import remove_abandoned, scratch_dir


def test_a_child_inherits_no_secret_and_no_git_configuration(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = planted\n")
    monkeypatch.setenv("JIRA_TOKEN", "planted")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    environment = run_program(["env"], cwd=tmp_path).stdout
    assert b"PATH=" in environment
    assert b"planted" not in environment + run_git("config", "--list", cwd=tmp_path).stdout


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(Unsupported, match="no-such-patch is not installed"):
        run_program(["no-such-patch"], cwd=tmp_path)


def test_only_the_sandbox_of_a_dead_process_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dies = "import os; from cve_agent.base.scratch import scratch_dir\nwith scratch_dir(): os._exit(0)"
    subprocess.run([sys.executable, "-c", dies], check=True)
    with scratch_dir() as ours:
        assert len(list(tmp_path.iterdir())) == 2
        remove_abandoned()
        assert list(tmp_path.iterdir()) == [ours]
    assert not ours.exists()
