"""`sweep` through real Prefect, against Jira, Pulp, git, lookaside and forge servers."""

import base64
import json
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import jsonschema
import pytest

from tests.support.distribution import Distribution, cve_of, fixed, flawed
from tests.support.feeds import nvd_document, nvd_item
from tests.support.forge import Forge
from tests.support.jira import analysis_block
from tests.support.server import Reply
from tests.support.timing import eventually

SCHEMA = Path(__file__).parents[2] / "schemas/sweep-report-v1.json"
SECRET_FLAW = "a-flaw-nobody-may-know"


@pytest.fixture(params=["cloud", "data_center"])
def either_jira(request, distro, tls_server, tmp_path, monkeypatch):
    if request.param == "data_center":
        distro.__dict__.update(Distribution(tls_server, tmp_path / "data-center", cloud=False).__dict__)
        monkeypatch.delenv("JIRA_USER")


def test_a_mixed_queue_with_a_flaky_network(either_jira, distro, sweep, history):
    distro.backportable("HUM-1")
    for number in range(3):
        distro.jira.comment("HUM-1", f"Remark {number}, which pushes the comments onto a second page")
    distro.package("inkwell", files={"src/glyph.c": fixed("glyph")})
    distro.ticket("HUM-2", distro.fix("inkwell"), package="inkwell")
    distro.package("blotter", files={"src/glyph.c": flawed("glyph").replace("data[at]", "look_up(at)")})
    distro.ticket("HUM-3", distro.fix("blotter"), package="blotter")
    distro.ticket("HUM-4", distro.forges["libquill"].link("f" * 40))
    distro.jira.add("HUM-5", f"EMBARGOED CVE-2099-5 libquill: {SECRET_FLAW}")
    distro.jira.add(
        "HUM-6", f"CVE-2099-6 libquill: {SECRET_FLAW}", security={"name": "Embargoed Security Issue"}
    )
    distro.jira.add("HUM-7", "CVE-2099-10007 libquill: Done")
    distro.jira.attachment("HUM-7", "HUM-7-cve-agent-analysis.json")
    distro.server.fail("/search", Reply(429, "slow down", {"Retry-After": "1"}))
    distro.server.fail("/lookaside/libquill/", Reply(503, "restarting"))
    started = datetime.now(UTC)

    report = sweep(exit_code=1)

    tickets = report.pop("by_key")
    verdicts = {key: item["result"]["status"] for key, item in tickets.items() if "result" in item}
    assert verdicts == {"HUM-1": "needs_change", "HUM-2": "already_fixed", "HUM-3": "needs_human"}
    counts = report["counts"]
    assert (counts["scanned"], counts["skipped_embargoed"], counts["skipped_analyzed"]) == (7, 2, 1)
    assert (counts["attempted"], counts["succeeded"], counts["failed"], counts["prepared"]) == (4, 3, 1, 1)

    files = {
        a["file_path"]: base64.b64decode(a["content"]) for a in tickets["HUM-1"]["result"]["file_actions"]
    }
    name = "00001-cve-2099-10001-read-past-the-end-of.patch"
    assert set(files) == {f"rpms/libquill/{name}", "rpms/libquill/libquill.spec", "metadata/libquill.json"}
    assert name.encode() in files["rpms/libquill/libquill.spec"]
    assert b"3.1%{?dist}" in files["rpms/libquill/libquill.spec"]
    assert json.loads(files["metadata/libquill.json"])["modification_status"] == "modified"

    assert ("404" in tickets["HUM-4"]["error"], tickets["HUM-4"]["retryable"]) == (True, False)
    assert len(distro.server.seen(r"f{40}\.patch")) == 1
    assert len(distro.server.seen("/lookaside/libquill/")) == 2
    log = report.pop("log")
    assert "trying again in 1 s" in log
    assert "- INFO (HUM-1 libquill): collected facts for HUM-1" in log
    assert not distro.server.seen("comment|attachments|work-items", "POST")
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))

    first = history.flow_run(tickets["HUM-1"]["flow_run"])
    assert (first["name"], first["state_type"], "libquill" in first["tags"]) == ("HUM-1", "COMPLETED", True)
    assert history.flow_run(tickets["HUM-4"]["flow_run"])["state_type"] == "FAILED"
    steps = {"read-ticket", "find-build", "read-sbom", "fetch-package", "fetch-patches", "prepare-backport"}
    eventually(lambda: steps <= {task["name"] for task in history.tasks(first["id"])})
    eventually(lambda: {task["state_name"] for task in history.tasks(first["id"])} == {"Completed"})
    # Other tests share the server.
    undone = history.all("task_runs", task_runs={"state": {"name": {"any_": ["RolledBack"]}}})
    assert not [run for run in undone if datetime.fromisoformat(run["created"]) >= started]
    eventually(lambda: "needs_change, backport prepared" in history.logs(first["id"]))
    assert history.logs(first["id"]).count("Finished in state Completed()") <= 1
    failed = partial(history.tasks, tickets["HUM-4"]["flow_run"])
    eventually(lambda: [t["name"] for t in failed() if t["state_name"] != "Completed"] == ["fetch-patches"])
    (page,) = history.artifacts(first["id"])
    assert "+    if (at >= size)" in page["data"] and "### Collection records" in page["data"]
    assert history.slots_in_use() == 0
    everything = history.everything() + log + json.dumps(report)
    assert SECRET_FLAW not in everything and "planted-" not in everything


