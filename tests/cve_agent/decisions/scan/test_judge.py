"""Which advisories concern a copy, and what clears it without a patch."""

import pytest

from cve_agent.base.component import Component
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.scan.judge import fix_links, index_keys, judge_reported, lookup_keys, subjects
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.source.package import PackageSource
from cve_agent.services.forges.settings import ForgeSettings
from tests.support.judging import (
    COMMIT,
    DIRECTORY,
    FILES,
    FIX,
    FIXED_WIRE,
    PATH,
    VENDOR,
    WIRE,
    advisory,
    diff,
    entry,
    findings,
    package,
    told,
)
from tests.support.packages import CVE, edited, link, make_fix
from tests.support.vendoring import NETKIT, PROXY, go_vendor

LISTING = "vendor/modules.txt"
WITHOUT_WIRE = go_vendor((NETKIT, "1.2.0", {"proxy/proxy.go": PROXY}))
EMPTY = go_vendor((NETKIT, "1.2.0", {}))
PULL = f"https://{NETKIT}/pull/71"


def at(version, module=NETKIT):
    return go_vendor((module, version, FILES))


def test_a_finding_in_full(tmp_path):
    (found,) = findings(tmp_path, advisory(summary="Overrun"))
    assert found.model_dump() == {
        "package": "quill",
        "cve": CVE,
        "aliases": ["GO-2026-0001"],
        "title": "Overrun",
        "component": f"pkg:golang/{NETKIT}@v1.2.0",
        "directory": DIRECTORY,
        "status": "affected",
        "basis": "in_range",
        "evidence": ["Version 1.2.0 (vendor/modules.txt) is in an affected range."],
        "patches": [],
        "fixes": [COMMIT],
        "fixed_in": "1.3.0",
    }


@pytest.mark.parametrize(
    ("module", "version", "entries", "statuses"),
    [
        (f"{NETKIT}/v5", "5.0.0", [entry(fixed=None)], []),
        (NETKIT, "1.2.0", [entry(f"{NETKIT}/v5", fixed="5.1.0")], []),
        (f"{NETKIT}/v5", "5.0.0", [entry(fixed="5.1.0")], ["affected"]),
        (NETKIT, "3.1.0+incompatible", [entry(f"{NETKIT}/v3", fixed="3.2.0")], ["affected"]),
        (NETKIT, "3.1.0+incompatible", [entry(fixed="3.1.0+incompatible")], ["not_affected"]),
        ("gopkg.in/acme/netkit.v2", "2.0.0", [entry(fixed=None)], ["affected"]),
        ("gopkg.in/acme/netkit.v2", "2.0.0", [entry()], []),
        ("gopkg.in/ink.v2", "2.0.0", [entry("github.com/go-ink/ink", fixed=None)], ["affected"]),
        (
            "gopkg.in/ink.v3",
            "3.0.0",
            [entry("github.com/go-ink/ink", fixed=None), entry("gopkg.in/ink.v2")],
            [],
        ),
        (NETKIT, "1.2.0", [entry(f"{NETKIT}/wire")], ["affected"]),
        (NETKIT, "1.2.0", [entry(f"{NETKIT}-extra")], []),
        (NETKIT, "1.2.0", [entry(ecosystem="Debian:12")], []),
    ],
)
def test_the_names_of_a_go_module(tmp_path, module, version, entries, statuses):
    found = findings(tmp_path, advisory(*entries), files=at(version, module))
    assert [each.status for each in found] == statuses


def test_the_names_to_look_a_copy_up_by():
    copy = Declared(Component("gopkg.in/acme/netkit.v2", "Go"), "2.0.0", LISTING, "vendored")
    assert [each.name for each in subjects(copy)] == [copy.component.name, NETKIT, f"{NETKIT}/v2"]
    assert index_keys(advisory().affected[0]) == lookup_keys(copy)


