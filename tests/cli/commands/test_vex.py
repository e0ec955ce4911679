"""`vex` on results and sweep reports."""

import json
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest
from packageurl import PackageURL

from cve_agent.reporting.sweep_report import TicketOutcome, sweep_report
from cve_agent.result import FileAction, InvestigationResult, ModelUsage, Verdict, VexJustification
from tests.support.official_vex import objections

CVE, PURL = "CVE-2099-1000", "pkg:rpm/hummingbird/quill@1.0-3.hum1"
EXAMPLE = Path(__file__).parents[3] / "examples/eval"
PREPARED = {"file_actions": [FileAction.of("create", "rpms/quill/fix.patch", b"")], "commit_message": "Fix"}
FORMS = ("openvex", "csaf")


def result(status, **fields):
    base = {"ticket": "HUM-1", "package": "quill", "cves": [CVE], "built_nvr": "quill-1.0-3.hum1"}
    base |= {"confidence": "high", "summary": "INTERNAL reasoning"}
    base |= {"vex_justification": "Vulnerable Code not Present"} if status == "not_affected" else {}
    return InvestigationResult(status=status, **base | fields)


def report(*outcomes):
    return sweep_report([], [], [], ModelUsage()).model_copy(update={"tickets": list(outcomes)})


def failure(diagnostic, key="HUM-1"):
    return TicketOutcome(ticket=key, error="INTERNAL address", diagnostic=diagnostic)


@pytest.fixture
def vex(cli, tmp_path):
    """Runs the command on records or raw text; the outcome gains `document`."""

    def run(*inputs, flags=(), exit_code=0):
        paths = [tmp_path / f"{number}.json" for number in range(len(inputs))]
        for path, item in zip(paths, inputs, strict=True):
            path.write_text(item if isinstance(item, str) else item.model_dump_json())
        done = cli("vex", *paths, *flags)
        assert done.exit_code == exit_code, done.stderr
        done.document = json.loads(done.stdout) if done.stdout else None
        return done

    return run


def said(done):
    statements = done.document["statements"]
    return [
        (item["vulnerability"]["name"], item["products"][0]["@id"], item["status"]) for item in statements
    ]


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (result("needs_change"), "affected"),
        (result("needs_change", **PREPARED), "affected"),
        (result("no_upstream_fix"), "affected"),
        (result("already_fixed"), "fixed"),
        (result("not_affected"), "not_affected"),
        (result("needs_human"), "under_investigation"),
        (result("error"), "under_investigation"),
        (result("not_affected", confidence="low"), "under_investigation"),
    ],
)
def test_each_verdict(vex, given, status):
    done = vex(given)
    (statement,) = done.document["statements"]
    assert said(done) == [(CVE, PURL, status)]
    assert ("action_statement" in statement) == (status == "affected")
    assert statement.get("justification") == (
        "vulnerable_code_not_present" if status == "not_affected" else None
    )


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        ("already_fixed", "under_investigation"),
        ("not_affected", "under_investigation"),
        ("needs_change", "affected"),
    ],
)
def test_no_build_is_cleared_without_being_named(vex, verdict, status):
    assert said(vex(result(verdict, built_nvr=None))) == [(CVE, "pkg:rpm/hummingbird/quill", status)]


@pytest.mark.parametrize("verdict", ["already_fixed", "not_affected"])
@pytest.mark.parametrize("is_accepted_proposal", [False, True])
def test_a_models_clear_is_not_published(vex, verdict, is_accepted_proposal):
    proposal = {"status": verdict, "reasoning": "See NEWS."} if is_accepted_proposal else None
    done = vex(result(verdict, decided_by="model", proposal=proposal))
    assert said(done) == [(CVE, PURL, "under_investigation")]
    assert "no proof backs it" in done.stderr and "justification" not in done.stdout


def test_a_models_warning_is_published(vex):
    assert said(vex(result("needs_change", decided_by="model"))) == [(CVE, PURL, "affected")]


def test_a_clear_by_code_that_was_stored_without_a_proof(vex):
    stored = result("already_fixed").model_dump_json(exclude={"proof", "proposal", "change_in"})
    assert said(vex(stored)) == [(CVE, PURL, "fixed")]


def test_a_ticket_whose_change_is_in_another_result(vex):
    member = result("needs_change", change_in="HUM-2")
    (statement,) = vex(member).document["statements"]
    assert statement["action_statement"].startswith("A backport is prepared")
    assert said(vex(report(failure(member)))) == [(CVE, PURL, "under_investigation")]


def test_a_real_backport_result_is_about_the_spec_that_was_examined(cli, vex):
    fix = EXAMPLE / "fixes/libquill-glyph-count.patch"
    cve = "CVE-2099-10001"
    printed = cli("backport", EXAMPLE / "rpms/libquill", "--cve", cve, "--fix", fix).stdout
    done = vex(printed)
    assert json.loads(printed)["status"] == "already_fixed" and "no published build" in done.stderr
    assert said(done) == [(cve, "pkg:rpm/hummingbird/libquill@2.4.1-3.1.hum1", "under_investigation")]


