"""The `scan` flow, and the way from a scan through a sweep to a change that the next scan credits."""

import base64
import json
import shutil

import pytest

from flows.boundary import outcome_of
from flows.scan import scan as scan_flow
from tests.support.feeds import Feeds
from tests.support.forge import Forge
from tests.support.scans import CVE, FIXED, FLAWED, MODULE, Scanner, advisory, statuses, write_json
from tests.support.server import Reply
from tests.support.timing import eventually


@pytest.fixture
def scan(agent, tmp_path, monkeypatch):
    return Scanner(agent, tmp_path / "workspace", monkeypatch)


def test_a_task_for_each_package_and_a_page_where_outside_text_is_inert(scan, history):
    scan.package()
    (scan.package("gone") / "gone-1.0.tar.gz").unlink()
    write_json(scan.advisories / "two.json", advisory("GO-2|![x](/beacon)`", cve=None))
    given = {"advisories": [str(scan.advisories)], "offline": True, "workspace": str(scan.root)}
    output = scan.root / "report.json"

    state = scan_flow([str(scan.root)], **given, file_tickets=True, output=str(output), return_state=True)

    run = str(state.state_details.flow_run_id)
    assert (
        state.is_failed() and state.message.startswith("gone: ") and outcome_of(state).head.counts.unread == 1
    )
    assert statuses(json.loads(output.read_bytes()))[0] == ("stylus", CVE, "affected")
    steps = {"gone", "stylus", "file-tickets", "save-report"}
    assert eventually(lambda: {task["name"] for task in history.tasks(run)} == steps)
    pages = {page["type"]: page["data"] for page in history.artifacts(run)}
    assert pages["progress"] == 100 and f"| stylus | {CVE} in " in pages["markdown"]
    assert "| `GO-2¦![x](/beacon)'` in " in pages["markdown"] and "Not checked" in pages["markdown"]


def test_an_embargoed_cve_stays_off_the_page(scan, history):
    scan.configure(triage={"embargoed": [CVE]})
    given = {"advisories": [str(scan.advisories)], "offline": True, "workspace": str(scan.root)}
    state = scan_flow([str(scan.package())], **given, return_state=True)
    pages = json.dumps(history.artifacts(str(state.state_details.flow_run_id)))
    assert state.is_completed() and "1 affected" in pages and CVE not in pages


def test_from_a_scan_to_a_prepared_change_and_on_to_vex(scan, agent, tls_server, tmp_path):
    forge = Forge(tls_server, tmp_path / "upstream", name="quillpen/glyph")
    forge.commit("Start", {"glyph.go": FLAWED})
    fix = forge.commit("Check the offset", {"glyph.go": FIXED})
    write_json(scan.advisories / "one.json", advisory(fix=fix))
    forges = {
        "hosts": forge.hosts,
        "public_hosts": False,
        "upstreams": {MODULE: [forge.url]},
    }
    scan.configure(forges=forges, feeds=Feeds(tls_server).config)
    scan.package()

    found = scan("--file-tickets", offline=False)
    swept = agent("sweep", "--workspace", scan.root)

    assert (found["findings"][0]["basis"], found["findings"][0]["backport_from"]) == ("fix_applies", [fix])
    result = json.loads(swept.stdout)["tickets"][0]["result"]
    assert result["status"] == "needs_change" and result["file_actions"], result["summary"]
    assert f"+++ b/vendor/{MODULE}/glyph.go" in result["backport"]["diff"]

    for action in result["file_actions"]:
        (scan.root / action["file_path"]).write_bytes(base64.b64decode(action["content"]))
    (scan.root / "builds.yaml").write_text("- {nvr: stylus-1.0-3.1.hum1, uploaded: 2099-01-01}")
    shutil.rmtree(scan.root / ".XDG_CACHE_HOME")
    tls_server.fail("/commit/", Reply(503, "restarting"))
    said = []
    for _ in range(2):
        report = write_json(tmp_path / "scan.json", scan(offline=False))
        said += (each["status"] for each in json.loads(agent("vex", report).stdout)["statements"])
    assert said == ["under_investigation", "fixed"]
