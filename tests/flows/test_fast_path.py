"""Evidence that looks like proof, and is not."""

import pytest

from tests.support.distribution import fixed, flawed
from tests.support.server import Reply

OLDER_GLYPH = flawed("glyph").replace("data[at]", "look_up(at)")


def test_an_outage_lets_no_forks_commit_through(distro, run):
    distro.ticket("HUM-1", distro.package().fork_commit("Fix", {"src/glyph.c": fixed("glyph")}))
    for path in ("/compare/", "/acme/libquill.*/info/refs"):
        distro.server.fail(path, *[Reply(503)] * 8)
    assert run("HUM-1", "--submit-mr", exit_code=1)["collection_records"][-1]["retryable"]
    assert "has not taken" in run("HUM-1", "--submit-mr")["summary"]
    assert distro.workqueue.items == {}


@pytest.mark.parametrize(
    ("change", "shipped", "status"),
    [
        (
            {"src/glyph.c": OLDER_GLYPH.replace("    return", "    at %= size;\n    return")},
            {},
            "needs_change",
        ),
        ({"src/kern.c": fixed("kern")}, {}, "needs_human"),
        ({"src/kern.c": fixed("kern")}, {"src/kern.c": fixed("kern")}, "needs_human"),
    ],
)
def test_a_pull_request_that_cites_the_fix_must_be_its_backport(distro, run, change, shipped, status):
    forge = distro.package(files={"src/glyph.c": OLDER_GLYPH} | shipped)
    distro.ticket("HUM-1", forge.pull(5, [distro.fix()]))
    forge.commit("The 1.0 line", {"src/glyph.c": OLDER_GLYPH})
    forge.pull(6, [forge.commit("For 1.0", change)], title="[1.0] For #5", base="release-1.0")
    result = run("HUM-1")
    reason = "Prepared a backport" if status == "needs_change" else "src/glyph.c"
    assert (result["status"], reason in result["summary"]) == (status, True)


def test_a_ticket_takes_a_prerequisite_from_the_cached_history(distro, run):
    forge = distro.package()
    wider = flawed("glyph").replace("data[at]", "data[(long)at + 1]")
    earlier = forge.commit("Skip the first byte", {"src/glyph.c": wider})
    checked = wider.replace("    return", "    if (at >= size - 1)\n        return -1;\n    return")
    fix = forge.commit("Check the offset", {"src/glyph.c": checked})
    distro.ticket("HUM-1", fix)

    patches = run("HUM-1")["backport"]["patches"]

    assert [patch["origin"] for patch in patches] == [earlier, fix]
    assert "prerequisite" in patches[0]["differences"][0]