def test_a_replacement_is_judged_as_its_fork_and_as_its_original(tmp_path):
    listing = f"# {NETKIT} v1.9.0 => github.com/fork/netkit v1.0.0\n{NETKIT}/wire\n"
    record = advisory(entry(), entry("github.com/fork/netkit", {"wire": ["readName"]}))
    found = findings(tmp_path, record, files=VENDOR | {LISTING: listing})
    assert {each.component: each.status for each in found} == {
        f"pkg:golang/{NETKIT}": "unknown",
        "pkg:golang/github.com/fork/netkit@v1.0.0": "affected",
    }


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (advisory(entry(), name="GHSA-aaaa"), "not_affected"),
        (advisory(entry(f"{NETKIT}/proxy"), name="GHSA-aaaa"), "affected"),
        (advisory(entry(), name="GO-2026-0002"), "affected"),
        (advisory(entry(packages={"proxy": []}), name="GHSA-aaaa", aliases=["GO-2026-0001"]), "affected"),
        (advisory(entry(), name="GO-2026-0002", withdrawn="2026-01-01T00:00:00Z"), "not_affected"),
    ],
)
def test_the_records_of_one_vulnerability_make_one_finding(tmp_path, other, status):
    (found,) = findings(tmp_path, advisory(), other, files=WITHOUT_WIRE)
    assert (found.cve, found.status) == (CVE, status)


def test_the_widest_range_counts_with_its_own_packages(tmp_path):
    wider = advisory(entry(fixed="1.4.0"), name="GHSA-aaaa")
    (found,) = findings(tmp_path, advisory(entry(packages={"socks": []})), wider, files=at("1.3.0"))
    assert (found.status, found.fixed_in) == ("affected", "1.4.0")


def test_a_patch_for_one_cve_of_a_record_is_not_for_the_other(tmp_path):
    found = findings(tmp_path, advisory(aliases=[CVE, "CVE-2026-2002"]), patches={f"{CVE}.patch": FIX})
    assert [(each.cve, each.status) for each in found] == [(CVE, "patched"), ("CVE-2026-2002", "affected")]


COMMIT_OF_2025 = "20250101000000-0123456789ab"
GO_MOD = f"module example.test/quill\n\nrequire {NETKIT} v1.2.0\n"


@pytest.mark.parametrize(
    ("options", "ranges", "status", "reason"),
    [
        ({"files": at("1.3.0")}, {}, "not_affected", "outside every"),
        ({}, {"introduced": "1.2.5"}, "not_affected", "outside every"),
        ({"files": at(f"1.3.1-0.{COMMIT_OF_2025}")}, {}, "not_affected", "outside every"),
        (
            {"files": at(f"1.2.1-0.{COMMIT_OF_2025}")},
            {"fixed": "1.2.1-0.20240101000000-ba9876543210"},
            "not_affected",
            "",
        ),
        ({"files": at(f"1.2.1-0.{COMMIT_OF_2025}")}, {"introduced": "1.2.5"}, "unknown", "snapshot"),
        ({"files": at("1.4.0-rc.1")}, {}, "unknown", "pre-release"),
        ({"patches": {"a.patch": FIX}}, {"introduced": "1.2.5"}, "unknown", "may have backported it"),
        ({"files": at("1.3.0"), "patches": {"revert.patch": FIX}}, {}, "unknown", "reverts a change"),
        ({"files": at("1.3.0"), "build": "rm -r vendor"}, {}, "unknown", "may delete"),
        ({"files": at("1.3.0"), "prep": f"%setup -q\nrm -r {DIRECTORY}"}, {}, "unknown", "may remove"),
        ({"files": at("1.3.0"), "preamble": f"BuildRequires: golang({NETKIT})"}, {}, "unknown", "depends on"),
        ({"files": at("1.3.0"), "prep": "%setup -q\n./update.sh"}, {}, "unknown", "may change any file"),
        ({"prep": f"%setup -q\nsed -i s/1.2.0/1.3.0/ {LISTING}"}, {}, "affected", "Version 1.2.0"),
        ({"files": {"go.mod": GO_MOD}}, {}, "unknown", "Only that file names it"),
        ({"files": {}, "preamble": f"Provides: bundled(golang({NETKIT})) = 1.2.0"}, {}, "affected", "1.2.0"),
        ({"files": {}, "preamble": f"Provides: bundled(golang({NETKIT}))"}, {}, "unknown", "is not known"),
    ],
)
def test_a_version_against_the_ranges(tmp_path, options, ranges, status, reason):
    (found,) = findings(tmp_path, advisory(entry(**ranges)), **options)
    assert (found.status, reason in told(found)[2]) == (status, True), found


