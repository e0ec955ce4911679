"""`eval` on a whole distro, and on workspaces."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from blocks.services import Services
from cve_agent.base.errors import InputError
from cve_agent.decisions.streams import Lane
from cve_agent.services.tickets.settings import JiraFields
from flows import evaluate as flow
from flows.boundary import run_to_end
from tasks.evaluation_past import Confined
from tests.support.distribution import cve_of, fixed, flawed
from tests.support.git import commit
from tests.support.history import History
from tests.support.jira import AGENT, ANALYST, adf, analysis_block, timestamp
from tests.support.models import API_KEY, FakeGemini, answer, call
from tests.support.packages import make_patch
from tests.support.sbom import Sbom
from tests.support.server import Reply

EXAMPLE = Path(__file__).parents[2] / "examples/eval"
HANDOFF, DAY = datetime(2026, 4, 8, 14, tzinfo=UTC), timedelta(days=1)
OLD, NEW = "libquill-1.0-3.hum1", "libquill-1.0-3.77.hum1"
FIELDS = JiraFields()
REPLAYED = dict.fromkeys(("srpm", "sbom", "packaging"), "replayed")


@pytest.fixture
def evaluate(agent, tmp_path):
    """The JSON report, with `by_key`, and `table` and `log` for what was printed."""

    def evaluated(keys, *arguments, exit_code=0):
        (tmp_path / "list.txt").write_text(keys.replace(" ", "\n"))
        done = agent("eval", tmp_path / "list.txt", "--output", tmp_path / "report.json", *arguments)
        assert done.exit_code == exit_code, done.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        by_key = {score["ticket"]: score for score in report["tickets"]}
        return report | {"by_key": by_key, "table": done.stdout, "log": done.stderr}

    return evaluated


def resolve(distro, key, block=None, resolution="Done-Errata", build=NEW):
    jira = distro.jira
    jira.add(key, f"{cve_of(key)} libquill: Read past the end of a table", labels=["awaiting-vex"])
    if block:
        jira.comment(key, block, author=ANALYST, created=HANDOFF - DAY)
    jira.close(key)
    jira.set(key, resolution={"name": resolution}, resolutiondate=timestamp(HANDOFF + DAY))
    jira.set(key, **{FIELDS.fixed_in_build: f"{build}.src.rpm"})
    jira.change(key, HANDOFF, "Fixed in Build", None, f"{build}.src.rpm", FIELDS.fixed_in_build)
    jira.change(key, HANDOFF + DAY, "labels", "upstream-fix-available", "awaiting-vex")
    jira.change(key, HANDOFF + DAY, "status", "In Progress", "Closed")


def ship_the_fix(distro, mark="fix"):
    """An hour after the handoff, in the packaging repository, the builds and the SBOMs."""
    spec = (distro.rpms / "rpms/libquill/libquill.spec").read_text().replace("3%{?dist}", "3.77%{?dist}")
    files = {
        "rpms/libquill/libquill.spec": spec.replace(
            "\n\n%description", f"\nPatch1: {mark}.patch\n\n%description"
        ),
        f"rpms/libquill/{mark}.patch": make_patch(
            {"src/glyph.c": flawed("glyph")}, {"src/glyph.c": fixed("glyph")}
        ),
    }
    commit(distro.rpms, "Backport", files, date="2026-04-08T15:00:00Z")
    distro.pulp.build(NEW, "08-Apr-2026 16:00")
    distro.pulp.sbom("libquill", Sbom(NEW).add(f"tiny-uri-{mark}", "2.2.0").bytes(), "08-Apr-2026 16:00")


def test_nothing_from_after_the_cutoff_reaches_the_model(distro, server, evaluate, monkeypatch, prefect_api):
    distro.package()
    ship_the_fix(distro, "LATE-package")
    jira, key, later = distro.jira, "HUM-1", HANDOFF + timedelta(minutes=1)
    resolve(distro, key, analysis_block(cve_of(key), OLD, assessment="NEEDS REVIEW EARLY-analysis"))
    jira.comment(key, "EARLY-comment", created=HANDOFF - DAY)
    jira.comment(key, "LATE-edit", created=HANDOFF - DAY, updated=later)
    jira.comment(key, "LATE-comment", created=later)
    jira.comment(key, adf("LATE-recommendation"), author=AGENT, created=later)
    late_analysis = analysis_block(cve_of(key), NEW, distro.fix(), assessment="LATE-analysis")
    jira.comment(key, late_analysis, author=ANALYST, created=later)
    for name, field in [("summary",) * 2, ("description",) * 2, ("Component", FIELDS.affected_component)]:
        early = f"{cve_of(key)} libquill: EARLY-summary" if name == "summary" else f"EARLY-{name}; tiny-uri"
        jira.change(key, later, name, early, f"LATE-{name}", field)
        jira.set(key, **{field: f"{cve_of(key)} libquill: LATE-{name}"})
    jira.change(key, later, "labels", "EARLY-label", "LATE-label")
    jira.set(key, labels=["LATE-label"], attachment=[{"filename": "LATE-file", "created": timestamp(later)}])
    looks = [
        call("list_package_files"),
        call("read_package_file", path="libquill.spec"),
        call("read_package_source", path="src/glyph.c"),
        call("search_sbom", query="tiny-uri"),
        call("lookup_shipped_package", package="libquill", component="tiny-uri"),
    ]
    model = FakeGemini(server, looks, answer("needs_human"), looks, answer("needs_human"))
    distro.config["model"] = model.config | {"input_price": 1, "output_price": 10}
    monkeypatch.setenv("GOOGLE_API_KEY", API_KEY)
    from_ticket = ["LATE-", "Done-Errata", "Closed", "awaiting-vex", "/commit/"]
    from_package = ["LATE-package", "3.77", "at >= size"]

    report = evaluate(key, *distro.arguments(), "--replay")

    sent = json.dumps(model.bodies)
    for early in ("analysis", "comment", "summary", "description", "Component", "label"):
        assert f"EARLY-{early}" in sent
    assert "In Progress" in sent and OLD in sent and "return data[at]" in sent and "2.1.7" in sent
    assert [mark for mark in from_ticket + from_package if mark in sent] == []
    assert report["by_key"][key]["facts"] == REPLAYED | {"upstream": "current"}
    assert (report["cost"]["usd_per_ticket"], report["model"]) == (0.004, "demo-model")
    assert "LATE-" not in History(prefect_api).everything() + report["log"]

    model.bodies.clear()
    evaluate(key, *distro.arguments())

    # Without --replay the package's markers do arrive, which shows that the search can find them.
    sent = json.dumps(model.bodies)
    assert all(mark in sent for mark in from_package)
    assert [mark for mark in from_ticket if mark in sent.replace("LATE-package", "")] == []
    assert {request.method for request in distro.server.seen("/jira/")} == {"GET"}
    assert distro.server.seen("changelog.*startAt=6") and distro.writes(key)[1:] == (0, 0)


def test_replay_removes_the_leak_and_the_cache_plays_no_part(distro, evaluate, agent, store, tmp_path):
    distro.package()
    resolve(distro, "HUM-1", analysis_block(cve_of("HUM-1"), OLD, distro.fix()))
    ship_the_fix(distro)

    today = evaluate("HUM-1", *distro.arguments())
    assert today["false_clears"]["tickets"] == ["HUM-1"] and "are current state" in today["table"]
    assert store.result("HUM-1") is None

    assert json.loads(agent("run", "HUM-1", *distro.arguments()).stdout)["status"] == "already_fixed"
    cached = store.result("HUM-1")
    replay = evaluate("HUM-1", *distro.arguments(), "--replay", "--baseline", tmp_path / "report.json")

    score = replay["by_key"]["HUM-1"]
    assert (score["verdict"], score["prepared"], score["built_nvr"]) == ("needs_change", True, OLD)
    assert score["facts"] == REPLAYED | {"upstream": "current"}
    assert (
        "are current state" not in replay["table"] and "upstream was read as it is today" in replay["table"]
    )
    assert [move["direction"] for move in replay["baseline"]["changed"]] == ["better"]
    assert cached and cached == store.result("HUM-1")


def test_each_ticket_ends_on_its_own(distro, evaluate, prefect_api):
    distro.package()
    resolve(distro, "HUM-1", resolution="Not a Bug")
    resolve(distro, "HUM-2", resolution="Won't Do")
    distro.jira.comment("HUM-2", "The package is EOL.")
    resolve(distro, "HUM-3", resolution="Won't Do")
    resolve(distro, "HUM-4")
    distro.jira.set("HUM-4", summary="CVE-2099-10004 libquill: SECRET-flaw", security={"name": "Embargoed"})
    distro.ticket("HUM-5")
    resolve(distro, "HUM-6")
    distro.server.fail("HUM-6/changelog", Reply(403))
    resolve(distro, "HUM-7", analysis_block(cve_of("HUM-7"), OLD, distro.fix()), build=OLD)
    distro.server.fail("/lookaside/", *[Reply(404)] * 9)
    distro.server.fail("HUM-1/changelog", Reply(503))

    report = evaluate("1 2 3 4 5 6 7 8", *distro.arguments(), exit_code=1)

    scores = report["by_key"]
    assert [
        (scores[key]["verdict"], scores[key]["expected_route"]) for key in ("HUM-1", "HUM-3", "HUM-7")
    ] == [
        ("needs_human", "not_affected"),
        ("needs_human", None),
        ("error", "already_fixed"),
    ]
    assert [item["ticket"] for item in report["excluded"]] == ["HUM-2", "HUM-4"]
    causes = {
        "HUM-5": "neither resolved nor reviewed",
        "HUM-6": "read-changelog failed",
        "HUM-8": "does not exist",
    }
    assert all(cause in scores[key]["error"] for key, cause in causes.items())
    assert "disposition agreement: 0/6" in report["table"] and "0/2 (0%), 4 undetermined" in report["table"]
    history = History(prefect_api)
    page = history.get("/artifacts/eval/latest")["data"]
    assert "### False clears\n\n- false clears: 0/0" in page and "| needs_human | disagrees |" in page
    assert "SECRET-flaw" not in json.dumps(report) + history.everything()
    assert "Traceback" not in report["log"] and history.slots_in_use() == 0


@pytest.fixture
def example(tmp_path):
    subprocess.run(["sh", EXAMPLE / "history/make.sh", tmp_path / "example"], check=True, capture_output=True)
    return tmp_path / "example"


def test_the_example_with_and_without_its_history(evaluate, example):
    def verdicts(report):
        return [score["verdict"] for score in report["tickets"]]

    files = sorted(example.rglob("*"))
    today = evaluate("1 2 3 4", "--workspace", example)
    replay = evaluate("1 2 3 4", "--workspace", example, "--replay")
    partly = evaluate("1", "--workspace", EXAMPLE, "--replay")

    assert verdicts(today) == ["already_fixed", "already_fixed", "needs_human"]
    assert (verdicts(replay), replay["caveats"]) == (["needs_change", "already_fixed", "needs_human"], [])
    assert verdicts(partly) == ["needs_human"]
    assert "current=packaging" in partly["table"] and "(rpms repo) are current state" in partly["table"]
    assert sorted(example.rglob("*")) == files


def test_a_workspace_is_dated_by_git_where_nothing_else_dates_it(evaluate, example):
    (example / "builds.yaml").unlink()
    ticket = yaml.safe_load((example / "tickets/HUM-1.yaml").read_text())
    ticket |= {"changelog": [], "resolved": "2026-05-10"}
    bare = {name: value for name, value in ticket.items() if name not in ("affected", "fixes")}
    sbom = "sboms/libquill.spdx.json"
    early = {"tickets/HUM-5.yaml": yaml.safe_dump(bare), sbom: Sbom("libquill-2.4.1-3.1.hum1").bytes()}
    commit(example, "File the ticket", early, date="2026-05-01T00:00:00Z")
    spec = (example / "rpms/libquill/libquill.spec").read_text().replace("3.1%", "4%")
    late = {f"tickets/HUM-{number}.yaml": yaml.safe_dump(ticket) for number in (5, 6)}
    late |= {sbom: "LATE, and no JSON", "rpms/libquill/libquill.spec": spec}
    commit(example, "Note the fix", late, date="2026-05-20T00:00:00Z")

    dated, undated = evaluate("5 6", "--workspace", example, "--replay")["tickets"]

    assert (dated["verdict"], dated["facts"]) == ("needs_human", REPLAYED)
    assert (undated["verdict"], undated["facts"]) == (
        "already_fixed",
        REPLAYED | {"workspace_keys": "current"},
    )
    assert (dated["built_nvr"], undated["built_nvr"]) == ("libquill-2.4.1-3.1.hum1", None)


def test_the_flow_takes_a_file_and_keys_as_its_form_gives_them(prefect_api):
    workspace = str(EXAMPLE)
    report = run_to_end(flow.evaluate, file=EXAMPLE / "tickets.txt", tickets=["hum-4"], workspace=workspace)
    assert (len(report.tickets), len(report.excluded)) == (3, 1)
    with pytest.raises(InputError, match="no ticket is named"):
        run_to_end(flow.evaluate, workspace=workspace)


@pytest.mark.parametrize("name", ["tickets", "ticket_writer", "merge_requests"])
def test_an_investigation_has_no_tracker_and_nothing_to_write_with(name):
    services = Services(None, EXAMPLE, None).for_lane(Lane("libquill"))
    assert getattr(services, name) and not hasattr(Confined(services), name)
    assert {method for method in dir(services.tickets) if method[0] != "_"} == {
        "queue",
        "ticket",
        "changelog",
        "embargo",
        "embargoed_cves",
    }


def test_bad_input_is_refused_before_a_server_starts(cli):
    bad_list = cli("eval", EXAMPLE / "builds.yaml", "--workspace", EXAMPLE)
    bad_baseline = cli(
        "eval", EXAMPLE / "tickets.txt", "--workspace", EXAMPLE, "--baseline", EXAMPLE / "config.yaml"
    )
    assert (bad_list.exit_code, bad_baseline.exit_code) == (2, 2)
    assert "line 1" in bad_list.stderr and "not valid JSON" in bad_baseline.stderr