def test_each_cve_and_build_has_one_statement(vex):
    both = result("needs_change", cves=[CVE, "cve-2099-1001"])
    rebuilt = result("already_fixed", built_nvr="quill-1.0-3.1.hum1.src.rpm")
    assert said(vex(both, rebuilt, both)) == [
        (CVE, "pkg:rpm/hummingbird/quill@1.0-3.1.hum1", "fixed"),
        (CVE, PURL, "affected"),
        ("CVE-2099-1001", PURL, "affected"),
    ]


@pytest.mark.parametrize(
    ("results", "status"),
    [
        ([result("already_fixed"), result("already_fixed", ticket="HUM-2")], "fixed"),
        ([result("already_fixed"), result("needs_change")], "under_investigation"),
        ([result("not_affected"), result("needs_human")], "under_investigation"),
        ([result("not_affected"), result("already_fixed")], "under_investigation"),
        (
            [result("not_affected"), result("not_affected", vex_justification="Component not Present")],
            "under_investigation",
        ),
        ([result("needs_change"), result("needs_human"), result("no_upstream_fix")], "affected"),
        ([result("already_fixed"), result("error"), result("error", built_nvr=None)], "fixed"),
    ],
)
def test_results_about_the_same_thing_in_any_order(vex, results, status):
    runs = [vex(*order, flags=["--timestamp", "2026-04-08"]) for order in permutations(results)]
    assert len({run.stdout for run in runs}) == 1 and said(runs[0]) == [(CVE, PURL, status)]
    assert ("the results say" in runs[0].stderr) == (status == "under_investigation")


def test_a_sweep_with_failed_and_embargoed_tickets(vex):
    embargoed = result("needs_human", ticket="HUM-3", package=None, cves=[], built_nvr=None)
    outcomes = [failure(result("already_fixed")), failure(None, "HUM-2")]
    done = vex(report(*outcomes, TicketOutcome(ticket="HUM-3", result=embargoed)), flags=["--with-summaries"])
    assert said(done) == [(CVE, PURL, "under_investigation")]
    assert "HUM-2 is left out" in done.stderr and "HUM-3 is left out" in done.stderr
    assert not any(text in done.stdout for text in ("HUM-2", "HUM-3", "INTERNAL"))


@pytest.mark.parametrize("form", FORMS)
def test_ticket_text_is_published_only_on_request(vex, form):
    assert "INTERNAL" not in vex(result("not_affected"), flags=["--format", form]).stdout
    assert "INTERNAL" in vex(result("not_affected"), flags=["--format", form, "--with-summaries"]).stdout


def test_the_issuer_and_the_package_urls(vex):
    flags = ["--author", "Example Security", "--namespace", "https://example.test/sec/"]
    flags += ["--purl-namespace", "Fedora", "--timestamp", "2026-04-08 16:00+02:00"]
    odd = result("already_fixed", package="libsigc++", built_nvr="libsigc++-1.0~rc1^git2-3.fc44")
    done, csaf = vex(odd, flags=flags), vex(odd, flags=[*flags, "--format", "csaf"]).document["document"]
    assert PackageURL.from_string(said(done)[0][1])[:4] == (
        "rpm",
        "fedora",
        "libsigc++",
        "1.0~rc1^git2-3.fc44",
    )
    assert "^" not in said(done)[0][1] and "placeholder" not in done.stderr
    assert (done.document["author"], done.document["timestamp"]) == (
        "Example Security",
        "2026-04-08T14:00:00Z",
    )
    assert done.document["@id"] == f"https://example.test/sec/{csaf['tracking']['id']}"
    assert (csaf["publisher"]["name"], csaf["tracking"]["status"]) == ("Example Security", "final")
    assert vex(result("needs_human"), flags=flags).document["@id"] != done.document["@id"]
    assert "placeholder" in vex(odd).stderr


@pytest.fixture
def everything():
    """Every verdict and justification, several products for one CVE, a conflict and a failure."""
    kinds = [result(verdict) for verdict in Verdict] + [result("needs_change", **PREPARED)]
    kinds += [result("not_affected", vex_justification=reason) for reason in VexJustification.__args__]
    spread = [kind.revised(built_nvr=f"qu++ill-1^{number}-1") for number, kind in enumerate(kinds)]
    other = {"cves": ["CVE-2099-123456", "CVE-2098-0001"]}
    clash = [result("already_fixed", **other), result("needs_change", **other)]
    unbuilt = result("needs_change", ticket=None, package="ink", built_nvr=None)
    outcomes = [TicketOutcome(ticket="HUM-1", result=item) for item in spread]
    return [report(*outcomes, failure(result("error"))), *clash, unbuilt]


