"""Evidence that looks like proof, and is not."""

import pytest

from tests.support.distribution import cve_of, fixed, flawed
from tests.support.jira import analysis_block
from tests.support.server import Reply

OLDER_GLYPH = flawed("glyph").replace("data[at]", "look_up(at)")


@pytest.mark.parametrize("label", ["Introduced by", "Incomplete fix for CVE-2098-1111", "See also"])
def test_a_present_commit_that_is_not_called_the_fix_clears_nothing(distro, run, label):
    distro.package(files={"src/glyph.c": fixed("glyph")})
    block = analysis_block(cve_of("HUM-1"), "libquill-1.0-3.hum1", distro.fix()).replace(
        "Upstream fix", label
    )
    distro.jira.add("HUM-1", f"{cve_of('HUM-1')} libquill: Overflow", analysis=block)
    assert run("HUM-1")["status"] == "needs_human"


def test_an_outage_lets_no_forks_commit_through(distro, run):
    distro.ticket("HUM-1", distro.package().fork_commit("Fix", {"src/glyph.c": fixed("glyph")}))
    distro.server.fail("/compare/", *[Reply(503)] * 8)
    assert run("HUM-1", "--submit-mr", exit_code=1)["collection_records"][-1]["retryable"]
    assert "has not taken" in run("HUM-1", "--submit-mr")["summary"]
    assert distro.workqueue.items == {}


def test_a_present_fix_clears_nothing_while_its_follow_ups_are_unknown(distro, run):
    distro.config["discovery"] = {"sources": ["history"]}
    distro.package(files={"src/glyph.c": fixed("glyph")})
    distro.ticket("HUM-1", distro.fix())
    distro.server.fail("/acme/libquill.*/info/refs", *[Reply(503)] * 2)
    assert "follow-ups are unknown" in run("HUM-1")["summary"]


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
    assert run("HUM-1")["status"] == status
