"""One work item for all of a package's fixes."""

import base64
import json
import re
import shutil
from datetime import timedelta

import pytest

from cve_agent.base.scratch import cache_dir
from tests.support.distribution import PARTS, cve_of, fixed, flawed
from tests.support.git import commit
from tests.support.server import Reply

FLAGS = ("--group", "--submit-mr", "--post-comment")


def files_of(item):
    return {a["file_path"].rpartition("/")[2]: base64.b64decode(a["content"]) for a in item["file_actions"]}


def patches_of(item):
    return [name for name in files_of(item) if name.endswith(".patch")]


def test_fixes_are_stacked_in_an_order_that_applies(distro, sweep):
    forge = distro.package(files={"src/hint.c": flawed("hint").replace("data[at]", "look_up(at)")})
    first = distro.fix()
    later = forge.commit(
        "Refuse the last byte", {"src/glyph.c": fixed("glyph").replace(">= size", "> size - 2")}
    )
    distro.ticket("HUM-1", later)
    distro.ticket("HUM-2", first)
    distro.ticket("HUM-3", first)
    distro.ticket("HUM-4", distro.fix(part="hint"))
    distro.backportable("HUM-5", package="inkwell")

    report = sweep(*FLAGS)

    (item,) = distro.workqueue.of("HUM-2")
    assert (sorted(item["tickets"]), len(distro.workqueue.items)) == (["HUM-1", "HUM-2", "HUM-3"], 2)
    assert [
        cve_of(key).lower() in name for key, name in zip(["HUM-2", "HUM-1"], patches_of(item), strict=True)
    ] == [True] * 2
    assert b"3.1%{?dist}" in files_of(item)["libquill.spec"]
    assert all(cve_of(key) in item["commit_message"] for key in item["tickets"])
    assert "HUM-4" in item["mr_description"].partition("Not in this merge request")[2]
    assert report["by_key"]["HUM-4"]["result"]["status"] == "needs_human"
    assert [distro.writes(f"HUM-{number}") for number in range(1, 6)] == [(1, 1, 1)] * 3 + [
        (1, 1, 0),
        (1, 1, 1),
    ]


def test_a_later_group_keeps_the_fixes_of_the_open_merge_request(distro, sweep):
    distro.backportable("HUM-1")
    sweep(*FLAGS)
    distro.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    earlier, later = distro.workqueue.items.values()
    assert later["source_branch"] == earlier["source_branch"]
    assert (sorted(later["tickets"]), len(patches_of(later))) == (["HUM-1", "HUM-2"], 2)
    assert distro.writes("HUM-1")[:2] == (1, 1)


def test_a_group_waits_for_a_member_that_failed(distro, sweep):
    distro.package()
    distro.ticket("HUM-1", first := distro.fix())
    sweep(*FLAGS)
    distro.backportable("HUM-2", part="kern")
    shutil.rmtree(cache_dir("content"))
    distro.server.fail(rf"{first[-40:]}\.patch", *[Reply(503)] * 4)
    assert "waits for HUM-1" in sweep(*FLAGS, exit_code=1)["by_key"]["HUM-2"]["error"]
    sweep(*FLAGS)
    assert [sorted(item["tickets"]) for item in distro.workqueue.items.values()] == [
        ["HUM-1"],
        ["HUM-1", "HUM-2"],
    ]


@pytest.mark.parametrize("change", [{"labels": ["cve-next-release"]}, {"components": [{"name": "Docs"}]}])
def test_a_group_without_an_earlier_fix_leaves_its_merge_request_alone(distro, sweep, change):
    distro.backportable("HUM-1")
    sweep(*FLAGS)
    distro.jira.set("HUM-1", **change)
    distro.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    earlier, later = distro.workqueue.items.values()
    assert later["source_branch"] != earlier["source_branch"]
    assert "HUM-1: in the package's previous merge request" in later["mr_description"]


def test_without_the_flag_siblings_are_named(distro, sweep):
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    report = sweep("--submit-mr")
    assert report["by_key"]["HUM-1"]["conflicts_with"] == ["HUM-2"]
    assert "Also open for this package: HUM-1" in distro.workqueue.of("HUM-2")[0]["mr_description"]


def three_tickets(distro):
    for number, part in enumerate(PARTS, 1):
        distro.backportable(f"HUM-{number}", part=part)


def test_the_change_is_reported_once(distro, sweep):
    three_tickets(distro)
    report = sweep(*FLAGS)
    holder, *others = (item["result"] for item in report["tickets"])
    (item,) = distro.workqueue.items.values()
    assert (holder["file_actions"], report["counts"]["prepared"]) == (item["file_actions"], 3)
    for result in others:
        assert (result["change_in"], result["file_actions"], len(result["backport"]["patches"])) == (
            "HUM-1",
            [],
            1,
        )
    assert json.dumps(report["tickets"]).count(item["file_actions"][0]["content"]) == 1


def test_a_group_that_was_cut_short_is_submitted_once(distro, sweep):
    three_tickets(distro)
    distro.server.fail("HUM-[23]/attachments", *[Reply(403)] * 2, method="POST")
    sweep(*FLAGS, exit_code=1)
    assert sweep(*FLAGS)["counts"]["failed"] == 0
    assert [distro.writes(f"HUM-{number}") for number in (1, 2, 3)] == [(1, 1, 1)] * 3


