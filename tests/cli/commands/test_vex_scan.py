"""`vex` on a scan report."""

import json

import pytest

from tests.cli.commands.test_vex import FORMS, result
from tests.support.official_vex import objections
from tests.support.scans import CVE, PURL, write_json

RPM, OTHER = "pkg:rpm/hummingbird/quill@1.0-3.hum1", "pkg:golang/example.org/quillpen/glyph/v2@v2.0.0"
FIXED, ABSENT = ("patched", "fix_present"), ("not_affected", "package_absent")
COUNTS = "packages cached unread components affected unknown patched not_affected outside_ranges not_checked"


def scanned(*copies, cve=CVE, built="quill-1.0-3.hum1", omission=None):
    about = {"package": "quill", "spec": "quill.spec"}
    return {
        "sources": [],
        "counts": dict.fromkeys(COUNTS.split(), 0) | {"reported": {}},
        "findings": [
            about
            | {"cve": cve, "component": purl, "status": status, "basis": basis, "evidence": ["INTERNAL"]}
            for purl, (status, basis) in zip((PURL, OTHER), copies, strict=False)
        ],
        "not_checked": [about | {"reason": "unread"} | omission] if omission else [],
        "packages": [{"name": "quill", "spec": "quill.spec", "nvr": "quill-1.0-3.hum1", "built_nvr": built}],
    }


@pytest.fixture
def vex(cli, tmp_path):
    def run(*inputs, form="openvex"):
        paths = [write_json(tmp_path / f"{number}.json", each) for number, each in enumerate(inputs)]
        done = cli("vex", *paths, "--format", form)
        assert done.exit_code == 0 and "INTERNAL" not in done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("report", "said", "copies"),
    [
        (scanned(FIXED, ("affected", "in_range")), "affected", [OTHER]),
        (scanned(("unknown", None), FIXED), "under_investigation", [PURL]),
        (scanned(FIXED, ABSENT), "fixed", [OTHER, PURL]),
        (scanned(FIXED, ("patched", "patched_functions")), "under_investigation", [OTHER, PURL]),
        (scanned(("patched", "cited_fix")), "under_investigation", [PURL]),
        (scanned(("not_affected", "component_absent")), "component_not_present", [PURL]),
        (scanned(("not_affected", "component_absent"), ABSENT), "vulnerable_code_not_present", [OTHER, PURL]),
        (scanned(FIXED, built=None), "under_investigation", [PURL]),
        (scanned(ABSENT, built=None), "under_investigation", [PURL]),
        (scanned(ABSENT, omission={"kind": "inventory"}), "under_investigation", [PURL]),
        (scanned(FIXED, omission={"kind": "standard_library", "cves": [CVE]}), "under_investigation", [PURL]),
        (scanned(FIXED, omission={"kind": "standard_library", "cves": []}), "fixed", [PURL]),
    ],
)
def test_the_worst_copy_decides_and_doubt_withholds_a_clear(vex, report, said, copies):
    [statement] = vex(report)["statements"]
    product, source = statement["products"]
    assert (source["@id"], source["subcomponents"]) == (f"{RPM}?arch=src", product["subcomponents"])
    assert (statement.get("justification", statement["status"]), product["@id"]) == (said, RPM)
    assert [each["@id"] for each in product["subcomponents"]] == copies


def test_a_scan_that_contradicts_a_ticket(vex):
    cleared = result("already_fixed", cves=[CVE]).model_dump(mode="json")
    [statement] = vex(cleared, scanned(("affected", "in_range")))["statements"]
    assert statement["status"] == "under_investigation"


def test_csaf_relates_the_component_to_its_package(vex):
    csaf = vex(scanned(ABSENT, cve="GO-2099-0001"), form="csaf")
    tree, [flaw] = csaf["product_tree"], csaf["vulnerabilities"]
    rpms, inside = [RPM, f"{RPM}?arch=src"], tree["relationships"]
    assert [each["product_id"] for each in tree["full_product_names"]] == [*rpms, PURL]
    related = [(each["product_reference"], each["relates_to_product_reference"]) for each in inside]
    assert related == [(PURL, rpm) for rpm in rpms]
    cleared = [*rpms, *(each["full_product_name"]["product_id"] for each in inside)]
    assert flaw["product_status"]["known_not_affected"] == flaw["flags"][0]["product_ids"] == cleared
    assert "cve" not in flaw and flaw["ids"] == [{"system_name": "GO", "text": "GO-2099-0001"}]


@pytest.mark.official
@pytest.mark.parametrize("form", FORMS)
def test_the_official_rules_accept_components(vex, form):
    open_one = scanned(("affected", "in_range"), cve="CVE-2099-1111")
    document = vex(scanned(FIXED, ABSENT), scanned(ABSENT, cve="GO-2099-0001"), open_one, form=form)
    assert objections(form, document) == [""]