@pytest.mark.parametrize(("stated", "status"), [("1.3.0", "not_affected"), ("1.2.0", "unknown")])
def test_a_bundled_line_is_checked_against_the_copys_own_files(tmp_path, stated, status):
    files, preamble = (
        {"lib/inky.js": f'exports.version = "{stated}";'},
        "Provides: bundled(npm(inky)) = 1.3.0",
    )
    (found,) = findings(tmp_path, advisory(entry("inky", ecosystem="npm")), files=files, preamble=preamble)
    assert found.status == status, found


def test_a_namesake_in_no_ecosystem_only_warns(tmp_path):
    record = advisory(entry("inky", ecosystem="npm"))
    old, new = ({"files": {}, "preamble": f"Provides: bundled(inky) = {each}"} for each in ("1.0.0", "2.0.0"))
    assert [each.status for each in findings(tmp_path, record, **old)] == ["unknown"]
    assert findings(tmp_path, record, **new) == []


@pytest.mark.parametrize(
    ("files", "basis"),
    [
        (WITHOUT_WIRE, "package_absent"),
        (go_vendor((NETKIT, "1.2.0", {"wire/term/term.go": PROXY})), "package_absent"),
        (EMPTY, "component_absent"),
    ],
)
def test_code_that_is_not_vendored(tmp_path, files, basis):
    assert told(*findings(tmp_path, files=files))[:2] == ("not_affected", basis)


def moved(path, code=WIRE):
    return {"files": go_vendor((NETKIT, "1.2.0", {path: code}))}


def unlisted(after):
    return {"patches": {"tidy.patch": diff(LISTING, VENDOR[LISTING], after)}}


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ({"files": WITHOUT_WIRE | {PATH: WIRE}}, "affected", "in an affected range"),
        ({"files": WITHOUT_WIRE | {LISTING: VENDOR[LISTING]}}, "affected", "in an affected range"),
        (unlisted(WITHOUT_WIRE[LISTING]), "affected", "in an affected range"),
        (unlisted("# example.test/other v1.0.0\n"), "affected", "in an affected range"),
        ({"files": EMPTY | {PATH: WIRE}}, "unknown", "wire.go is there"),
        (moved("internal/wire/a.go", PROXY), "unknown", "internal/wire is vendored"),
        (moved("wire.go", PROXY), "unknown", "wire.go may hold"),
        (moved("codec/codec.go"), "unknown", "codec.go may hold"),
        (
            {"files": WITHOUT_WIRE | {"w/w.go": WIRE, f"{DIRECTORY}/wire": link("../../../../w")}},
            "unknown",
            "as a link",
        ),
        (
            {"files": go_vendor((NETKIT, "1.2.0", {}), (f"{NETKIT}/wire", "0.1.0", {"wire.go": WIRE}))},
            "unknown",
            "a part of another module",
        ),
        (
            {"files": WITHOUT_WIRE | {LISTING: f"# {NETKIT} v1.2.0 => ./kit\n{NETKIT}/proxy\n"}},
            "unknown",
            "a replacement",
        ),
        ({"files": WITHOUT_WIRE, "build": "export GOFLAGS=-mod=mod"}, "unknown", "-mod=mod"),
        ({"files": EMPTY, "build": "rm -rf vendor"}, "unknown", "may delete"),
        ({"files": WITHOUT_WIRE, "prep": "%setup -q\n./vendor.sh"}, "unknown", "layout may be another"),
        (
            {"files": WITHOUT_WIRE, "prep": f"%setup -q\ncp -r /usr/share/wire {DIRECTORY}/"},
            "unknown",
            "may change it",
        ),
        (
            {"files": WITHOUT_WIRE | {"go.mod": GO_MOD}, "prep": "%setup -q\nrm -r vendor"},
            "unknown",
            "Only that",
        ),
        (
            {"files": go_vendor(("gopkg.in/acme/netkit.v1", "1.2.0", {"proxy/proxy.go": PROXY}))},
            "unknown",
            "layout may be another",
        ),
    ],
)
def test_code_that_only_seems_not_to_be_vendored(tmp_path, options, status, reason):
    (found,) = findings(tmp_path, **options)
    assert (found.status, reason in told(found)[2]) == (status, True), found


@pytest.mark.parametrize("files", [{}, {"html/doc.go": PROXY}])
def test_a_package_that_the_standard_library_has_too(tmp_path, files):
    net = "golang.org/x/net"
    record = advisory(entry(net, {"http2": ["readFrame"]}))
    status, _, evidence = told(*findings(tmp_path, record, files=go_vendor((net, "0.1.0", files))))
    assert (status, "standard library has its own copy" in evidence) == ("unknown", True)


def fetching(body=""):
    fix = make_fix(FILES, {"wire/wire.go": FIXED_WIRE}, body=body, origin=COMMIT)
    return lambda named: [fix for url in named.links if url == COMMIT]


OTHER_EDIT = diff(PATH, WIRE, edited(WIRE, "// The size", "note(text)\n\t// The size"))
REWRITE = diff(
    PATH, WIRE, edited(WIRE, "size := int(text[0])\n\treturn text[1:size]", "return text[1:text[0]]")
)


@pytest.mark.parametrize(
    ("options", "status", "basis"),
    [
        ({}, "affected", "fix_applies"),
        ({"patches": {"any.patch": FIX}}, "patched", "fix_present"),
        ({"patches": {f"{CVE}.patch": OTHER_EDIT}}, "affected", "fix_applies"),
        ({"patches": {f"{CVE}.patch": REWRITE}}, "unknown", None),
        ({"patches": {"CVE-2026-2002.patch": FIX}}, "unknown", None),
        ({"patches": {"any.patch": FIX}, "build": "go build -mod=mod"}, "unknown", None),
        ({"files": VENDOR | {PATH: FIXED_WIRE}}, "unknown", None),
    ],
)
def test_a_fix_that_can_be_fetched_decides(tmp_path, options, status, basis):
    assert told(*findings(tmp_path, fetch=fetching(), **options))[:2] == (status, basis)


@pytest.mark.parametrize("error", [Unsupported, CollectionError])
def test_a_fix_that_cannot_be_fetched_is_said_not_to_be_compared(tmp_path, error):
    def fetch(named):
        raise error("the forge is down")

    assert told(*findings(tmp_path, fetch=fetch))[:2] == ("affected", "in_range")
    _, basis, evidence = told(*findings(tmp_path, fetch=fetch, patches={f"{CVE}.patch": FIX}))
    assert (basis, "not compared with the code: the forge is down" in evidence) == ("patched_functions", True)


def test_a_fix_with_a_part_in_another_repository_proves_nothing(tmp_path):
    record = advisory(fixes=[COMMIT, "https://github.com/other/kit/commit/" + "ab" * 20])
    assert told(*findings(tmp_path, record, fetch=fetching(), patches={"any.patch": FIX}))[0] == "affected"


@pytest.mark.parametrize(
    ("fixes", "links"),
    [
        ([COMMIT, PULL], [COMMIT, PULL]),
        ([COMMIT, COMMIT[:-28], "https://go.dev/cl/4711", "https://example.test/news"], [COMMIT]),
        ([COMMIT.replace("acme", "stranger")], []),
        ([COMMIT, COMMIT.replace("4f1c", "0000")], []),
        ([COMMIT, PULL, f"{PULL}1"], []),
        (["https://go.dev/cl/4711"], []),
    ],
)
def test_the_links_that_make_one_fix(fixes, links):
    copy = Declared(Component(NETKIT, "Go"), "1.2.0", LISTING, "vendored")
    assert fix_links([advisory(fixes=fixes)], copy, ForgeSettings()) == links