@pytest.mark.parametrize("retried", ["flow_run", "publish_run"])
def test_each_run_tells_what_became_of_its_group(distro, sweep, history, deployed, retried):
    def page_of(run_id):
        (only,) = (page for page in history.artifacts(run_id) if page["key"] != "queue")
        return only["data"]

    three_tickets(distro)
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    items = sweep(*FLAGS, exit_code=1)["tickets"]
    for item in items:
        state = history.flow_run(item["flow_run"])["state"]
        assert (state["type"], "submit-work-item failed" in state["message"]) == ("FAILED", True)
        assert "Submitted change" not in page_of(item["flow_run"])

    assert deployed(items[1][retried]) == "COMPLETED"

    (submitted,) = distro.workqueue.items.values()
    assert [distro.writes(item["ticket"]) for item in items] == [(1, 1, 1)] * 3
    for item in items:
        assert history.flow_run(item["flow_run"])["state_type"] == "COMPLETED"
        assert submitted["source_branch"] in page_of(item["flow_run"])
    (publish_run,) = re.findall(r"\[its publish run\]\(.*/(.+)\)", page_of(items[1]["flow_run"]))
    page = page_of(publish_run)
    assert "Submitted change" in page and all(name in page for name in patches_of(submitted))


def branches(distro):
    return [item["source_branch"] for item in distro.workqueue.items.values()]


@pytest.mark.parametrize("is_built", [True, False])
def test_a_member_that_was_merged_does_not_hold_up_the_next_group(distro, sweep, store, is_built):
    distro.backportable("HUM-1")
    sweep(*FLAGS)
    (item,) = distro.workqueue.items.values()
    files = {a["file_path"]: base64.b64decode(a["content"]).decode() for a in item["file_actions"]}
    commit(distro.rpms, "Merge", files)
    built = "libquill-1.0-3.1.hum1" if is_built else "libquill-1.0-3.hum1"
    distro.pulp.build(built) if is_built else distro.jira.comment("HUM-1", "Merged, waiting for a build")
    sweep(*FLAGS, "--refresh")
    stored = store.result("HUM-1")
    store.keep_result("HUM-1", stored.model_copy(update={"stored": stored.stored - timedelta(hours=25)}))
    distro.ticket("HUM-2", distro.fix(part="kern"), nvr=built)
    sweep(*FLAGS)
    assert distro.writes("HUM-2") == (1, 1, 1)


def test_a_member_beyond_the_limit_is_decided_again(distro, sweep):
    distro.backportable("HUM-2")
    sweep("--group", "--submit-mr")
    distro.jira.comment("HUM-2", "Any news?")
    distro.backportable("HUM-1", part="kern")
    distro.jira.issues["HUM-2"] = distro.jira.issues.pop("HUM-2")  # Last in the queue.
    sweep("--group", "--submit-mr", "--limit", "1")
    assert distro.workqueue.of("HUM-1")[0]["tickets"] == ["HUM-1", "HUM-2"]


def test_a_retry_of_an_older_publish_run_keeps_later_members(distro, sweep, deployed):
    distro.backportable("HUM-1")
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    (older,) = sweep(*FLAGS, exit_code=1)["tickets"]
    distro.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    assert deployed(older["publish_run"]) == "COMPLETED"
    assert len(branches(distro)) == 1


def test_another_store_replaces_no_branch(distro, sweep, monkeypatch, tmp_path):
    distro.backportable("HUM-1")
    sweep(*FLAGS)
    distro.jira.close("HUM-1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "second-worker"))
    distro.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    assert len(set(branches(distro))) == 2


def test_a_member_whose_run_failed_is_not_written(distro, sweep):
    distro.package()
    distro.ticket("HUM-1", first := distro.fix())
    sweep("--group", "--submit-mr")
    distro.backportable("HUM-2", part="kern")
    distro.server.fail(rf"{first[-40:]}\.patch", Reply(404))
    assert sweep(*FLAGS, "--refresh", exit_code=1)["by_key"]["HUM-1"]["error"]
    assert distro.writes("HUM-1") == (0, 0, 1)

    sweep(*FLAGS)
    assert distro.writes("HUM-1") == (1, 1, 2)


def test_a_fix_outlasts_an_outage_of_its_prerequisite(distro, sweep):
    forge = distro.package()
    # Too large to be taken from history.
    first = forge.commit(
        "Check the offset", {"src/glyph.c": fixed("glyph"), "src/table.c": "int row;\n" * 50}
    )
    later = forge.commit(
        "Refuse the last byte", {"src/glyph.c": fixed("glyph").replace(">= size", "> size - 2")}
    )
    distro.ticket("HUM-1", first)
    distro.ticket("HUM-2", later)
    distro.server.fail(rf"{first[-40:]}\.patch", *[Reply(503)] * 4)
    sweep(*FLAGS, exit_code=1)
    assert distro.writes("HUM-2") == (1, 0, 0)
    sweep(*FLAGS)
    assert distro.writes("HUM-2") == (2, 1, 1)
