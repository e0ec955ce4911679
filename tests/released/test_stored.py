"""What release 0.1.0 stored still opens. It wrote the files in 0.1.0/ from the examples."""

import gzip
import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from cve_agent.base.files import digest_of
from cve_agent.reporting.sweep_report import SweepReport

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).with_name("0.1.0")


@pytest.fixture
def workspace(tmp_path):
    """The demo, with the tickets that it had in release 0.1.0."""
    later = shutil.ignore_patterns("out", "HUM-6.yaml")
    return shutil.copytree(ROOT / "examples/demo", tmp_path / "demo", ignore=later)


def put_in_result_storage(workspace, name):
    path = workspace.parent / "prefect-results" / f"cve-agent-{digest_of(workspace)}-{name}"
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(STORED / f"storage-{name}.json", path))


def work_items(workspace):
    return [json.loads(path.read_text()) for path in workspace.glob("out/work-items/*")]


def is_kept(old, new):
    if isinstance(old, dict):
        return all(key in new and is_kept(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(is_kept, old, new)) if isinstance(old, list) else old == new


def test_a_report(cli):
    written = json.loads((STORED / "sweep-report.json").read_text())
    assert is_kept(written, SweepReport.model_validate(written).model_dump(mode="json"))
    jsonschema.validate(written, json.loads((ROOT / "schemas/sweep-report-v1.json").read_text()))
    statements = json.loads(cli("vex", STORED / "sweep-report.json").stdout)["statements"]
    assert [item["status"] for item in statements] == ["affected", "fixed", "under_investigation", "affected"]


def test_the_knowledge_base(cli, tmp_path):
    (tmp_path / "knowledge.sqlite").write_bytes(
        gzip.decompress((STORED / "knowledge.sqlite.gz").read_bytes())
    )
    done = cli("search", "Quillgate", "--data-dir", tmp_path)
    assert done.exit_code == 0 and "CVE-" in done.stdout, done.stderr


def test_a_groups_members_move_into_the_store(agent, workspace):
    old = put_in_result_storage(workspace, "package-libquill")
    (workspace / "tickets/HUM-5.yaml").unlink()
    sweep = ("sweep", "--workspace", workspace, "--group", "--submit-mr")
    assert agent(*sweep).exit_code == 0
    old.unlink()
    assert agent(*sweep).exit_code == 0
    (item,) = work_items(workspace)
    assert item["source_branch"] == "agent/cve/package-libquill-2"
    assert "HUM-5: in the package's previous merge request" in item["mr_description"]


def test_only_one_store_takes_a_groups_branch_over(agent, workspace, monkeypatch, tmp_path):
    put_in_result_storage(workspace, "package-libquill")
    for worker in ("first", "second"):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / worker))
        assert agent("sweep", "--workspace", workspace, "--group", "--submit-mr").exit_code == 0
    branches = {item["source_branch"] for item in work_items(workspace)}
    assert len(branches) == 2 and "agent/cve/package-libquill-1" in branches


def test_unreadable_group_state_overwrites_no_branch(agent, workspace):
    put_in_result_storage(workspace, "package-libquill").write_text("{")
    done = agent("sweep", "--workspace", workspace, "--group", "--submit-mr")
    assert (done.exit_code, work_items(workspace), "is unreadable" in done.stderr) == (1, [], True)


@pytest.mark.parametrize("has_changed", [False, True])
def test_the_last_submission_is_kept_and_the_cached_text_erased(agent, workspace, has_changed):
    old = put_in_result_storage(workspace, "HUM-1")
    submitted = json.loads(json.loads(json.loads(old.read_text())["result"]))["submitted"]
    if has_changed:
        spec = workspace / "rpms/libquill/libquill.spec"
        spec.write_text(f"# A note\n{spec.read_text()}")
    assert agent("run", "HUM-1", "--workspace", workspace, "--submit-mr").exit_code == 0
    (item,) = work_items(workspace)
    assert item["idempotency_key"].endswith("/2") if has_changed else item["idempotency_key"] == submitted
    assert "libquill" not in old.read_text()