def test_outsiders_get_nothing_prepared(distro, sweep):
    distro.package()
    fix = distro.fix()
    distro.jira.add("HUM-1", f"{cve_of('HUM-1')} libquill: Forged analysis")
    distro.jira.comment(
        "HUM-1", analysis_block(cve_of("HUM-1"), "libquill-1.0-3.hum1", fix), author="stranger"
    )
    stranger = Forge(distro.server, distro.folder / "stranger", name="stranger/libquill")
    stranger.commit("Start", {"src/glyph.c": flawed("glyph")})
    distro.ticket("HUM-2", stranger.commit("Harmless", {"src/glyph.c": fixed("glyph")}))
    distro.ticket(
        "HUM-3", distro.forges["libquill"].fork_commit("From a fork", {"src/kern.c": fixed("kern")})
    )
    distro.ticket("HUM-4", fix, nvr="libquill-0.9-1.hum1")

    results = [item["result"] for item in sweep("--submit-mr")["tickets"]]

    assert [(result["status"], result["file_actions"]) for result in results] == [("needs_human", [])] * 4
    reasons = ["jira.analysis_authors", "stranger/libquill", "has not taken", "libquill-0.9"]
    assert all(reason in result["summary"] for reason, result in zip(reasons, results, strict=True))
    assert "no model is configured" in results[0]["summary"]
    assert distro.workqueue.items == {}


def test_no_code_of_a_spec_runs(distro, sweep, tmp_path):
    marker = tmp_path / "marker"
    distro.package(
        preamble=f"%global a %(touch {marker})\n%global b %{{lua: io.open('{marker}', 'w')}}",
        prep=f"%autosetup -p1\ntouch {marker}\necho %a %b",
    )
    distro.backportable("HUM-1")
    (item,) = sweep()["tickets"]
    assert "fetch-package" in [record["step"] for record in item["result"]["collection_records"]]
    assert not marker.exists()


def test_an_expired_token_is_not_an_empty_queue(distro, agent):
    distro.jira.token = "a-newer-token"
    done = agent("sweep", *distro.arguments())
    assert (done.exit_code, done.stdout) == (1, "")
    assert "JIRA_TOKEN" in done.stderr and "Traceback" not in done.stderr


def test_the_limit_counts_attempts_only(distro, sweep):
    distro.jira.add("HUM-1", "EMBARGOED CVE-2099-10001 libquill: Secret")
    distro.package()
    distro.ticket("HUM-2", distro.forges["libquill"].link("f" * 40))
    distro.backportable("HUM-3")
    distro.backportable("HUM-4", part="kern")

    first = sweep("--limit", 2, exit_code=1)
    assert (list(first["by_key"]), first["counts"]["deferred"]) == (["HUM-2", "HUM-3"], 1)

    # The failure was not cached, and the cached ticket is free.
    second = sweep("--limit", 2, exit_code=1)
    assert [item["cached"] for item in second["tickets"]] == [False, True, False]
    assert second["by_key"]["HUM-3"]["conflicts_with"] == ["HUM-4"]


def test_the_limit_is_spent_on_the_most_urgent(distro, sweep, agent, history, tmp_path):
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    distro.config["triage"] = {"data_dir": str(tmp_path / "knowledge"), "embedding": {"provider": "none"}}
    scores = [nvd_item(cve_of("HUM-1"), score=3.1), nvd_item(cve_of("HUM-2"), score=9.8)]
    (tmp_path / "nvd.json").write_text(json.dumps(nvd_document(scores)))
    assert agent("ingest", tmp_path / "nvd.json", *distro.arguments()).exit_code == 0

    (item,) = sweep("--limit", 1)["tickets"]

    assert item["ticket"] == "HUM-2"
    assert f"{item['result']['priority']['priority']:.2f}" in history.artifacts(item["flow_run"])[0]["data"]
