"""The analyzed-ticket cache, and `--refresh`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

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


def test_only_open_verdicts_expire(distro, sweep, tmp_path):
    distro.backportable("HUM-1")
    distro.ticket("HUM-2")
    sweep()
    for path in (tmp_path / "prefect-results").iterdir():
        record = json.loads(path.read_text())
        stored = json.loads(json.loads(record["result"]))["stored"]
        path.write_text(
            path.read_text().replace(stored, (datetime.now(UTC) - timedelta(hours=25)).isoformat())
        )
    assert [item["cached"] for item in sweep()["tickets"]] == [True, False]


def test_a_damaged_entry_is_a_miss(distro, sweep, tmp_path):
    distro.backportable("HUM-1")
    sweep()
    (path,) = (tmp_path / "prefect-results").iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert sweep()["counts"]["attempted"] == 1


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
    distro.config["discovery"] = {"sources": ["history"], "cache_minutes": 0}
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
