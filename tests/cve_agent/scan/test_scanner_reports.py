"""`scan --report`: every finding of another scanner is sorted."""

import pytest

from tests.support.scans import (
    CVE,
    MODULE,
    PURL,
    advisory,
    grype,
    grype_match,
    osv_scanner,
    statuses,
    trivy,
)


def sorted_as(report):
    return [(each["packages"], each["status"]) for each in report["reported"]]


def test_three_scanners_findings_become_one(scan):
    scan.package(is_patched=True)
    report = scan(reports=[grype(), trivy(), osv_scanner(advisory())])
    [finding] = report["findings"]
    assert (finding["component"], finding["reported_by"]) == (PURL, ["grype", "osv-scanner", "trivy"])
    assert sorted_as(report) == [(["stylus"], "patched")] * 3


def test_an_embedded_advisory_is_used_and_shows_a_finding_outside_its_ranges(scan):
    scan.package(version="1.5.0")
    report = scan(local=False, reports=[osv_scanner(advisory())])
    assert [(each["status"], each["basis"]) for each in report["findings"]] == [
        ("not_affected", "outside_range")
    ]


def test_none_is_dropped(scan):
    scan.package()
    absent = grype_match("CVE-2099-30002", "example.org/Tools/lint")
    system = grype_match("CVE-2099-30003", "libother", type="rpm", purl="pkg:rpm/example/libother@1-1")
    report = scan(
        reports=[grype(grype_match(), absent, system, ignoredMatches=[grype_match("CVE-2099-30004")])]
    )

    assert [each["status"] for each in report["reported"]] == [
        "affected",
        "not_affected",
        "unknown",
        "affected",
    ]
    assert report["reported"][1]["component"] == "pkg:golang/example.org/Tools/lint@v1.4.0"
    assert ("", "CVE-2099-30003", "unknown") in statuses(report) and len(report["findings"]) == 4


@pytest.mark.parametrize(
    ("path", "version", "packages"),
    [
        ("/build/stylus-1.0/go.mod", "1.4.0", ["stylus"]),
        ("/rpms/twin/src/go.mod", "1.4.0", ["twin"]),
        ("/usr/bin/program", "1.4.0", ["stylus", "twin"]),
        ("/home/other/vendor/other-1.0/go.mod", "1.4.0", ["stylus", "twin"]),
        ("/usr/bin/program", "1.3.0", []),
    ],
)
def test_a_finding_is_tied_by_its_path_or_its_component(scan, path, version, packages):
    scan.package(), scan.package("twin"), scan.package("other", f"{MODULE}s")
    report = scan(reports=[grype(grype_match(path=path, version=version))])
    assert sorted_as(report) == [(packages, "affected" if packages else "unknown")]
    assert ("Tied to no package: 1" in report["log"]) == (not packages)


def test_a_finding_in_a_package_that_cannot_be_read_is_unknown(scan):
    (scan.package() / "stylus-1.0.tar.gz").write_bytes(b"damaged")
    assert statuses(scan(reports=[trivy()], exit_code=1)) == [("stylus", CVE, "unknown")]


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"runs": []}, "is not a JSON report of Grype, Trivy or OSV-Scanner"),
        ([], "is not a JSON report"),
        ({"matches": {}}, "`matches` is not a list"),
        (grype({"vulnerability": {"id": CVE}}), "'artifact' is missing"),
        (grype(grype_match(name=7)), "a value has the wrong type"),
        (trivy() | {"SchemaVersion": 3}, "only version 2"),
        ({"results": [{"check_id": "another tool's"}]}, "'packages' is missing"),
    ],
)
def test_a_report_that_cannot_be_read_whole_is_refused(scan, report, message):
    scan.package()
    assert message in scan(reports=[report], exit_code=2)["log"]
