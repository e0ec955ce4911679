"""`review`, against the loopback distribution."""

import json
import os
import shutil

import pytest

from tests.support.distribution import PARTS, cve_of, fixed
from tests.support.git import commit
from tests.support.models import answer, call, cite
from tests.support.released_project import KEYS, Project
from tests.support.server import Reply

BUILD = "1.0-3.hum1"
NOT_AFFECTED = ("--verdict", "not_affected", "--reason", "The parser is not built")


def needs(queue):
    return {key: item["need"] for key, item in queue().items()}


def three_tickets(distro):
    for key, part in zip(KEYS, PARTS, strict=True):
        distro.backportable(key, part=part)


def test_approval_submits_the_change_that_was_shown_once(distro, sweep, review, queue, store):
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    shown = sweep()["by_key"]["HUM-1"]["result"]
    pin = f"hum-1@{queue()['HUM-1']['shown']}"
    shutil.rmtree(f"{os.environ['XDG_CACHE_HOME']}/hummingbird-cve-agent")
    distro.server.requests.clear()

    first = review(pin, "--approve", "--post-comment")["HUM-1"]
    again = review(pin, "--approve", "--post-comment")["HUM-1"]

    (item,) = distro.workqueue.items.values()
    assert item["file_actions"] == shown["file_actions"] and "HUM-2" in item["mr_description"]
    assert (first["writes"], again["writes"]) == (["work_item", "comment", "attachment"], [])
    assert len(distro.server.seen("/work-items/")) == 1 and not distro.server.seen("/acme/|/lookaside/")
    assert (first["result"]["review"]["by"], again["branch"]) == ("Ada", item["source_branch"])
    assert needs(queue) == {"HUM-2": "approve", "HUM-1": "waiting"} and len(store.reviews("HUM-1")) == 1


def test_approval_is_refused_with_all_that_changed(distro, sweep, review, queue, store):
    distro.backportable("HUM-1")
    sweep()
    pin = f"HUM-1@{queue()['HUM-1']['shown']}"
    distro.jira.comment("HUM-1", "There may be a second commit.")
    commit(distro.rpms, "Add a note", {"rpms/libquill/README": "A note\n"})
    distro.pulp.build("libquill-1.0-4.hum1")

    error = review("HUM-1", "--approve", exit_code=1)["HUM-1"]["error"]

    for change in ("comments changed", "packaging changed", "is libquill-1.0-4.hum1, and was libquill-1.0-3"):
        assert change in error
    assert needs(queue) == {"HUM-1": "undecided"} and "SBOM" not in error

    distro.ticket("HUM-1", distro.fix(part="kern"), nvr="libquill-1.0-4.hum1")
    sweep()
    assert "decided again since you saw it" in review(pin, "--approve", exit_code=1)["HUM-1"]["error"]
    assert (needs(queue), store.reviews("HUM-1"), distro.writes("HUM-1")) == (
        {"HUM-1": "approve"},
        (),
        (0, 0, 0),
    )


def test_an_approval_whose_submission_failed_is_finished_by_repeating_it(distro, sweep, review, queue, store):
    distro.backportable("HUM-1")
    sweep()
    distro.server.fail("/work-items/", Reply(403))
    review("HUM-1", "--approve", exit_code=1)
    assert needs(queue) == {"HUM-1": "failed"}
    sweep()
    assert "approved by Ada" in queue()["HUM-1"]["reason"]

    review("HUM-1", "--approve")

    assert (needs(queue), distro.writes("HUM-1")) == ({"HUM-1": "waiting"}, (0, 0, 1))
    assert len(store.reviews("HUM-1")) == 1


def test_a_rejection_holds_until_the_evidence_changes(distro, sweep, review, queue):
    distro.backportable("HUM-1")
    sweep()
    review("HUM-1", "--reject", "It breaks the ABI")
    distro.config["backport"] = {"adapt": False}

    result = sweep("--submit-mr", "--refresh")["by_key"]["HUM-1"]["result"]

    assert (result["status"], result["file_actions"], result["review"]["by"]) == ("needs_human", [], "Ada")
    assert "It breaks the ABI" in review("HUM-1", "--approve", exit_code=1)["HUM-1"]["error"]
    assert (needs(queue), distro.writes("HUM-1")) == ({"HUM-1": "by_hand"}, (0, 0, 0))

    distro.jira.comment("HUM-1", "The ABI is private.")
    sweep()
    item = queue()["HUM-1"]
    assert item["need"] == "approve" and "rejection by Ada" in item["notes"][0]


