"""Which packages and advisories a scan takes, and what it says that it did not check."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from cve_agent.scan import package_scan
from tests.support.feeds import Feeds, cve_record
from tests.support.forge import Forge
from tests.support.packages import SOURCE, make_package, make_patch
from tests.support.sbom import Sbom
from tests.support.scans import (
    CVE,
    FIXED,
    FLAWED,
    MODULE,
    PURL,
    advisory,
    go_package,
    omissions,
    statuses,
    write_json,
)
from tests.support.server import Reply

ROOT = Path(__file__).parents[3]
AFFECTED = ("stylus", CVE, "affected")


def test_the_example_as_the_docs_run_it_loads_no_prefect():
    script = "import sys, cli.main\ntry: cli.main.main()\nfinally: assert 'prefect' not in sys.modules"
    arguments = ["scan", "examples/scan", "--advisories", "examples/scan/advisories", "--offline"]

    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    jsonschema.validate(report, json.loads((ROOT / "schemas/scan-report-v1.json").read_bytes()))
    assert [each["status"] for each in report["findings"]] == ["affected", "patched", "not_affected"]
    assert (report["counts"]["outside_ranges"], report["counts"]["components"]) == (1, 4)
    assert done.stderr in (ROOT / "docs/scan.md").read_text()


@pytest.mark.parametrize("place", ["rpms/stylus", "SPECS/stylus", "SPECS-EXTENDED/stylus", "stylus", "."])
def test_every_layout(scan, tmp_path, place):
    go_package(tmp_path / "tree" / place, name="stylus")
    report = scan(folder=tmp_path / "tree")
    [package] = report["packages"]
    assert (statuses(report), package["nvr"]) == ([AFFECTED], "stylus-1.0-3.hum1")
    assert [(each["purl"], each["directory"]) for each in package["components"]] == [
        (PURL, f"vendor/{MODULE}")
    ]


def test_each_spec_of_a_folder_is_a_package_and_is_scanned_once(scan, tmp_path):
    folder = go_package(tmp_path / "SPECS/stylus")
    go_package(folder, version="1.4.1", name="stylus-next")
    report = scan(folder, "--profile", "azure-linux")
    assert statuses(report) == [("stylus-next", CVE, "affected"), AFFECTED]
    assert [each["component"][-5:] for each in report["findings"]] == ["1.4.1", "1.4.0"]


def test_packages_that_cannot_be_read_stop_no_other(scan, server):
    scan.configure(packaging={"lookaside_url": server.url, "distgit_lookasides": {}})
    scan.package()
    (scan.package("a-gone") / "a-gone-1.0.tar.gz").unlink()
    (scan.package("b-odd") / "b-odd.spec").write_text("%{lua: print(1)}\n")
    (scan.package("c-empty") / "c-empty.spec").unlink()

    report = scan(exit_code=1)

    assert (statuses(report), report["counts"]["unread"], server.requests) == ([AFFECTED], 3, [])
    assert omissions(report)[:3] == [(name, "package") for name in ("a-gone", "b-odd", "c-empty")]
    assert report["failures"] == ["a-gone: a-gone-1.0.tar.gz is not on this machine, and the scan is offline"]


def test_a_crash_is_one_package_that_failed(scan, monkeypatch):
    scan.package()
    monkeypatch.setattr(package_scan, "contents_of", lambda _: 1 / 0)
    report = scan(exit_code=1)
    assert omissions(report) == [("stylus", "package")] and "No findings" not in report["log"]


def test_no_findings_is_said_only_if_everything_was_checked(scan):
    make_package(scan.root / "rpms/quill", SOURCE)
    assert "No findings" in scan()["log"]

    lock = {"lockfileVersion": 3, "packages": {"node_modules/left": {"version": "1.0.0"}}}
    files = {"web/package-lock.json": json.dumps(lock), "ui/yarn.lock": ""}
    scan.package(version="1.5.0", files=files, preamble="Provides: bundled(zed) = 1.2")
    report = scan()

    assert report["findings"] == [] and "No findings" not in report["log"]
    assert {each["kind"]: each["components"] for each in report["not_checked"]} == {
        "inventory": [],
        "ecosystem": ["pkg:npm/left@1.0.0"],
        "no_ecosystem": ["pkg:generic/zed@1.2"],
        "standard_library": ["pkg:golang/stdlib"],
    }


def test_only_the_sbom_tells_the_toolchain(scan):
    scan.package(files={"go.mod": "module example.org/program\n\ngo 1.22\n\ntoolchain go1.22.9\n"})
    write_json(scan.advisories / "one.json", advisory(module="stdlib", fixed="1.22.5"))
    assert omissions(scan()) == [("stylus", "standard_library")]

    for nvr, left_out in (("stylus-1.0-3.hum1", []), ("stylus-1.0-2.hum1", [("stylus", "inventory")])):
        sbom = Sbom(nvr).add("stdlib", "go1.22.1", purl="pkg:golang/stdlib@1.22.1", path="/usr/bin/stylus")
        write_json(scan.root / "sboms/stylus.spdx.json", sbom.document())
        report = scan()
        assert (statuses(report), omissions(report)) == ([AFFECTED], left_out)


def test_the_knowledge_base_serves_without_files_and_a_rejected_cve_hides_nothing(scan, cli):
    scan.package()
    assert ("stylus", "ecosystem") in omissions(scan(local=False))

    for expected in (AFFECTED, ("stylus", "GO-2099-0001", "affected")):
        assert cli("ingest", *scan.advisories.iterdir(), "--no-embed").exit_code == 0
        for report in (scan(), scan(local=False)):
            assert (statuses(report), omissions(report)) == ([expected], [("stylus", "standard_library")])
            assert CVE in (report["findings"][0]["cve"], *report["findings"][0]["aliases"])
        rejection = cve_record(CVE) | {"cveMetadata": {"cveId": CVE, "state": "REJECTED"}}
        write_json(scan.advisories / "rejected.json", rejection)


@pytest.fixture
def feeds(scan, server):
    feeds = Feeds(server)
    feeds.osv = [advisory()]
    feeds.osv[0]["affected"][0]["versions"] = ["1.4.0"]
    scan.configure(feeds=feeds.config)
    return feeds


def test_osv_is_asked_once_for_each_version_and_never_when_offline(scan, feeds, server):
    scan.package(), scan.package("twin")
    assert (scan(local=False)["findings"], server.requests) == ([], [])

    report = scan(local=False, offline=False)

    assert statuses(report) == [AFFECTED, ("twin", CVE, "affected")] and len(server.requests) == 2
    assert {kind for _, kind in omissions(report)} == {"standard_library"}


def test_an_osv_outage_is_not_silence(scan, feeds, server):
    for name in "abc":
        scan.package(name)
    server.fail("querybatch", *[Reply(503, "restarting")] * 2)

    report = scan(local=False, offline=False, exit_code=1)

    assert [name for name, kind in omissions(report) if kind == "osv"] == ["a", "b", "c"]
    assert len(server.requests) == 2 and "No findings" not in report["log"]
    assert scan(local=False, offline=False)["counts"]["affected"] == 3


def test_a_go_review_is_found_in_the_history_and_compared_with_the_code(scan, tls_server, tmp_path):
    forge = Forge(tls_server, tmp_path / "upstream", name="quillpen/glyph")
    forge.commit("Start", {"glyph.go": FLAWED})
    forge.commit(
        "Check\n\nReviewed-on: https://go-review.googlesource.com/c/glyph/+/4711", {"glyph.go": FIXED}
    )
    forges = {"hosts": forge.hosts, "public_hosts": False, "upstreams": {MODULE: [forge.url]}}
    scan.configure(forges=forges, feeds=Feeds(tls_server).config, discovery={"sources": ["history"]})
    path = f"vendor/{MODULE}/glyph.go"
    wrong = make_patch(
        {path: FLAWED}, {path: FLAWED.replace("\treturn found", "\tnote(found)\n\treturn found")}
    )
    scan.package("right", is_patched=True), scan.package("wrong", patches={f"{CVE}.patch": wrong})

    def bases(review):
        write_json(scan.advisories / "one.json", advisory(fix=f"https://go.dev/cl/{review}"))
        return {each["package"]: each["basis"] for each in scan(offline=False)["findings"]}

    assert bases(4711) == {"right": "fix_present", "wrong": "fix_applies"}
    assert bases(471)["right"] == "patched_functions"


@pytest.mark.parametrize("preamble", ["", "BuildRequires: crate(inky)"])
def test_a_lock_file_alone_never_gives_no_findings(scan, preamble):
    lock = '[[package]]\nname = "inky"\nversion = "2.0.0"\nsource = "registry+https://index.test/"\n'
    files = {"src/main.rs": "fn main() {}\n"} | ({} if preamble else {"Cargo.lock": lock})
    make_package(scan.root / "rpms/stylus", files, name="stylus", preamble=preamble)
    report = scan()
    assert ("stylus", "inventory") in omissions(report) and "No findings" not in report["log"]


def test_outside_text_cannot_steer_the_terminal(scan):
    scan.package()
    write_json(scan.advisories / "one.json", advisory("GO-1\x1b[2J\nforged", cve=None))
    log = scan()["log"]
    assert "forged" in log and "\x1b" not in log and "\nforged" not in log


def test_bad_input_exits_with_2_and_leaves_the_last_report(scan, cli, tmp_path):
    output = write_json(tmp_path / "last.json", "kept")
    assert "holds no spec file" in scan(f"--output={output}", exit_code=2)["log"]
    package = scan.package()
    assert "name a folder that has tickets/" in cli("scan", package, "--offline", "--file-tickets").stderr
    assert "has no knowledge base" in scan(f"--data-dir={tmp_path}", local=False, exit_code=2)["log"]
    (scan.advisories / "two.json").write_text('{"id": "GO-1", "affected": [')
    named = f"--advisories={scan.advisories / 'two.json'}"
    assert "two.json" in scan(named, f"--output={output}", exit_code=2)["log"]
    assert output.read_text() == '"kept"'
