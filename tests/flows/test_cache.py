"""The analyzed-ticket cache, and `--refresh`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cve_agent.base.scratch import cache_dir
from tests.support.distribution import cve_of, fixed
from tests.support.git import commit
from tests.support.jira import ANALYST, analysis_block
from tests.support.sbom import Sbom

CHANGES = {
    "comment": lambda distro: distro.jira.comment("HUM-1", "Is the parser even built?"),
    "build": lambda distro: distro.pulp.build("libquill-1.0-4.hum1"),
    "sbom": lambda distro: distro.pulp.sbom(
        "libquill", Sbom("libquill-1.0-3.hum1").bytes(), "03-Feb-2026 08:05"
    ),
    "package": lambda distro: commit(distro.rpms, "Note", {"rpms/libquill/README": "A note\n"}),
    "setting": lambda distro: distro.config.update(backport={"adapt": False}),
}


def test_a_hit_needs_no_run_and_every_change_is_a_miss(distro, sweep):
    distro.backportable("HUM-1")
    (first,) = sweep()["tickets"]
    commit(distro.rpms, "Another package", {"rpms/other/other.spec": "Name: other\n"})
    distro.server.requests.clear()

    (hit,) = sweep()["tickets"]

    assert (hit["cached"], "flow_run" in hit, hit["result"]) == (True, False, first["result"])
    assert not distro.server.seen("/lookaside/|/storage/|/acme/")
    for name, change in CHANGES.items():
        change(distro)
        assert not sweep()["tickets"][0]["cached"], name
    assert not sweep("--refresh")["tickets"][0]["cached"]


def age(store, key, **since):
    stored = store.result(key)
    store.keep_result(key, stored.model_copy(update={"stored": datetime.now(UTC) - timedelta(**since)}))


@pytest.mark.parametrize("flags", [(), ("--post-comment",)])
def test_a_clear_expires_and_meets_the_follow_up(distro, sweep, store, flags):
    forge = distro.package(files={"src/glyph.c": fixed("glyph")})
    distro.ticket("HUM-1", distro.fix())
    assert sweep(*flags)["counts"]["verdicts"] == {"already_fixed": 1}
    forge.commit(f"Complete the fix of {cve_of('HUM-1')}", {"src/kern.c": fixed("kern")})
    assert sweep(*flags)["counts"]["attempted"] == 0

    age(store, "HUM-1", hours=25)

    assert "followed the fix up" in sweep(*flags)["tickets"][0]["result"]["summary"]


def test_a_prepared_change_outlasts_an_open_verdict(distro, sweep, store):
    distro.backportable("HUM-1")
    distro.ticket("HUM-2")
    sweep()
    for key in ("HUM-1", "HUM-2"):
        age(store, key, hours=25)
    assert [item["cached"] for item in sweep()["tickets"]] == [True, False]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"cut"), Path.unlink])
def test_a_lost_cache_is_fetched_again(distro, sweep, damage):
    distro.backportable("HUM-1")
    sweep()
    for path in cache_dir("content").iterdir():
        damage(path)
    (item,) = sweep("--group", "--submit-mr")["tickets"]
    assert (item["cached"], item["writes"]) == (True, ["work_item"])


def test_refresh_writes_again_only_for_a_new_recommendation(distro, sweep):
    distro.package()
    distro.ticket("HUM-1")
    flags = ("--post-comment", "--submit-mr", "--refresh")
    sweep(*flags)
    assert sweep(*flags)["counts"]["skipped_analyzed"] == 1

    distro.jira.comment("HUM-1", "Any news?")
    assert sweep("--post-comment")["counts"]["skipped_analyzed"] == 1
    assert sweep(*flags)["counts"]["attempted"] == 1
    assert sweep(*flags)["counts"]["skipped_analyzed"] == 1
    assert distro.writes("HUM-1") == (1, 1, 0)

    block = analysis_block(cve_of("HUM-1"), "libquill-1.0-3.hum1", distro.fix())
    distro.jira.comment("HUM-1", block, author=ANALYST)
    assert sweep(*flags)["counts"]["prepared"] == 1
    assert distro.writes("HUM-1") == (2, 2, 1)


@pytest.mark.parametrize("affected", [True, False])
def test_refresh_notices_a_fix_that_appears_upstream(distro, sweep, affected):
    distro.package()
    distro.ticket("HUM-1", assessment="AFFECTED" if affected else "NEEDS REVIEW")
    assert sweep("--post-comment")["counts"]["prepared"] == 0
    assert sweep("--post-comment", "--refresh")["counts"]["attempted"] == 0

    fix = distro.forges["libquill"].commit(f"Fix {cve_of('HUM-1')}", {"src/glyph.c": fixed("glyph")})
    (item,) = sweep("--post-comment", "--refresh")["tickets"]

    # A found fix is evidence; it does not say that the package is affected.
    assert bool(item["result"]["file_actions"]) == affected
    assert fix in [evidence["url"] for evidence in item["result"]["evidence"]]
    assert fix in distro.jira.posted("HUM-1")[-1]
