import json

import pytest

from cve_agent.package.components.inventory import Inventory
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from tests.support.judging import DIRECTORY, FILES, PATH, VENDOR, diff, package
from tests.support.packages import add_source, tarball
from tests.support.sbom import Sbom
from tests.support.vendoring import NETKIT, crate, go_vendor, npm_package, under

LISTING = "vendor/modules.txt"
GO_MOD = {"go.mod": f"module example.test/quill\n\ngo 1.21\n\nrequire {NETKIT} v1.1.0\n"}
KIT = f"pkg:golang/{NETKIT}"


@pytest.fixture
def read(tmp_path):
    def read(files, *, packed=None, sbom=None, **spec):
        checkout = package(tmp_path, files, **spec | ({"preamble": "Source1: more.tar.gz"} if packed else {}))
        if packed:
            add_source(checkout.directory, "more.tar.gz", tarball(packed, top=""))
        with PackageSource(checkout) as source:
            found = Inventory(source, SbomIndex(sbom.bytes()) if sbom else None)
            return {each: found.files_of(each) for each in found.copies}, found.gaps

    return read


def places(copies):
    return [(each.purl, each.kind, each.directory) for each in copies]


def metadata(name):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (GO_MOD, [(f"{KIT}@v1.1.0", "locked", None)]),
        (GO_MOD | VENDOR, [(f"{KIT}@v1.2.0", "vendored", DIRECTORY)]),
        (
            VENDOR | under("tools", GO_MOD),
            [(f"{KIT}@v1.2.0", "vendored", DIRECTORY), (f"{KIT}@v1.1.0", "locked", None)],
        ),
        (under("vendor/inky", crate()), [("pkg:cargo/inky@0.3.1", "vendored", "vendor/inky")]),
        (
            under("node_modules/test", npm_package("test")),
            [("pkg:npm/test@2.1.0", "vendored", "node_modules/test")],
        ),
        (
            under("node_modules/@ink/test", npm_package("@ink/test")),
            [("pkg:npm/%40ink/test@2.1.0", "vendored", "node_modules/@ink/test")],
        ),
        (under("node_modules/a/test/fixtures/b", npm_package()), []),
        (
            {"app/_vendor/vendor.txt": "Ink-Pot==1.0\nnib==2.0\ngone==3.0\n"}
            | {"app/_vendor/ink_pot/a.py": "", "app/_vendor/nib.py": ""},
            [
                ("pkg:pypi/ink-pot@1.0", "vendored", "app/_vendor/ink_pot"),
                ("pkg:pypi/nib@2.0", "vendored", "app/_vendor/nib.py"),
                ("pkg:pypi/gone@3.0", "locked", None),
            ],
        ),
        (
            under("lib/Ink-1.0.dist-info", {"METADATA": metadata("Ink"), "top_level.txt": "pen\n"})
            | {"lib/pen/a.py": ""},
            [("pkg:pypi/ink@1.0", "vendored", "lib/pen")],
        ),
    ],
)
def test_each_copy_once_with_its_directory(read, files, expected):
    copies, gaps = read(files)
    assert (places(copies), gaps) == (expected, [])


def test_the_spec_and_the_sbom_add_only_what_no_manifest_has(read):
    sbom = Sbom("quill-1.0-3").add(NETKIT, "v1.2.0", purl=f"{KIT}@v1.2.0")
    sbom.add("stdlib", "go1.22.1", purl="pkg:golang/stdlib@1.22.1")
    preamble = f"Provides: bundled(golang({NETKIT})) = 1.2.0\nProvides: bundled(inkwell) = 2.6"
    assert places(read(VENDOR, sbom=sbom, preamble=preamble)[0]) == [
        (f"{KIT}@v1.2.0", "vendored", DIRECTORY),
        ("pkg:golang/stdlib@1.22.1", "sbom", None),
        ("pkg:generic/inkwell@2.6", "provides", None),
    ]


def test_an_archive_that_prep_leaves_packed_is_listed(read):
    copies, gaps = read({}, packed=VENDOR)
    assert (places(copies), gaps) == ([(f"{KIT}@v1.2.0", "packed", None)], [])


def test_a_modules_files_are_without_those_of_the_modules_inside_it(read):
    copies, _ = read(go_vendor((NETKIT, "1.2.0", FILES), (f"{NETKIT}/v2", "2.0.0", {"a.go": ""})))
    assert list(copies.values()) == [[f"{DIRECTORY}/proxy/proxy.go", PATH], [f"{DIRECTORY}/v2/a.go"]]


@pytest.mark.parametrize(
    ("path", "files"),
    [
        (LISTING, VENDOR),
        ("a/_vendor/vendor.txt", {"a/_vendor/vendor.txt": "nib==1.2.0\n", "a/_vendor/nib.py": ""}),
        ("lib/a/package.json", {"lib/a/package.json": json.dumps({"name": "a", "version": "1.2.0"}) + "\n"}),
    ],
)
def test_a_patched_manifest_keeps_the_version_that_was_unpacked(read, path, files):
    patch = diff(path, files[path], files[path].replace("1.2.0", "1.3.0"))
    (copy,) = read(files, patches={"raise.patch": patch})[0]
    assert (copy.version, copy.raised_to) == ("1.2.0", "1.3.0")


def test_a_manifest_that_prep_edits_gives_no_version(read):
    (copy,) = read(VENDOR, prep=f"%setup -q\nsed -i s/1.2.0/1.3.0/ {LISTING}")[0]
    assert (copy.version, copy.last_known) == (None, "1.2.0")


def test_a_crate_from_git_has_no_version(read):
    lock = '[[package]]\nname = "inky"\nversion = "0.3.1"\nsource = "git+https://example.test/inky#0123abc"\n'
    copies, _ = read(under("vendor/inky", crate()) | {"Cargo.lock": lock})
    assert places(copies) == [("pkg:cargo/inky", "vendored", "vendor/inky")]


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({"files": {PATH: ""}}, "no modules.txt lists"),
        ({"files": VENDOR | {"vendor/example.test/stray/a.go": ""}}, "as in vendor/example.test/stray"),
        ({"files": {LISTING: "two words\n"}}, "line 1 is neither"),
        ({"files": {"lib/a/package.json": "{"}}, "is damaged"),
        ({"files": {"lib/a/Cargo.toml": "package = 1"}}, "is damaged"),
        ({"files": {"web/yarn.lock": ""}}, "web/yarn.lock is not read"),
        ({"files": {}, "packed": {"a.c": ""}}, "leaves more.tar.gz packed"),
        ({"files": {}, "preamble": "Source1: gone.tar.gz"}, "neither in the package directory"),
        ({"files": {}, "prep": "%setup -q\n./fetch.sh"}, "may change any file"),
    ],
)
def test_what_cannot_be_listed_is_a_gap(read, options, gap):
    (found,) = read(**options)[1]
    assert gap in found
