"""A cached answer is the one that a fresh scan would give."""

import os
import shutil
import time

import pytest

from cve_agent.decisions import recall
from cve_agent.package.source.package import PackageSource
from cve_agent.scan import cache, package_scan
from tests.support.feeds import Feeds
from tests.support.packages import tarball
from tests.support.sbom import Sbom
from tests.support.scans import CVE, advisory, go_files, grype, statuses, write_json
from tests.support.server import Reply


def test_an_unchanged_package_is_not_opened_whatever_else_is_published(scan, monkeypatch):
    scan.package()
    first = scan()
    write_json(scan.advisories / "other.json", advisory("GO-2099-2", "CVE-2099-2222", "example.org/other"))
    monkeypatch.delattr(PackageSource, "spec")

    again = scan()

    assert (again["counts"]["cached"], again["findings"]) == (1, first["findings"])


def upgrade(monkeypatch, library):
    versions = cache._library_versions()
    monkeypatch.setitem(versions, library, f"{versions[library]}.post1")


CHANGES = {
    "advisory": lambda scan, _: write_json(scan.advisories / "one.json", advisory(fixed="1.3.0")),
    "spec": lambda scan, _: scan.package(is_patched=True),
    "sbom": lambda scan, _: write_json(scan.root / "sboms/stylus.spdx.json", Sbom().document()),
    "settings": lambda scan, _: scan.configure(build={"macros": {"with_extra": "1"}}),
    "code": lambda _, monkeypatch: monkeypatch.setattr(recall, "_code_digest", lambda: "newer"),
    "library": lambda _, monkeypatch: upgrade(monkeypatch, "tree-sitter-go"),
    "deleted": lambda scan, _: shutil.rmtree(scan.root / ".XDG_CACHE_HOME"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_never_answered_from_the_cache(scan, monkeypatch, change):
    scan.package()
    scan()
    CHANGES[change](scan, monkeypatch)
    assert [scan()["counts"]["cached"] for _ in range(2)] == [0, 1]


def test_a_new_report_or_a_damaged_cache_is_worked_out_again(scan):
    scan.package()
    scan()
    assert scan(reports=[grype()])["findings"][0]["reported_by"] == ["grype"]
    for path in scan.root.glob(".XDG_CACHE_HOME/*/scan/*"):
        path.write_bytes(path.read_bytes().replace(b"affected", b"patched"))
    assert statuses(report := scan()) == [("stylus", CVE, "affected")] and not report["counts"]["cached"]


def test_an_archive_that_is_replaced_with_its_size_and_date_kept(scan, monkeypatch):
    monkeypatch.setattr(cache, "SETTLED_SECONDS", -1)
    folder = scan.package(compression="")
    (folder / "sources").unlink()
    archive, found = folder / "stylus-1.0.tar", []
    for version in ("1.5.0", "1.4.0"):
        archive.write_bytes(tarball(go_files(version=version) | {"big": bytes(2 << 20)}, "stylus-1.0", ""))
        os.utime(archive, (0, 0))
        found.append(scan()["counts"]["affected"])
    assert found == [0, 1]


def test_an_archive_that_was_just_written_does_not_change_by_growing_older(scan, monkeypatch):
    scan.package(compression="", files={"big": bytes(2 << 20)})
    judge, now = package_scan.judgement_of, time.time

    def slowly(*given):
        monkeypatch.setattr(time, "time", lambda: now() + 120)
        return judge(*given)

    monkeypatch.setattr(cache, "SETTLED_SECONDS", 60)
    monkeypatch.setattr(package_scan, "judgement_of", slowly)
    assert statuses(scan()) == [("stylus", CVE, "affected")]


def test_a_package_that_is_edited_during_its_scan_fails(scan, monkeypatch):
    spec, judge = scan.package() / "stylus.spec", package_scan.judgement_of
    before = spec.read_text()
    with monkeypatch.context() as patch:
        patch.setattr(package_scan, "judgement_of", lambda *given: spec.write_text("#") and judge(*given))
        assert "was changed while it was being read" in scan(exit_code=1)["failures"][0]
    spec.write_text(before)
    assert scan()["counts"]["cached"] == 0


def test_a_failed_download_is_tried_again_and_a_cached_archive_serves_offline(scan, server):
    archive = scan.package() / "stylus-1.0.tar.gz"
    server.route("GET", "/cache/.*", Reply(200, archive.read_bytes()))
    server.fail("/cache/", Reply(503, "restarting"))
    archive.unlink()
    lookaside = {"lookaside_url": f"{server.url}/cache/{{file}}", "distgit_lookasides": {}}
    scan.configure(packaging=lookaside, feeds=Feeds(server).config)

    assert scan(offline=False, exit_code=1)["counts"]["unread"] == 1
    assert scan(offline=False)["counts"]["affected"] == 1
    server.requests.clear()
    assert (scan()["counts"]["affected"], server.requests) == (1, [])


def test_a_skipped_advisory_makes_each_scan_incomplete(scan):
    scan.package(version="1.4.2")
    write_json(scan.advisories / "two.json", advisory("GO-2099-0002", modified="soon"))
    for report in (scan(), scan()):
        assert [each["id"] for each in report["skipped_advisories"]] == ["GO-2099-0002"]
        assert "advisories" in [each["kind"] for each in report["not_checked"]]
        assert "GO-2099-0002" in report["log"] and "incomplete" in report["log"]
        assert "No findings" not in report["log"]
    (scan.advisories / "two.json").write_text("{")
    assert scan(exit_code=1)["failures"] == ["advisories: 1 of the files cannot be read"]
