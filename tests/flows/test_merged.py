"""From a submitted change to `already_fixed`, with no flag."""

import pytest

from tests.support.distribution import cve_of, fixed, flawed
from tests.support.git import commit
from tests.support.released_project import KEYS, Project

WRITES = ("--submit-mr", "--post-comment")
LATER = "02-Mar-2026 08:05"


def statuses(report):
    return {key: item["result"]["status"] for key, item in report["by_key"].items()}


@pytest.mark.parametrize("spaces", ["    ", "\t"], ids=["unchanged", "adapted"])
def test_a_backport(distro, sweep, queue, review, stated, spaces):
    distro.package(files={"src/glyph.c": flawed("glyph").replace("    ", spaces)})
    distro.backportable("HUM-1")
    sweep(*WRITES)
    assert sweep()["counts"]["skipped_analyzed"] == 1 and queue()["HUM-1"]["branch"]

    distro.merge(*distro.workqueue.of("HUM-1"))
    assert statuses(sweep()) == {"HUM-1": "needs_human"}
    assert (queue()["HUM-1"]["need"], stated("HUM-1")) == ("waiting", {"1.0-3.hum1": "affected"})
    refused = review("HUM-1", "--verdict", "already_fixed", "--reason", "Merged", exit_code=1)
    assert "the packaging has not been built" in refused["HUM-1"]["error"]

    distro.pulp.build("libquill-1.0-3.1.hum1", "02-Mar-2099 08:05")
    assert statuses(sweep(*WRITES)) == {"HUM-1": "already_fixed"}
    assert (queue()["HUM-1"]["need"], distro.writes("HUM-1")) == ("settled", (2, 2, 1))

    distro.jira.close("HUM-1")
    sweep()
    assert (queue(), stated("HUM-1")) == ({}, {"1.0-3.hum1": "affected", "1.0-3.1.hum1": "fixed"})


@pytest.mark.parametrize(
    ("is_approved", "is_followed_up", "status"),
    [(True, False, "already_fixed"), (False, False, "needs_human"), (True, True, "needs_human")],
)
def test_a_fix_that_a_search_found_needs_an_approval(
    distro, sweep, review, is_approved, is_followed_up, status
):
    forge = distro.package()
    fix = distro.fix(message=f"Fix {cve_of('HUM-1')}")
    distro.ticket("HUM-1")
    sweep("--submit-mr")
    if is_approved:
        review("HUM-1", "--approve")
    if is_followed_up:
        better = fixed("glyph").replace("at >= size", "at < 0 || at >= size")
        forge.commit(f"Check both ends\n\nFixes: {fix.rpartition('/')[2]}", {"src/glyph.c": better})
    distro.merge(*distro.workqueue.of("HUM-1"))
    distro.pulp.build("libquill-1.0-3.1.hum1", "02-Mar-2099 08:05")
    assert statuses(sweep()) == {"HUM-1": status}


def test_an_update(distro, sweep, review, queue):
    project = Project(distro, "update-first").three_tickets()
    distro.ticket("HUM-4", fixed_in="1.0.2")
    distro.ticket("HUM-5", fixed_in="1.0.2")
    sweep()
    review("HUM-1", "--approve", "--post-comment")
    distro.merge(*distro.workqueue.items.values(), {"libquill-1.0.2.tar.gz": project.archives["1.0.2"]})
    sweep()
    assert [item["need"] for item in queue().values()] == ["waiting"] * 5

    distro.pulp.build("libquill-1.0.2-0.1.hum1", LATER)
    distro.ticket("HUM-5", fixed_in="1.0.2", nvr="libquill-1.0.2-0.1.hum1")
    assert statuses(sweep()) == dict.fromkeys([*KEYS, "HUM-4"], "already_fixed") | {"HUM-5": "needs_human"}


def test_a_change_to_the_package_that_lacks_the_fix_settles_nothing(distro, sweep, queue):
    distro.backportable("HUM-1")
    sweep(*WRITES)
    commit(distro.rpms, "Add a note", {"rpms/libquill/README": "A note\n"})
    assert (statuses(sweep()), queue()["HUM-1"]["need"]) == ({"HUM-1": "needs_change"}, "waiting")
