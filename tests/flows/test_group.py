"""One work item for all of a package's fixes."""

import base64

from tests.support.server import Reply
from tests.support.site import cve_of, fixed, flawed

FLAGS = ("--group", "--submit-mr", "--post-comment")


def files_of(item):
    return {a["file_path"].rpartition("/")[2]: base64.b64decode(a["content"]) for a in item["file_actions"]}


def patches_of(item):
    return [name for name in files_of(item) if name.endswith(".patch")]


def test_fixes_are_stacked_in_an_order_that_applies(site, sweep):
    forge = site.package(files={"src/hint.c": flawed("hint").replace("data[at]", "look_up(at)")})
    first = site.fix()
    later = forge.commit(
        "Refuse the last byte", {"src/glyph.c": fixed("glyph").replace(">= size", "> size - 2")}
    )
    site.ticket("HUM-1", later)
    site.ticket("HUM-2", first)
    site.ticket("HUM-3", first)
    site.ticket("HUM-4", site.fix(part="hint"))
    site.backportable("HUM-5", package="inkwell")

    report = sweep(*FLAGS)

    (item,) = site.workqueue.of("HUM-2")
    assert (sorted(item["tickets"]), len(site.workqueue.items)) == (["HUM-1", "HUM-2", "HUM-3"], 2)
    assert [
        cve_of(key).lower() in name for key, name in zip(["HUM-2", "HUM-1"], patches_of(item), strict=True)
    ] == [True] * 2
    assert b"3.1%{?dist}" in files_of(item)["libquill.spec"]
    assert all(cve_of(key) in item["commit_message"] for key in item["tickets"])
    assert "HUM-4" in item["mr_description"].partition("Not in this merge request")[2]
    assert report["by_key"]["HUM-4"]["result"]["status"] == "needs_human"
    assert [site.writes(f"HUM-{number}") for number in range(1, 6)] == [(1, 1, 1)] * 3 + [
        (1, 1, 0),
        (1, 1, 1),
    ]


def test_a_later_group_keeps_the_fixes_of_the_open_merge_request(site, sweep):
    site.backportable("HUM-1")
    sweep(*FLAGS)
    site.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    earlier, later = site.workqueue.items.values()
    assert later["source_branch"] == earlier["source_branch"]
    assert (sorted(later["tickets"]), len(patches_of(later))) == (["HUM-1", "HUM-2"], 2)
    assert site.writes("HUM-1")[:2] == (1, 1)


def test_a_group_waits_for_a_member_that_failed(site, sweep):
    site.package()
    site.ticket("HUM-1", first := site.fix())
    sweep(*FLAGS)
    site.backportable("HUM-2", part="kern")
    site.server.fail(rf"{first[-40:]}\.patch", *[Reply(503)] * 4)
    assert "waits for HUM-1" in sweep(*FLAGS, exit_code=1)["by_key"]["HUM-2"]["error"]
    sweep(*FLAGS)
    assert [sorted(item["tickets"]) for item in site.workqueue.items.values()] == [
        ["HUM-1"],
        ["HUM-1", "HUM-2"],
    ]


def test_a_group_without_an_earlier_fix_leaves_its_merge_request_alone(site, sweep):
    site.backportable("HUM-1")
    sweep(*FLAGS)
    site.jira.set("HUM-1", labels=["cve-next-release"])
    site.backportable("HUM-2", part="kern")
    sweep(*FLAGS)
    earlier, later = site.workqueue.items.values()
    assert later["source_branch"] != earlier["source_branch"]
    assert "HUM-1: in the package's previous merge request" in later["mr_description"]


def test_without_the_flag_siblings_are_named(site, sweep):
    site.backportable("HUM-1")
    site.backportable("HUM-2", part="kern")
    report = sweep("--submit-mr")
    assert report["by_key"]["HUM-1"]["conflicts_with"] == ["HUM-2"]
    assert "Also open for this package: HUM-1" in site.workqueue.of("HUM-2")[0]["mr_description"]
