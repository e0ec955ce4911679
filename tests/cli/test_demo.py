"""The installed command on the demo workspace, with the temporary server that a new user gets."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "examples/demo"


@pytest.fixture
def workspace(tmp_path):
    return shutil.copytree(DEMO, tmp_path / "demo", ignore=shutil.ignore_patterns("out"))


def test_the_demo(workspace, tmp_path):
    (tmp_path / "tmp").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= {"TMPDIR": str(tmp_path / "tmp"), "PREFECT_HOME": str(tmp_path / "prefect")}
    argv = [Path(sys.executable).with_name("hummingbird-cve-agent"), "sweep", "--workspace", workspace]

    done = subprocess.run(
        [*argv, "--post-comment", "--submit-mr"], env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    report = json.loads(done.stdout)
    verdicts = {item["ticket"]: item["result"]["status"] for item in report["tickets"]}
    assert verdicts == {
        "HUM-1": "needs_change",
        "HUM-2": "already_fixed",
        "HUM-3": "needs_human",
        "HUM-5": "needs_change",
        "HUM-6": "needs_change",
    }
    update = report["tickets"][-1]["result"]["update"]
    assert (update["new_version"], [each["fate"] for each in update["patches"]]) == (
        "2.2.1",
        ["kept", "dropped"],
    )
    assert report["counts"]["skipped_embargoed"] == 1
    written = {folder.name: len(list(folder.iterdir())) for folder in (workspace / "out").iterdir()}
    assert written == {"comments": 5, "attachments": 5, "work-items": 3}
    assert list((tmp_path / "tmp").iterdir()) == []


def test_one_malformed_ticket_stops_no_other(agent, workspace):
    (workspace / "tickets/HUM-2.yaml").write_text("summary: [unclosed\n")
    done = agent("sweep", "--workspace", workspace, "--limit", 2)
    prepared, broken = json.loads(done.stdout)["tickets"]
    assert (done.exit_code, prepared["result"]["status"]) == (1, "needs_change")
    assert "HUM-2.yaml" in broken["error"]


@pytest.mark.parametrize(
    ("arguments", "config", "cause"),
    [
        (["run", "HUM 1; rm"], "", "not a ticket key"),
        (["sweep"], "jira: {labls: [x]}", "labls"),
        (["sweep"], "model: {provider: openai, name: x}", "base_url"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(cli, workspace, arguments, config, cause):
    (workspace / "config.yaml").write_text(config)
    done = cli(*arguments, "--workspace", workspace)
    assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr
