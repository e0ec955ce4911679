"""Manifests that name what is not built, or not in that version."""

import json

import pytest

from tests.support.scans import CVE, MODULE, PURL, advisory, grype, grype_match, osv_scanner, statuses
from tests.support.vendoring import npm_package, under

DIRECTORY = f"vendor/{MODULE}"
GO_MOD = f"module example.org/demo\n\ngo 1.22\n\nrequire {MODULE} v1.4.0\n"


def purls(report):
    return [each["purl"] for each in report["packages"][0]["components"]]


def sorted_as(report):
    return [each["status"] for each in report["reported"]]


@pytest.mark.parametrize(
    ("files", "more"),
    [
        ({"package.json": json.dumps({"name": "glyph", "version": "1.0.0"})}, []),
        ({"Cargo.toml": '[package]\nname = "glyph"\nversion = "1.0.0"\n'}, []),
        ({"third_party/ink/METADATA": 'name: "ink"\ndescription:\n  "Ink"\n'}, []),
        (under("web", npm_package()), ["pkg:npm/tiny-set@2.1.0"]),
    ],
)
def test_a_manifest_in_a_go_module_needs_code_of_its_own(scan, files, more):
    scan.package(files=under(DIRECTORY, files))
    assert purls(scan()) == [PURL, *more]


@pytest.mark.parametrize(
    ("folder", "status"), [(f"/src/{DIRECTORY}", "unknown"), ("/usr/lib/node_modules/glyph", "affected")]
)
def test_nor_does_a_scanner_make_it_affected(scan, folder, status):
    scan.package(files={f"{DIRECTORY}/package.json": json.dumps({"name": "glyph", "version": "1.0.0"})})
    about = {"type": "npm", "purl": "pkg:npm/glyph@1.0.0"}
    match = grype_match("CVE-2099-30002", "glyph", "1.0.0", f"{folder}/package.json", **about)
    assert sorted_as(scan(reports=[grype(match)])) == [status]


@pytest.mark.parametrize("name", ["kit", "@ink/kit"])
def test_an_entry_point_is_no_npm_package(scan, name):
    files = npm_package(name) | {"fetch/package.json": json.dumps({"name": f"{name}/fetch"})}
    scan.package(files=under(f"node_modules/{name}", files))
    assert purls(scan()) == [PURL, f"pkg:npm/{name.replace('@', '%40')}@2.1.0"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/src/go.mod", "unknown"),
        ("/src/vendor.mod", "unknown"),
        ("/src/go.work", "unknown"),
        ("/usr/bin/stylus", "affected"),
    ],
)
def test_only_a_program_shows_the_version_of_gos_library(scan, path, status):
    scan.package()
    report = scan(reports=[grype(grype_match("CVE-2099-30002", "stdlib", "1.22.0", path))])
    assert sorted_as(report) == [status]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("examples/demo/go.mod", "unknown"),
        ("examples/demo/go.sum", "unknown"),
        ("tools.mod", "unknown"),
        ("go.mod", "not_affected"),
        ("go.sum", "not_affected"),
        (f"{DIRECTORY}/go.mod", "not_affected"),
    ],
)
def test_the_vendored_version_does_not_answer_for_another_projects(scan, path, status):
    scan.package(version="1.5.0", files={path: GO_MOD})
    assert sorted_as(scan(reports=[osv_scanner(advisory())])) == [status]


def test_nor_for_a_lock_file_that_is_not_read(scan):
    lock = {"web/yarn.lock": 'tiny-set@^2.0.0:\n  version "2.0.0"\n'}
    scan.package(version="1.5.0", files=lock | under("node_modules/tiny-set", npm_package()))
    record = advisory("GHSA-aaaa-bbbb-cccc", "CVE-2099-30002", "tiny-set", "2.1.0")
    record["affected"][0]["package"]["ecosystem"] = "npm"
    found = {"name": "tiny-set", "version": "2.0.0", "ecosystem": "npm"}
    packages = [{"package": found, "vulnerabilities": [record]}]
    report = {"results": [{"source": {"path": "/src/web/yarn.lock"}, "packages": packages}]}
    assert sorted_as(scan(reports=[report])) == ["unknown"]


def test_a_provides_that_the_vendor_tree_contradicts_is_only_a_doubt(scan):
    scan.package(version="1.5.0", preamble=f"Provides: bundled(golang({MODULE})) = 1.4.0")
    assert statuses(scan()) == [("stylus", CVE, "unknown")]


def test_a_provides_is_believed_where_nothing_lists_all_components(scan):
    listing = {"vendor/modules.txt": ""}
    scan.package(version="1.5.0", files=listing, preamble=f"Provides: bundled(golang({MODULE})) = 1.4.0")
    assert ("stylus", CVE, "affected") in statuses(scan())
