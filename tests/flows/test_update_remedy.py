"""The `remedy` setting: one update for all of a package's tickets."""

import base64
import json
import shutil

import pytest

from tests.support.distribution import PARTS, cve_of, fixed
from tests.support.packages import rpmbuild_tree
from tests.support.released_project import KEYS, OLD_FIX, SAFE_TABLE, Project
from tests.support.server import Reply

FLAGS = ("--submit-mr", "--post-comment")


def labels(report):
    results = {key: item["result"] for key, item in report["by_key"].items()}
    prepared = {key: each for key, each in results.items() if each["file_actions"] or each["change_in"]}
    return [
        (prepared[key]["update"] or {}).get("new_version", "backport") if key in prepared else None
        for key in sorted(results)
    ]


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpmbuild is not installed")
def test_three_tickets_become_one_update_that_rpmbuild_accepts(distro, sweep, history, tmp_path):
    project = Project(distro, "backport-else-update").three_tickets()

    report = sweep(*FLAGS)

    (item,) = distro.workqueue.items.values()
    assert labels(report) == ["1.0.2"] * 3 and item["tickets"] == KEYS
    assert not any(each["conflicts_with"] for each in report["tickets"])
    package = shutil.copytree(distro.rpms / "rpms/libquill", tmp_path / "changed")
    for action in (each for each in item["file_actions"] if each["file_path"].startswith("rpms/")):
        place = package / action["file_path"].rpartition("/")[2]
        place.write_bytes(base64.b64decode(action["content"])) if "content" in action else place.unlink()
    (package / "libquill-1.0.2.tar.gz").write_bytes(project.archives["1.0.2"])
    tree = {path.rpartition("/")[2]: data.decode() for path, data in rpmbuild_tree(package).items()}
    assert [tree[f"{part}.c"] for part in PARTS] == [*map(fixed, PARTS)] and tree["table.c"] == SAFE_TABLE
    assert not (package / OLD_FIX).exists()
    assert (
        item["draft"] and not item["auto_merge"] and item["mr_title"].endswith("(waits for a source upload)")
    )
    assert "- [ ] `libquill-1.0.2.tar.gz` is in the lookaside cache" in item["mr_description"]
    assert all(f"{cve_of(key)} is closed" in item["mr_description"] for key in KEYS)
    assert [distro.writes(key) for key in KEYS] == [(1, 1, 1)] * 3
    # A ticket's result tells of another's CVE only where it names that ticket, for an embargo to find.
    assert cve_of("HUM-3") not in json.dumps(report["by_key"]["HUM-2"]["result"])

    sweep(*FLAGS, "--refresh")
    assert [distro.writes(key) for key in KEYS] == [(1, 1, 1)] * 3


def test_by_default_nothing_is_updated(distro, sweep):
    Project(distro, {}).three_tickets()
    assert labels(sweep()) == ["backport", "backport", None] and not distro.server.seen(r"1\.0\.2\.tar")


def test_one_run_takes_in_the_packages_other_tickets_and_tags_give_the_release(distro, run):
    Project(distro, {"packages": {"libquill": "Update first"}}).three_tickets(state_versions=False)
    result = run("HUM-1", "--submit-mr")
    assert result["update"]["new_version"] == "1.0.2" and distro.workqueue.of("HUM-1")[0]["tickets"] == KEYS


def test_a_limit_does_not_split_the_package(distro, sweep):
    Project(distro, "update-first").three_tickets()
    assert labels(sweep("--limit", 1)) == ["1.0.2"] * 3


@pytest.mark.parametrize(
    ("remedy", "expected"), [("backport-else-update", "backport"), ("update-first", "1.0.1")]
)
def test_a_fix_that_fits_is_backported_unless_an_update_comes_first(distro, sweep, remedy, expected):
    project = Project(distro, "backport")
    distro.config["streams"] = {"hummingbird-1": {"remedy": remedy}}
    distro.ticket("HUM-1", distro.fix(), fixed_in="1.0.1")
    project.release("1.0.1")
    assert labels(sweep()) == [expected]


@pytest.mark.parametrize("version", ["1.1.0", "1.0.1rc1", "0.9.9"])
def test_no_other_line_pre_release_or_downgrade_is_taken(distro, sweep, version):
    project = Project(distro, "update-first")
    distro.ticket("HUM-1", distro.fix(part="hint"), fixed_in=version)
    project.release(version)
    result = sweep()["by_key"]["HUM-1"]["result"]
    assert (
        result["status"] == "needs_human" and "no fixed release is known on the line" in result["next_step"]
    )


def test_an_update_never_costs_a_ticket_its_backport(distro, sweep):
    project = Project(distro, "backport-else-update")
    distro.ticket("HUM-1", distro.fix(part="hint"), fixed_in="1.0.1")
    project.release("1.0.1")
    distro.ticket("HUM-2", distro.fix(), fixed_in="1.0.1")

    report = sweep()

    assert labels(report) == [None, "backport"]
    assert "nothing shows that 1.0.1 closes HUM-2" in report["by_key"]["HUM-1"]["result"]["next_step"]


def test_a_ticket_in_doubt_brings_no_update_about(distro, sweep):
    project = Project(distro, "update-first")
    distro.ticket("HUM-1", distro.fix(), fixed_in="1.0.1", assessment="UNCLEAR")
    project.release("1.0.1")
    assert labels(sweep()) == [None]


def test_a_patch_for_a_person_leaves_the_backports_and_names_the_command(distro, sweep):
    project = Project(distro, "backport-else-update")
    project.forge.commit("Rewrite the table", {"src/table.c": "int table_size(void) { return 4; }\n"})
    distro.config["discovery"]["sources"] = []

    report = project.three_tickets() and sweep()

    result = report["by_key"]["HUM-3"]["result"]
    assert (
        labels(report) == ["backport", "backport", None]
        and result["update"]["patches"][0]["fate"] == "needs_human"
    )
    assert "`update rpms/libquill --to 1.0.2 --hand-off DIR`" in result["next_step"]


def test_an_outage_of_upstreams_host_writes_nothing(distro, sweep):
    project = Project(distro, "update-first").three_tickets()
    distro.server.route("GET", f"{project.folder}/.*", Reply(503))
    report = sweep(*FLAGS, exit_code=1)
    assert (
        all(each["retryable"] for each in report["tickets"])
        and [distro.writes(key) for key in KEYS] == [(0, 0, 0)] * 3
    )


def test_a_run_forgets_a_ticket_of_the_package_that_was_embargoed_since(distro, sweep, run, store):
    Project(distro, "update-first").three_tickets()
    sweep(*FLAGS)
    distro.jira.add("HUM-3", f"EMBARGOED {cve_of('HUM-3')} libquill: Hidden [hummingbird-1]")

    result = run("HUM-1", *FLAGS)

    assert store.result("HUM-3") is None and cve_of("HUM-3") not in json.dumps(result)
