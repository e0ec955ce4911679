"""`queue`, its artifact and its HTML page; and a workspace ticket's own verdict."""

import json
import os
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import pytest
from bs4 import BeautifulSoup

from tests.support.distribution import cve_of
from tests.support.jira import timestamp
from tests.support.server import Reply

ROOT = Path(__file__).parents[2]
HOSTILE = (
    "<img src=x onerror=alert(1)> ![a](http://a.test/b) </pre></details><script>alert(1)</script> \u202e"
)


def test_one_artifact_is_kept_current(distro, sweep, run, review, queue, history):
    def page():
        (only,) = history.all("artifacts", artifacts={"key": {"any_": ["queue"]}})
        return only["id"], re.findall(r"^### (.+)", only["data"], re.MULTILINE)

    distro.backportable("HUM-1")
    decided = sweep()["by_key"]["HUM-1"]["flow_run"]
    address, headings = page()
    assert headings == ["Approve a change (1)"]

    distro.ticket("HUM-2", assessment="NEEDS REVIEW")
    distro.ticket("HUM-3", assessment="NEEDS REVIEW")
    run("HUM-2")
    assert page() == (address, ["Approve a change (1)", "Finish by hand (1)", "To be decided by a sweep (1)"])

    review("HUM-1", "--approve")
    assert page()[1] == [
        "Finish by hand (1)",
        "To be decided by a sweep (1)",
        "Waiting for upstream or a build (1)",
    ]

    run("HUM-1")
    cached = sweep()["by_key"]["HUM-1"]
    assert cached["decided_in"] == queue()["HUM-1"]["run_url"] and cached["decided_in"].endswith(decided)
    latest = max(
        history.all("artifacts", artifacts={"key": {"any_": ["sweep"]}}), key=lambda each: each["created"]
    )
    assert f"[cached]({cached['decided_in']})" in latest["data"] and address in latest["data"]