def test_a_group_is_approved_whole_and_only_as_it_was_shown(distro, sweep, review, queue, store):
    three_tickets(distro)
    sweep("--group")
    assert len({item["change"] for item in queue().values()}) == 1

    review("HUM-1", "--reject", "Not this one")
    assert "HUM-1, which is in its group" in review("HUM-2", "--approve", exit_code=1)["HUM-2"]["error"]
    assert needs(queue) == {"HUM-1": "by_hand", "HUM-2": "undecided", "HUM-3": "undecided"}

    shown = sweep("--group")["by_key"]["HUM-2"]["result"]
    review("HUM-3", "HUM-2", "--approve", "--post-comment")

    (item,) = distro.workqueue.items.values()
    assert (item["tickets"], item["file_actions"]) == (["HUM-2", "HUM-3"], shown["file_actions"])
    assert [distro.writes(key) for key in KEYS] == [(0, 0, 0), (1, 1, 1), (1, 1, 1)]
    assert [[each.decision for each in store.reviews(key)] for key in KEYS[1:]] == [["approval"]] * 2


def test_a_ticket_that_is_shown_alone_takes_no_group_with_it(distro, sweep, run, review):
    three_tickets(distro)
    sweep("--group")
    alone = run("HUM-2")
    outcomes = review("HUM-1", "HUM-2", "--approve", exit_code=1)
    (item,) = distro.workqueue.items.values()
    assert "HUM-2 has left its group" in outcomes["HUM-1"]["error"]
    assert (item["tickets"], item["file_actions"]) == (["HUM-2"], alone["file_actions"])


def test_an_embargo_stops_the_approval_of_its_group_and_hides_it(distro, sweep, review, queue, tmp_path):
    three_tickets(distro)
    sweep("--group")
    distro.jira.set("HUM-3", customfield_10860={"value": "True"})

    listed = queue("--html", tmp_path / "queue.html")

    assert {item["need"] for item in listed.values()} == {"undecided"}
    for text in (cve_of("HUM-3"), "HUM-3", "hint"):
        assert text not in json.dumps(listed) + (tmp_path / "queue.html").read_text()
    assert "HUM-3 is embargoed" in review("HUM-1", "--approve", exit_code=1)["HUM-1"]["error"]
    review("HUM-1", "--approve", exit_code=1)
    assert not distro.workqueue.items


def test_an_update_is_rejected_for_all_of_its_tickets(distro, sweep, review, queue):
    Project(distro, "update-first").three_tickets()
    sweep()
    review("HUM-2", "--reject", "1.0.2 drops an option that we ship")
    sweep("--submit-mr")
    assert (needs(queue), distro.workqueue.items) == (dict.fromkeys(KEYS, "by_hand"), {})


@pytest.mark.parametrize("accept", ["proven", "cited"])
def test_a_proposal_reaches_vex_only_when_it_is_confirmed(
    distro, sweep, review, queue, stated, model, accept
):
    note = f"Fixed {cve_of('HUM-1')}, a read past the table."
    distro.config["investigation"] = {"accept": accept}
    distro.package(files={"NEWS": f"{note}\n"})
    distro.ticket("HUM-1", assessment="NEEDS REVIEW")
    model.script(call("read_package_source", path="NEWS"), answer("already_fixed", cite("T1", note)))
    sweep()
    assert (needs(queue), stated("HUM-1")) == ({"HUM-1": "confirm"}, {BUILD: "under_investigation"})
    assert note in str(queue()["HUM-1"]["evidence"])

    review("HUM-1", "--approve")
    review("HUM-1", "--approve")
    result = sweep("--refresh")["by_key"]["HUM-1"]["result"]

    assert (result["status"], result["decided_by"], len(model.bodies)) == ("already_fixed", "person", 2)
    assert (needs(queue), stated("HUM-1")) == ({"HUM-1": "settled"}, {BUILD: "fixed"})
    review("HUM-1", "--approve")


def test_a_verdict_is_for_one_build_and_vex_remembers_it(distro, sweep, review, queue, stated):
    distro.package()
    distro.ticket("HUM-1", assessment="NEEDS REVIEW")

    why = ("--justification", "vulnerable_code_not_present")
    result = review("HUM-1", *NOT_AFFECTED, *why, "--post-comment")["HUM-1"]["result"]

    assert (result["vex_justification"], result["review"]["reason"]) == (
        "Vulnerable Code not Present",
        NOT_AFFECTED[-1],
    )
    assert (
        "by person" in distro.jira.posted("HUM-1")[0] and "Decided by Ada" in distro.jira.posted("HUM-1")[0]
    )
    assert stated("HUM-1") == {BUILD: "not_affected"}

    distro.pulp.build("libquill-1.0-4.hum1")
    sweep()
    assert "verdict not_affected by Ada" in queue()["HUM-1"]["reason"]
    assert stated("HUM-1") == {BUILD: "not_affected", "1.0-4.hum1": "under_investigation"}

    review("HUM-1", "--verdict", "needs_change", "--reason", "It is built after all")
    assert stated("HUM-1") == {BUILD: "under_investigation", "1.0-4.hum1": "affected"}


def test_finding_a_package_affected_prepares_its_change(distro, sweep, review, queue):
    distro.package()
    distro.ticket("HUM-1", distro.fix(), assessment="NEEDS REVIEW")
    sweep()
    assert "no change or proposal" in review("HUM-1", "--approve", exit_code=1)["HUM-1"]["error"]
    assert review("1", "--verdict", "needs_change", "--reason", "Reproduced")["HUM-1"]["result"][
        "file_actions"
    ]
    review("HUM-1", "--approve")
    sweep()
    assert (needs(queue), distro.writes("HUM-1")) == ({"HUM-1": "waiting"}, (0, 0, 1))


def test_waiting_for_upstream_ends_when_a_fix_is_found(distro, sweep, review, queue):
    distro.package()
    distro.ticket("HUM-1")
    review("HUM-1", "--verdict", "no_upstream_fix", "--reason", "Upstream is working on it")
    assert needs(queue) == {"HUM-1": "waiting"}
    fix = distro.fix(message=f"Fix {cve_of('HUM-1')}")
    sweep("--refresh")
    item = queue()["HUM-1"]
    assert item["need"] == "approve" and f"a search found {fix}" in item["notes"][0]


def test_a_ticket_whose_run_fails_takes_a_verdict(distro, sweep, review, queue):
    forge = distro.package()
    distro.ticket("HUM-1", forge.link("0" * 40))
    sweep(exit_code=1)
    assert needs(queue) == {"HUM-1": "failed"}
    review("HUM-1", *NOT_AFFECTED)
    sweep("--refresh", "--post-comment")
    assert (needs(queue), distro.writes("HUM-1")) == ({"HUM-1": "settled"}, (1, 1, 0))


def test_a_verdict_on_a_module_clears_no_build_of_the_tree(distro, review, stated):
    distro.package()
    distro.jira.add("HUM-1", f"{cve_of('HUM-1')} fonts:2/libquill: Read past a table [hummingbird-1]")
    assert review("HUM-1", *NOT_AFFECTED)["HUM-1"]["result"]["built_nvr"] is None
    assert "not_affected" not in stated("HUM-1").values()


def test_decisions_outlast_a_lost_permission_and_not_an_embargo(distro, sweep, review, stated, store):
    distro.package()
    distro.ticket("HUM-1", assessment="NEEDS REVIEW")
    review("HUM-1", *NOT_AFFECTED)
    issue = distro.jira.issues.pop("HUM-1")
    sweep()
    assert stated("HUM-1") == {}
    distro.jira.issues["HUM-1"] = issue
    sweep()
    assert stated("HUM-1") == {BUILD: "not_affected"}

    distro.jira.set("HUM-1", customfield_10860={"value": "True"})
    assert stated("HUM-1") == {}
    sweep()
    assert store.reviews("HUM-1") == ()


def test_eval_scores_against_decisions(distro, sweep, review, agent, history, tmp_path):
    three_tickets(distro)
    sweep()
    review("HUM-1", "--approve")
    review("HUM-2", *NOT_AFFECTED)
    review("HUM-3", "--reject", "Too large")

    done = agent("eval", "--reviewed", *distro.arguments(), "--output", tmp_path / "eval.json")

    assert done.exit_code == 0, done.stderr
    scores = json.loads((tmp_path / "eval.json").read_text())["tickets"]
    assert [(each["ticket"], each["expected_route"], each["verdict"]) for each in scores] == [
        ("HUM-1", "needs_change", "needs_change"),
        ("HUM-2", "not_affected", "needs_change"),
    ]
    distro.merge(*distro.workqueue.of("HUM-1"))
    assert (
        "excluded: HUM-1: its package has changed" in agent("eval", "--reviewed", *distro.arguments()).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["HUM-1"], "Give one of"),
        (["HUM-1", "--approve", "--reject", "no"], "Give one of"),
        (["HUM-1", "--verdict", "not_affected"], "needs --reason"),
        (["HUM-1", "--reject", " "], "the reason must not be empty"),
        (["HUM-1", "--reject", "x" * 2001], "longer than 2000"),
        (["HUM-1", "--approve", "--justification", "component_not_present"], "only with the verdict"),
        (["HUM-1", *NOT_AFFECTED, "--justification", "because"], "one of component_not_present"),
        (["HUM 1", "--approve"], "not a ticket key"),
    ],
)
def test_bad_usage(agent, distro, arguments, message):
    done = agent("review", *arguments, *distro.arguments())
    assert done.exit_code == 2 and message in done.stderr


def test_a_rejection_voids_the_submitted_group(distro, sweep, review, queue):
    three_tickets(distro)
    sweep("--group", "--submit-mr", "--post-comment")
    branch = queue()["HUM-1"]["branch"]
    review("HUM-3", "--reject", "Not this one")
    assert needs(queue) == {"HUM-3": "by_hand", "HUM-1": "undecided", "HUM-2": "undecided"}
    assert f"Close the merge request of {branch}" in queue()["HUM-3"]["next_step"]

    sweep("--group")
    again = review("HUM-1", "--approve")["HUM-1"]

    assert [item["tickets"] for item in distro.workqueue.items.values()] == [KEYS, KEYS[:2]]
    assert again["branch"] != branch and queue()["HUM-2"]["branch"] == again["branch"]


def test_the_agent_does_not_clear_again_what_a_person_disputed(distro, sweep, review, queue, stated):
    distro.package(files={"src/glyph.c": fixed("glyph")})
    distro.backportable("HUM-1")
    assert sweep()["by_key"]["HUM-1"]["result"]["status"] == "already_fixed"
    review("HUM-1", "--verdict", "needs_change", "--reason", "The exploit still works")

    distro.jira.comment("HUM-1", "Here is the exploit.")
    sweep()
    assert stated("HUM-1") == {BUILD: "affected"}

    spec = (distro.rpms / "rpms/libquill/libquill.spec").read_text().replace("3%{?dist}", "4%{?dist}")
    commit(distro.rpms, "Rebuild", {"rpms/libquill/libquill.spec": spec})
    distro.pulp.build("libquill-1.0-4.hum1")
    sweep()
    assert "objected: The exploit still works" in queue()["HUM-1"]["reason"]
    assert stated("HUM-1") == {BUILD: "affected", "1.0-4.hum1": "under_investigation"}


def test_a_clear_is_not_for_a_build_of_other_packaging(distro, review, stated):
    distro.package(release="4%{?dist}")
    distro.ticket("HUM-1", assessment="NEEDS REVIEW")
    refused = review("HUM-1", "--verdict", "already_fixed", "--reason", "Patched by hand", exit_code=1)
    assert "the spec describes libquill-1.0-4.hum1" in refused["HUM-1"]["error"]
    assert review("HUM-1", *NOT_AFFECTED)["HUM-1"]["result"]["built_nvr"] is None
    assert set(stated("HUM-1").values()) == {"under_investigation"}
