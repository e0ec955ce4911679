import json

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.package.sbom.index import SbomIndex
from tests.support.sbom import Sbom


def presence(sbom, query):
    return [component.binary_presence for component in SbomIndex(sbom.bytes()).search(query).components]


@pytest.mark.parametrize(
    ("sightings", "expected"),
    [
        ([{"where": "binary"}], "present"),
        ([{"where": "source"}, {"where": "binary"}], "present"),
        ([{"path": "/usr/share/go.mod, /usr/bin/demo"}], "present"),
        ([{"where": "source"}], "source_only"),
        ([{"path": "/usr/share/demo/package-lock.json"}], "unknown"),
        ([{"path": "/usr/share/demo/go.mod"}, {"where": "source"}], "unknown"),
        ([{"where": "debug"}, {"where": "source"}], "unknown"),
        ([{"where": "buildroot"}], "unknown"),
        ([{"where": None}], "unknown"),
    ],
)
def test_presence_follows_the_containing_rpm_and_the_path(sightings, expected):
    sbom = Sbom()
    for sighting in sightings:
        sbom.add("tiny-uri", "2.1.7", **sighting)
    assert presence(sbom, "tiny-uri") == [expected]


def test_source_only_needs_scanned_binaries():
    assert presence(Sbom(scan_binaries=False).add("left", "1", where="source"), "left") == ["unknown"]


@pytest.mark.parametrize("query", ["left", "pkg:npm/left@1.0"])
def test_several_versions_of_a_name_are_unknown(query):
    sbom = Sbom().add("left", "1.0").add("left", "2.0", where="source")
    assert set(presence(sbom, query)) == {"unknown"}


def test_buildroot_version_does_not_cloud_a_bundled_copy():
    sbom = Sbom().add("zip", "1.0").add("zip", "3.0-1", where="buildroot", purl="pkg:rpm/demo/zip@3.0-1")
    assert presence(sbom, "zip") == ["present", "unknown"]


def test_purl_joins_sightings_only_when_its_version_is_the_listed_one():
    alias = {"where": "source", "purl": "pkg:npm/left@1.0"}
    assert presence(Sbom().add("left", "1.0").add("alias", "1.0", **alias), "alias") == ["present"]
    assert presence(Sbom().add("left", "1.0").add("alias", "9.0", **alias), "alias") == ["source_only"]
    other_version = Sbom().add("left", "2.0", purl="pkg:npm/left@1.0").add("alias", "1.0", **alias)
    assert presence(other_version, "alias") == ["unknown"]


def test_without_a_purl_version_the_name_joins_sightings():
    sbom = Sbom().add("left", "1.0").add("left", "1.0", where="source", purl="pkg:npm/left")
    assert presence(sbom, "left") == ["present", "present"]


@pytest.mark.parametrize("query", ["@Demo/Lib", "pkg:npm/%40demo/lib@1.0.0", " @demo/lib@1.0.0 "])
def test_scoped_npm_names_match_in_any_spelling(query):
    assert presence(Sbom().add("lib", "1.0.0", purl="pkg:npm/%40demo/lib@1.0.0?x=y"), query) == ["present"]


@pytest.mark.parametrize(("count", "truncated"), [(20, False), (21, True)])
def test_at_most_twenty_matches_with_exact_and_shipped_first(count, truncated):
    sbom = Sbom()
    for number in range(count - 2):
        sbom.add(f"left-{number}", "1", where="source")
    sbom.add("left-shipped", "1").add("left", "1", where="source")
    found = SbomIndex(sbom.bytes()).search("left")
    assert (len(found.components), found.truncated) == (20, truncated)
    assert [component.name for component in found.components[:2]] == ["left", "left-shipped"]


def test_rpm_identity_comes_from_file_names():
    index = SbomIndex(Sbom("libquill-2.4.1-3.hum1").bytes())
    rpm = index.search("libquill").components[0]
    assert (index.nvr, rpm.version, rpm.binary_presence) == ("libquill-2.4.1-3.hum1", "2.4.1", "present")
    assert index.search(" ").components == []


def test_a_containment_cycle_ends():
    sbom = Sbom().add("left", "1")
    sbom.link(sbom.packages[-1]["SPDXID"], "CONTAINS", sbom.relationships[-1]["spdxElementId"])
    assert presence(sbom, "left") == ["present"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_open(encoding):
    text = json.dumps(Sbom().document(), indent=1).replace("\n", "\r\n")
    assert SbomIndex(text.encode(encoding)).nvr == "demo-1.0-1.hum1"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"bomFormat": "CycloneDX"}', "not an SPDX 2"),
        (b'{"spdxVersion": "SPDX-2.3", "packages": [1]}', "`packages` is not a list"),
        (b'{"spdxVersion": "SPDX-2.3", "packages": [{"SPDXID": "a", "name": 1}]}', "`name` is not text"),
        (b'{"spdxVersion": "SPDX-2.3", "packages": [{"name": "a"}]}', "no SPDXID"),
    ],
    ids=range(6),
)
def test_malformed_document_names_its_defect(data, cause):
    with pytest.raises(CollectionError, match=cause):
        SbomIndex(data)


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("@types/kit", "kit", "unknown"),
        ("kit-db", "kit", "unknown"),
        ("@acme/kit-db", "@acme/kit", "unknown"),
        ("@types/kit", "@types/kit", "present"),
        ("@types/kit", "pkg:npm/%40types/kit", "present"),
        ("@acme/kit", "acme", "present"),
        ("kit", "kit@1.0", "present"),
    ],
)
def test_an_npm_package_is_evidence_only_under_its_whole_name(name, query, expected):
    assert presence(Sbom().add(name, "1.0"), query) == [expected]
