import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import write_whole
from cve_agent.base.process import run_git, run_program
from cve_agent.base.scratch import APPLICATION, cache_dir, data_dir, remove_abandoned, scratch_dir


def test_a_child_inherits_no_secret_and_no_git_configuration(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = planted\n")
    monkeypatch.setenv("JIRA_TOKEN", "planted")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "operator:planted")
    environment = run_program(["env"], cwd=tmp_path).stdout
    assert b"PATH=" in environment
    assert b"planted" not in environment + run_git("config", "--list", cwd=tmp_path).stdout


def test_a_killed_program_gives_no_answer(tmp_path):
    with pytest.raises(CollectionError, match="was killed"):
        run_program([sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"], cwd=tmp_path)


@pytest.mark.parametrize(("variable", "folder"), [("XDG_CACHE_HOME", cache_dir), ("XDG_DATA_HOME", data_dir)])
def test_stored_files_are_private_even_in_folders_that_were_open(tmp_path, monkeypatch, variable, folder):
    monkeypatch.setenv(variable, str(tmp_path))
    earlier = tmp_path / APPLICATION / "earlier"
    earlier.mkdir(parents=True)
    for path in (earlier, earlier.parent):
        path.chmod(0o755)
    write_whole(folder("earlier") / "entry", b"", private=True)
    write_whole(folder("new") / "deeper/entry", b"", private=True)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o700, 0o600}


def test_any_command_closes_a_folder_that_was_open(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / APPLICATION).mkdir()
    (tmp_path / APPLICATION).chmod(0o755)
    cli("search", "overflow")
    assert (tmp_path / APPLICATION).stat().st_mode & 0o777 == 0o700


def test_a_full_scratch_disk_fails_only_the_ticket():
    with pytest.raises(CollectionError, match="cannot be stored: No space left"), scratch_dir():
        Path("/dev/full").write_bytes(b"patch")


def test_a_file_that_the_user_asked_for_follows_the_umask(tmp_path):
    write_whole(tmp_path / "report", b"")
    (tmp_path / "plain").touch()
    assert (tmp_path / "report").stat().st_mode == (tmp_path / "plain").stat().st_mode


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