def test_order_age_and_links(distro, sweep, queue, agent, tmp_path):
    distro.package()
    for key in ("HUM-1", "HUM-2", "HUM-3"):
        distro.ticket(key, assessment="NEEDS REVIEW")
    distro.jira.set("HUM-2", created=timestamp(datetime.now(UTC) - timedelta(days=9, hours=1)))
    sweep()
    scores = {"HUM-1": "AV:P/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N", "HUM-3": "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}
    records = [
        {
            "id": cve_of(key),
            "modified": "2026-01-01T00:00:00Z",
            "severity": [{"type": "CVSS_V3", "score": f"CVSS:3.1/{score}"}],
        }
        for key, score in scores.items()
    ]
    for record in records:
        (path := tmp_path / f"{record['id']}.json").write_text(json.dumps(record))
        assert agent("ingest", path, "--no-embed", *distro.arguments()).exit_code == 0

    listed = queue()

    assert [(key, item["age_days"]) for key, item in listed.items()] == [
        ("HUM-3", 0),
        ("HUM-2", 9),
        ("HUM-1", 0),
    ]
    assert listed["HUM-3"]["ticket_url"] == f"{distro.jira.config['url']}/browse/HUM-3"


def test_outside_text_stays_text(distro, sweep, queue, history, tmp_path):
    distro.package()
    distro.ticket("HUM-1", distro.fix(message=f"Check it\n\n{HOSTILE}"))
    distro.jira.set("HUM-1", summary=f"{cve_of('HUM-1')} libquill: {HOSTILE}")
    sweep()

    queue("--html", tmp_path / "queue.html")

    page = BeautifulSoup((tmp_path / "queue.html").read_bytes(), "html.parser")
    assert not page.select("img, link, iframe, [src]") and len(page.select("script")) == 1
    assert page.select_one("h3").text.count("<script>alert(1)</script>") == 1 and "<U+202E>" in page.pre.text
    assert "default-src 'none'" in page.select_one("meta[http-equiv]")["content"]
    added = "".join(each.text for each in page.select(".added"))
    assert (
        "if (at >= size)" in added and "at *= 2" not in added and "Release:" in str(page.select(".removed"))
    )
    (artifact,) = history.all("artifacts", artifacts={"key": {"any_": ["queue"]}})
    outside_code = re.sub(r"(?s)```diff.*?\n```|`[^`\n]*`", "", artifact["data"])
    assert "onerror" in artifact["data"] and not re.search(r"onerror|script|a\.test", outside_code)


def test_a_tracker_that_is_down_shows_nothing(distro, sweep, agent):
    distro.backportable("HUM-1")
    sweep()
    distro.server.fail("/search", *[Reply(403)] * 2)
    for command in (["queue"], ["vex", "--all"]):
        done = agent(*command, *distro.arguments())
        assert (done.exit_code, done.stdout) == (1, "")


class Workspace:
    def __init__(self, agent, root):
        self.agent, self.root = agent, root
        shutil.copytree(ROOT / "examples/demo", root, ignore=shutil.ignore_patterns("out", "HUM-*"))

    def __call__(self, *arguments):
        done = self.agent(*arguments, "--workspace", self.root)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    def ticket(self, text, package="libquill"):
        (self.root / "tickets/HUM-1.yaml").write_text(f"summary: 'CVE-2099-1000 {package}: Flaw'\n{text}")

    def result(self):
        return self("sweep")["tickets"][0]["result"]

    def build(self, nvr):
        with (self.root / "builds.yaml").open("a") as file:
            file.write(f"- {{nvr: {nvr}, uploaded: 2099-01-01}}\n")


@pytest.fixture
def workspace(agent, tmp_path):
    return Workspace(agent, tmp_path / "workspace")


def test_a_tickets_own_verdict(workspace):
    workspace.ticket("affected: false\n")
    assert "`reason`" in workspace.result()["next_step"]

    workspace.ticket("Affected: no\nReason: The parser is not built\nReviewer: Ada\n")
    first = workspace.result()
    assert (first["status"], first["decided_by"], first["review"]["by"]) == ("not_affected", "person", "Ada")
    assert workspace("run", "HUM-1", "--refresh")["review"] == first["review"]
    report = workspace("queue")
    jsonschema.validate(report, json.loads((ROOT / "schemas/queue-report-v1.json").read_text()))
    (statement,) = workspace("vex", "--all")["statements"]
    assert statement["status"] == "not_affected" and "parser" not in statement["impact_statement"]

    spec = workspace.root / "rpms/libquill/libquill.spec"
    spec.write_text(spec.read_text().replace("3%{?dist}", "4%{?dist}"))
    workspace.build("libquill-2.4.1-4.hum1")
    lapsed = workspace.result()
    assert (
        lapsed["status"] == "needs_human"
        and "has lapsed: the packaging changed; the latest build" in lapsed["summary"]
    )

    workspace.ticket("affected: false\nreason: Nor in release 4\njustification: Component not present\n")
    assert "the owner of HUM-1.yaml" in workspace.result()["review"]["by"]
    assert [each["status"] for each in workspace("vex", "--all")["statements"]] == ["not_affected"] * 2

    workspace.ticket("")
    assert workspace.result()["status"] == "needs_human"
    assert {each["status"] for each in workspace("vex", "--all")["statements"]} == {"under_investigation"}


def test_a_new_store_does_not_take_an_old_verdict_for_a_later_build(workspace):
    workspace.ticket("affected: false\nreason: The parser is not built\n")
    os.utime(workspace.root / "tickets/HUM-1.yaml", (0, datetime(2020, 1, 1, tzinfo=UTC).timestamp()))
    result = workspace.result()
    assert result["status"] == "needs_human" and "has lapsed: the latest build" in result["summary"]
    assert [each["status"] for each in workspace("vex", "--all")["statements"]] == ["under_investigation"]

    workspace.ticket("affected: false\nreason: Nor in this build\n")
    assert workspace.result()["status"] == "not_affected"


def test_vex_has_one_id_and_a_version_for_each_change(workspace):
    workspace.ticket("")
    workspace.result()
    first = workspace("vex", "--all", "--timestamp", "2099-01-01")
    assert workspace("vex", "--all") == first and first["version"] == 1

    (workspace.root / "tickets/HUM-1.yaml").unlink()
    shutil.copy(ROOT / "examples/demo/tickets/HUM-2.yaml", workspace.root / "tickets")
    workspace.result()
    second = workspace("vex", "--all", "--timestamp", "2099-02-01")

    assert (second["@id"], second["version"], second["timestamp"]) == (first["@id"], 2, first["timestamp"])
    assert second["statements"][0] == first["statements"][0]
    assert second["statements"][1]["timestamp"] == second["last_updated"] == "2099-02-01T00:00:00Z"
    tracking = workspace("vex", "--all", "--format", "csaf")["document"]["tracking"]
    assert (first["@id"].endswith(tracking["id"]), tracking["version"]) == (True, "2")
    assert [each["summary"] for each in tracking["revision_history"]] == [
        "First version",
        "Statements: 1 added",
    ]


@pytest.mark.parametrize("was_behind", [True, False])
def test_a_stated_release_settles_only_a_package_that_moved_to_it(workspace, cli, was_behind):
    (workspace.root / "config.yaml").write_text("discovery: {sources: []}\n")
    workspace.ticket("affected: true\nfixed_in: 2.2.1\n", "sealwax")
    if was_behind:
        workspace.result()
    package, archive = workspace.root / "rpms/sealwax", workspace.root / "archives/sealwax-2.2.1.tar.gz"
    assert cli("update", package, "--to", "2.2.1", "--archive", archive, "--write").exit_code == 0
    shutil.copy(archive, package)
    workspace.build("sealwax-2.2.1-0.1.hum1")
    assert workspace.result()["status"] == ("already_fixed" if was_behind else "needs_human")


def test_an_old_clear_does_not_come_back_with_its_evidence(workspace):
    workspace.ticket("")
    workspace("review", "HUM-1", "--verdict", "not_affected", "--reason", "Not built")
    workspace.ticket("description: Look again\n")
    workspace.result()
    workspace("review", "HUM-1", "--reject", "I am not sure")
    workspace.ticket("")
    assert workspace.result()["status"] == "needs_human"


def test_a_clear_is_withheld_while_its_ticket_fails(workspace, agent):
    ticket = Path(shutil.copy(ROOT / "examples/demo/tickets/HUM-2.yaml", workspace.root / "tickets"))
    assert workspace.result()["status"] == "already_fixed"
    ticket.write_text(f"{ticket.read_text()}  - fixes/follow-up.patch\n")
    assert agent("sweep", "--workspace", workspace.root).exit_code == 1
    assert workspace("vex", "--all")["statements"][0]["status"] == "under_investigation"


def test_a_work_item_that_was_deleted_is_made_again(workspace):
    shutil.copy(ROOT / "examples/demo/tickets/HUM-1.yaml", workspace.root / "tickets")
    workspace.result()

    def writes():
        return workspace("review", "HUM-1", "--approve")["tickets"][0]["writes"]

    assert [writes(), writes()] == [["work_item"], []]
    shutil.rmtree(workspace.root / "out")
    assert writes() == ["work_item"]