def test_csaf_keeps_the_rules_that_its_schema_cannot_state(vex, everything):
    csaf = vex(*everything, flags=["--format", "csaf"]).document
    head, tracking = csaf["document"], csaf["document"]["tracking"]
    assert (head["category"], head["csaf_version"], tracking["status"]) == ("csaf_vex", "2.0", "interim")
    assert tracking["version"] == tracking["revision_history"][-1]["number"] == "1"
    products = csaf["product_tree"]["full_product_names"]
    defined = [product["product_id"] for product in products]
    assert len(set(defined)) == len(defined) == 28
    for product in products:
        purl = product["product_identification_helper"]["purl"]
        assert PackageURL.from_string(purl).to_string() == purl
    assert len({item["cve"] for item in csaf["vulnerabilities"]}) == len(csaf["vulnerabilities"]) == 3
    used = set()
    for item in csaf["vulnerabilities"]:
        status = item["product_status"]
        listed = [product for group in status.values() for product in group]
        assert listed and len(set(listed)) == len(listed) and all(note["text"] for note in item["notes"])
        used |= set(listed)
        for key, group in (("flags", "known_not_affected"), ("remediations", "known_affected")):
            covered = [product for entry in item.get(key, []) for product in entry["product_ids"]]
            assert sorted(covered) == sorted(status.get(group, []))
    assert used == set(defined)
    main = next(item for item in csaf["vulnerabilities"] if item["cve"] == CVE)
    assert {name: len(group) / 2 for name, group in main["product_status"].items()} == {
        "known_affected": 4,
        "fixed": 1,
        "known_not_affected": 6,
        "under_investigation": 3,
    }
    assert {flag["label"] for flag in main["flags"]} == {
        "component_not_present",
        "vulnerable_code_not_present",
        "vulnerable_code_not_in_execute_path",
        "vulnerable_code_cannot_be_controlled_by_adversary",
        "inline_mitigations_already_exist",
    }
    assert {entry["category"] for entry in main["remediations"]} == {"none_available"}


BREAKAGES = {
    "openvex": [
        ('"not_affected"', '"harmless"', "'harmless' is not one of"),
        ('"action_statement"', '"impact_statement"', "'action_statement' is a required property"),
    ],
    "csaf": [
        ('"interim"', '"pending"', "csaf_2_0_strict"),
        # The schema allows this, but a product that is listed must be defined.
        ('"fixed": [', '"fixed": ["undefined", ', '"mandatoryTest_6_1_1"'),
    ],
}


@pytest.mark.official
@pytest.mark.parametrize("form", FORMS)
def test_the_official_rules_accept_every_verdict_and_reject_a_broken_document(vex, everything, form):
    flags = ["--format", form, "--with-summaries"]
    whole, small = vex(*everything, flags=flags), vex(result("already_fixed"), flags=flags)
    broken = [json.loads(whole.stdout.replace(right, wrong)) for right, wrong, _ in BREAKAGES[form]]

    found = objections(form, whole.document, small.document, *broken)

    assert found[:2] == ["", ""]
    for (*_, expected), objection in zip(BREAKAGES[form], found[2:], strict=True):
        assert expected in objection


def edited(**changes):
    return json.dumps(result("not_affected").model_dump(mode="json") | changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "neither the result"),
        ('{"mode": "replay", "tickets": []}', "neither the result"),
        (edited(vex_justification=None), "carries a VEX justification"),
        (edited(schema_version=2), "schema_version"),
        (edited(cves=["GHSA-1"]), "not a CVE id"),
        (edited(package="../x"), "not a package name"),
        (edited(built_nvr="quill"), "not name-version-release"),
        (report().model_dump_json(), "nothing to state"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_leaves_the_last_document_alone(vex, tmp_path, text, message):
    (tmp_path / "vex.json").write_text("the last one")
    assert message in vex(text, flags=["--output", tmp_path / "vex.json"], exit_code=2).stderr
    assert (tmp_path / "vex.json").read_text() == "the last one"


@pytest.mark.parametrize(
    "flags",
    [
        ("--author", " "),
        ("--namespace", "example.org"),
        ("--purl-namespace", "a/b"),
        ("--timestamp", "01/02/2026"),
    ],
)
def test_bad_options(vex, flags):
    assert flags[0] in vex(result("already_fixed"), flags=flags, exit_code=2).stderr


def test_it_reads_a_redirected_powershell_file_and_loads_no_prefect(tmp_path):
    (tmp_path / "result.json").write_text(result("already_fixed").model_dump_json(), encoding="utf-16")
    script = "import sys, cli.main; cli.main.main(standalone_mode=False); assert 'prefect' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", script, "vex", tmp_path / "result.json"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["statements"][0]["status"] == "fixed"
