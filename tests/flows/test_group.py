"""One work item for all of a package's fixes."""

import base64
import json
import re
import shutil

import pytest

from cve_agent.base.scratch import cache_dir
from tests.support.distribution import PARTS, cve_of, fixed, flawed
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


def test_a_group_without_an_earlier_fix_leaves_its_merge_request_alone(distro, sweep):
    distro.backportable("HUM-1")
    sweep(*FLAGS)
    distro.jira.set("HUM-1", labels=["cve-next-release"])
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
    def pages(item):
        return sorted(history.artifacts(item["flow_run"]), key=lambda page: page["created"])

    three_tickets(distro)
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    items = sweep(*FLAGS, exit_code=1)["tickets"]
    for item in items:
        state = history.flow_run(item["flow_run"])["state"]
        assert (state["type"], "submit-work-item failed" in state["message"]) == ("FAILED", True)
        assert "```diff" not in pages(item)[0]["data"] and "Submitted change" not in str(pages(item))

    assert deployed(items[1][retried]) == "COMPLETED"

    (submitted,) = distro.workqueue.items.values()
    assert [distro.writes(item["ticket"]) for item in items] == [(1, 1, 1)] * 3
    for item in items:
        assert history.flow_run(item["flow_run"])["state_type"] == "COMPLETED"
        assert submitted["source_branch"] in pages(item)[-1]["data"]
    (publish_run,) = re.findall(r"\[its publish run\]\(.*/(.+)\)", pages(items[1])[-1]["data"])
    page = max(history.artifacts(publish_run), key=lambda page: page["created"])["data"]
    assert "Submitted change" in page and all(name in page for name in patches_of(submitted))