@pytest.fixture
def reported(tmp_path):
    def reported(module=NETKIT, version="1.2.0", records=None, *, in_binary, **options):
        records = [advisory()] if records is None else records
        with PackageSource(package(tmp_path, **options)) as source:
            reported = Component(module, "Go"), version, ["GHSA-aaaa", CVE]
            (found,) = judge_reported(
                "quill", Inventory(source), *reported, records, None, in_binary=in_binary
            )
        assert (found.cve, "GHSA-aaaa" in found.aliases) == (CVE, True)
        return told(found)

    return reported


TAP = "github.com/example/wiretap"
PATCHED = {"patches": {f"{CVE}.patch": FIX}}


@pytest.mark.parametrize(
    ("options", "in_manifest", "in_binary"),
    [
        ({}, "affected", "affected"),
        ({"records": []}, "affected", "affected"),
        (PATCHED, "patched", "patched"),
        (PATCHED | {"records": []}, "unknown", "unknown"),
        (PATCHED | {"version": "1.1.0"}, "patched", "unknown"),
        ({"files": WITHOUT_WIRE}, "not_affected", "not_affected"),
        ({"files": WITHOUT_WIRE, "records": []}, "affected", "affected"),
        ({"files": EMPTY}, "not_affected", "affected"),
        ({"files": at("1.3.0")}, "not_affected", "affected"),
        ({"files": at("1.3.0"), "version": "1.3.0"}, "unknown", "unknown"),
        (
            {"module": TAP, "files": VENDOR | {"go.sum": f"{TAP} v1.2.0/go.mod h1:x\n"}},
            "not_affected",
            "affected",
        ),
        ({"module": TAP, "files": VENDOR | {"a.go": f'package a\nimport "{TAP}"\n'}}, "unknown", "affected"),
        ({"module": TAP, "files": VENDOR | {"more.zip": "packed"}}, "unknown", "affected"),
        ({"module": TAP, "files": VENDOR | {f"tools/{LISTING}": "two words\n"}}, "unknown", "affected"),
        ({"module": TAP, "files": {}}, "unknown", "affected"),
        ({"module": "stdlib"}, "unknown", "affected"),
    ],
)
def test_what_another_scanner_reports(reported, options, in_manifest, in_binary):
    assert [reported(in_binary=each, **options)[0] for each in (False, True)] == [in_manifest, in_binary]


@pytest.mark.parametrize(("systems", "status"), [(["windows"], "unknown"), (["darwin", "linux"], "affected")])
def test_a_flaw_of_another_system_is_not_said_to_affect_the_package(tmp_path, systems, status):
    listed = entry(packages={"wire": []})
    listed["ecosystem_specific"]["imports"][0]["goos"] = systems
    assert told(*findings(tmp_path, advisory(listed)))[0] == status


@pytest.mark.parametrize(("folder", "status"), [("wire", "unknown"), ("proxy", "not_affected")])
def test_only_a_patch_to_the_vulnerable_package_can_bring_a_later_flaw(tmp_path, folder, status):
    record = advisory(entry(packages={folder: []}, introduced="1.2.5"))
    assert told(*findings(tmp_path, record, patches={"a.patch": FIX}))[0] == status


@pytest.mark.parametrize(("version", "statuses"), [("1.2.0", ["unknown"]), ("1.3.0", [])])
def test_a_version_that_is_only_asked_for_can_warn_but_not_clear(tmp_path, version, statuses):
    files = {"go.mod": f"module example.org/quill\n\nrequire {NETKIT} v{version}\n"}
    assert [each.status for each in findings(tmp_path, files=files)] == statuses
