"""Fixes for vendored code: the right copies, all of them, and nothing that would not build."""

import json
from dataclasses import replace

import pytest

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.check import check_fix
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined
from cve_agent.services.forges.fix import Fix
from tests.support.packages import CVE, edited, make_fix, make_patch, outcome_of, tree_of, write_change
from tests.support.vendoring import (
    CRATE_CODE,
    FIXED_CRATE_CODE,
    FIXED_FRAME,
    FIXED_PROXY,
    FIXED_SCRIPT,
    FRAME,
    GO_CHECK,
    MODULE,
    NETKIT,
    PROXY,
    SCRIPT,
    crate,
    fix_for,
    go_vendor,
    netkit,
    npm_package,
    under,
    vendoring,
)

PURL = f"pkg:golang/{NETKIT}"
V1, V2 = f"vendor/{NETKIT}/frame/frame.go", f"vendor/{NETKIT}/v2/frame/frame.go"
PROGRAM = {"go.mod": f"module example.test/quill\n\nrequire {NETKIT} v1.2.0\n", "main.go": "package main\n"}
REWRITTEN = "package frame\n\nfunc Payload(reader *Reader) []byte {\n\treturn reader.Next()\n}\n"


@pytest.fixture(scope="module")
def fix():
    return fix_for(PURL, MODULE, {"frame/frame.go": FIXED_FRAME})


@pytest.fixture
def package(tmp_path_factory):
    return lambda vendor, own=PROGRAM, **options: vendoring(
        tmp_path_factory.mktemp("p"), own, vendor, **options
    )


def merged(checkout, *fixes):
    """The prepared source once the change is written, which must then count as fixed."""
    change = outcome_of(checkout, *fixes)
    assert isinstance(change, Change), change.summary
    write_change(checkout, change)
    return {path: data.decode() for path, data in tree_of(checkout).items()}, change


def refusal(checkout, *fixes):
    outcome = outcome_of(checkout, *fixes)
    assert isinstance(outcome, Declined), outcome.summary
    return outcome.summary


@pytest.mark.parametrize("known_by", ["name", "manifest", "files"])
def test_every_major_version_gets_the_fix(package, fix, known_by):
    given = {"name": fix, "manifest": replace(fix, components=()), "files": Fix(fix.patch, "fix.patch")}
    checkout = package(go_vendor(netkit(), netkit("2.0.1")))
    tree, _ = merged(checkout, given[known_by])
    assert (tree[V1], tree[V2]) == (FIXED_FRAME, FIXED_FRAME)
    assert isinstance(outcome_of(checkout, given[known_by]), AlreadyPresent)


def test_a_copy_that_the_cves_own_patch_missed_is_fixed(package, fix):
    vendor = go_vendor(netkit(), netkit("2.0.1"))
    checkout = package(vendor, patches={f"{CVE}.patch": make_patch(vendor, {V2: FIXED_FRAME})})
    with PackageSource(checkout) as source:
        assert check_fix(source, [fix]).state == "applies"
    tree, change = merged(checkout, fix)
    assert (tree[V1], change.paths) == (FIXED_FRAME, [V1])


def test_an_older_major_version_that_does_not_take_the_fix_stops_it(package, fix):
    checkout = package(go_vendor(netkit(frame=REWRITTEN), netkit("2.0.1")))
    assert f"the copy of {NETKIT} 1.2.0" in refusal(checkout, fix)


def test_a_later_rewrite_is_a_caveat_and_blocks_a_clear(package, fix):
    checkout = package(go_vendor(netkit(), netkit("2.0.1", REWRITTEN)))
    tree, change = merged(checkout, fix)
    assert (tree[V1], tree[V2]) == (FIXED_FRAME, REWRITTEN)
    assert any(f"{NETKIT}/v2 2.0.1" in caveat for caveat in change.report.caveats)
    assert f"{NETKIT}/v2" in refusal(checkout, fix)


def test_the_packages_own_namesake_does_not_stand_in_for_the_component(package, fix):
    checkout = package(go_vendor(netkit()), PROGRAM | {"frame/frame.go": FIXED_FRAME})
    assert merged(checkout, fix)[0][V1] == FIXED_FRAME


def test_what_is_not_vendored_is_left_out_with_that_reason(package):
    changes = {
        "frame/frame.go": FIXED_FRAME,
        "proxy/proxy.go": FIXED_PROXY,
        "frame/frame_test.go": "package x\n",
    }
    checkout = package(go_vendor(netkit()))
    tree, change = merged(checkout, fix := fix_for(PURL, MODULE, changes))
    assert [path for path in tree if path.startswith(f"vendor/{NETKIT}")] == [V1]
    assert "left out, as its package is not vendored: proxy/proxy.go" in change.report.patches[0].differences
    assert isinstance(outcome_of(checkout, fix), AlreadyPresent)


def test_code_that_upstream_has_since_moved_is_not_left_out(package):
    older = {"frame/frame.go": FIXED_FRAME, "frame/forward.go": PROXY.replace("proxy", "frame")}
    fix = fix_for(PURL, MODULE, {"frame/frame.go": FIXED_FRAME, "proxy/proxy.go": FIXED_PROXY})
    assert "but the whole fix cannot be shown" in refusal(package(go_vendor((NETKIT, "1.0.0", older))), fix)
    tree, _ = merged(package(go_vendor((NETKIT, "1.0.0", older | {"frame/frame.go": FRAME}))), fix)
    assert "remaining < 0" in tree[f"vendor/{NETKIT}/frame/forward.go"]


def test_a_fix_for_no_vendored_code_is_neither_made_nor_a_clear(package, fix):
    elsewhere = fix_for(PURL, MODULE, {"proxy/proxy.go": FIXED_PROXY})
    assert "none of the code of" in refusal(package(go_vendor(netkit())), elsewhere)
    stranger = ("example.test/other", "1.0.0", {"frame/frame.go": FIXED_FRAME})
    assert "no vendored copy of" in refusal(package(go_vendor(stranger)), fix)


def test_two_projects_that_take_a_nameless_fix_need_a_word(package, fix):
    vendor = go_vendor(netkit(), ("example.test/fork", "1.0.0", {"frame/frame.go": FRAME}))
    assert "say which with --component" in refusal(package(vendor), Fix(fix.patch, "fix.patch"))


def test_a_namesake_file_that_takes_one_edit_is_no_rival(package):
    fixed = edited(FIXED_FRAME, "\tsize := int(data[0])", "\tsize := int(data[0] & 127)")
    fixed = edited(fixed, '"short frame"', '"the frame is too short"')
    other = FRAME.partition("func Payload")[0] + "func Open() error {\n\treturn ErrShort\n}\n"
    vendor = go_vendor(netkit(), ("example.test/other", "1.0.0", {"frame/frame.go": other}))
    tree, _ = merged(package(vendor), Fix(make_fix(MODULE, {"frame/frame.go": fixed}).patch, "fix.patch"))
    assert (tree[V1], tree["vendor/example.test/other/frame/frame.go"]) == (fixed, other)


@pytest.mark.parametrize(
    ("place", "is_prepared"), [("app/app.go", True), ("tools/app.go", False), ("app_test.go", False)]
)
def test_an_import_that_the_main_module_has_too_is_not_missed(package, place, is_prepared):
    own = PROGRAM | {
        "tools/go.mod": "module example.test/tools\n",
        place: 'package app\n\nimport "example.test/gone"\n',
    }
    fix = fix_for(PURL, MODULE, {"frame/frame.go": with_import("example.test/gone", "gone.Over(size)")})
    assert isinstance(outcome_of(package(go_vendor(netkit()), own), fix), Change) == is_prepared


def test_a_module_in_a_folder_of_its_repository(package):
    nested = (f"{NETKIT}/wire", "0.4.0", {"frame/frame.go": FRAME})
    fix = fix_for(PURL, under("wire", MODULE), {"wire/frame/frame.go": FIXED_FRAME})
    tree, _ = merged(package(go_vendor((NETKIT, "1.2.0", {"doc.go": "package netkit\n"}), nested)), fix)
    assert tree[f"vendor/{NETKIT}/wire/frame/frame.go"] == FIXED_FRAME


def with_import(path, use):
    imported = edited(FIXED_FRAME, 'import "errors"', f'import (\n\t"errors"\n\n\t"{path}"\n)')
    return edited(imported, "size > len(body)", use)


@pytest.mark.parametrize(
    ("fixed", "language", "reason"),
    [
        (
            with_import("example.test/gone", "gone.Over(size)"),
            "1.19",
            "example.test/gone, which is not vendored",
        ),
        (with_import("example.test/limit", "limit.Under(size)"), "1.19", "`Under`, which the vendored"),
        (with_import("example.test/limit", "limit.Over(size)"), "1.19", None),
        (edited(FIXED_FRAME, "size > len(body)", "size > min(len(body), 99)"), "1.20", "use min"),
        (edited(FIXED_FRAME, "size > len(body)", "size > min(len(body), 99)"), "1.21", None),
    ],
    ids=["package", "name", "vendored", "old-go", "new-go"],
)
def test_added_go_code_may_use_only_what_is_vendored(package, fixed, language, reason):
    limit = (
        "example.test/limit",
        "1.0.0",
        {"limit.go": "package limit\n\nfunc Over(n int) bool { return n > 9 }\n"},
    )
    checkout = package(go_vendor(netkit(), limit, language=language))
    fix = fix_for(PURL, MODULE, {"frame/frame.go": fixed})
    assert reason in refusal(checkout, fix) if reason else merged(checkout, fix)[0][V1] == fixed


def test_a_helper_that_only_the_other_major_version_has(package):
    helper = "\nfunc (e *Limits) Exceeded(size int) bool { return size > 9 }\n"
    limits = "\ntype Limits struct{}\n\nvar limits Limits\n"
    fixed = edited(FIXED_FRAME, "size > len(body)", "limits.Exceeded(size)") + limits + helper
    fix = fix_for(PURL, {"frame/frame.go": FRAME + limits + helper}, {"frame/frame.go": fixed})
    vendor = go_vendor(netkit(frame=FRAME + limits), netkit("2.0.1", FRAME + limits + helper))
    assert "`Exceeded`" in refusal(package(vendor), fix)


LOCK = '[[package]]\nname = "inky"\nversion = "{}"\nsource = "registry+x"\n'
NPM_LOCK = (
    '{{\n "lockfileVersion": 3,\n "packages": {{\n'
    '  "node_modules/tiny-set": {{\n   "version": "{}"\n  }}\n }}\n}}\n'
)


@pytest.mark.parametrize(
    ("manifest", "text", "old", "vendor"),
    [
        ("go.mod", f"module quill\n\nrequire (\n\t{NETKIT} v{{}}\n)\n", "1.2.0", go_vendor(netkit())),
        ("Cargo.lock", LOCK, "0.3.1", under("vendor/inky", crate())),
        (
            "Cargo.toml",
            '[dependencies]\ninky = {{ version = "{}" }}\n',
            "0.3.1",
            under("vendor/inky", crate()),
        ),
        ("package.json", '{{\n "dependencies": {{\n  "tiny-set": "^{}"\n }}\n}}\n', "2.1.0", None),
        ("package-lock.json", NPM_LOCK, "2.1.0", None),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_raised_version_does_not_fix_vendored_code(package, manifest, text, old, vendor):
    vendor = vendor or under("node_modules/tiny-set", npm_package())
    before, after = ({manifest: text.format(version)} for version in (old, old[:-1] + "9"))
    for own in (before, after):
        assert "a manifest does not fix vendored code" in refusal(
            package(vendor, own), make_fix(before, after)
        )


def test_a_raised_version_is_present_once_the_vendored_code_has_it(package):
    before, after = ({"go.mod": PROGRAM["go.mod"].replace("1.2.0", each)} for each in ("1.1.0", "1.2.0"))
    assert isinstance(outcome_of(package(go_vendor(netkit())), make_fix(before, after)), AlreadyPresent)
    older = go_vendor(netkit("1.1.0"))
    claim = make_patch(older, {"vendor/modules.txt": go_vendor(netkit())["vendor/modules.txt"]})
    assert "is 1.1.0" in refusal(package(older, patches={"raise.patch": claim}), make_fix(before, after))


def test_a_components_fix_that_needs_a_newer_dependency_clears_nothing(package):
    required = MODULE["go.mod"] + "\nrequire example.test/limit v1.5.0\n"
    fix = fix_for(PURL, MODULE, {"frame/frame.go": FIXED_FRAME, "go.mod": required})
    checkout = package(go_vendor(netkit(), ("example.test/limit", "1.0.0", {"limit.go": "package limit\n"})))
    assert any("example.test/limit 1.5.0" in caveat for caveat in merged(checkout, fix)[1].report.caveats)
    assert "proves nothing" in refusal(checkout, fix)


TAR = "tar -xf %{SOURCE1}\n"


@pytest.mark.parametrize(
    ("prep", "build"),
    [
        ("%setup -q", f"{TAR}go build\n"),
        ("%autosetup -p1", f"export GOPATH=/go\n# the modules\nrm -rf vendor\n{TAR}go build\n"),
        (f"%autosetup -p1\n{TAR}", "go build\n"),
        (f"%autosetup -N\nrm -rf vendor\n{TAR}%autopatch -p1", "go build\n"),
        ("%autosetup -p1 -a1\nmkdir src\nmv vendor src/", "go build\n"),
    ],
)
def test_the_patch_follows_the_vendor_archive(package, fix, prep, build):
    own = {"own.patch": make_patch(PROGRAM, {"main.go": "package main // kept\n"})} if "auto" in prep else {}
    checkout = package(go_vendor(netkit()), prep=prep, build=build, patches=own)
    original = (checkout.directory / "quill.spec").read_text()
    tree, change = merged(checkout, fix)
    assert [text for path, text in tree.items() if path.endswith("frame.go")] == [FIXED_FRAME]
    assert ("kept" in tree["main.go"]) == bool(own)
    assert "tar " not in (checkout.directory / "quill.spec").read_text().partition("%build")[2]
    assert ("-" + TAR in change.report.diff) == (TAR in original.partition("%build")[2])
    assert isinstance(outcome_of(checkout, fix), AlreadyPresent)


@pytest.mark.parametrize(
    ("prep", "build", "reason"),
    [
        ("%autosetup -p1", f"cd src\n{TAR}", "%prep does not unpack"),
        ("%autosetup -p1", f"%ifarch x86_64\n{TAR}%endif\n", "%prep does not unpack"),
        ("%autosetup -p1 -a1", f"make clean\n{TAR}", "may unpack an archive over"),
    ],
)
def test_an_archive_that_cannot_be_unpacked_earlier(package, fix, prep, build, reason):
    assert reason in refusal(package(go_vendor(netkit()), prep=prep, build=build), fix)


def test_a_carried_fix_that_build_unpacks_over_is_no_clear(package, fix):
    vendor = go_vendor(netkit())
    checkout = package(vendor, build=TAR, patches={"fix.patch": make_patch(vendor, {V1: FIXED_FRAME})})
    assert not isinstance(outcome_of(checkout, fix), AlreadyPresent)


def test_each_crate_of_a_repository_takes_only_its_own_part(package):
    other = 'pub fn name() -> &\'static str {\n    "inky"\n}\n'
    vendor = under("vendor/inky", crate()) | under("vendor/inky-0.2.0", crate(version="0.2.0"))
    vendor |= under("vendor/inky-util", crate("inky-util", code="pub const WIDTH: usize = 80;\n"))
    upstream = {"crates/inky/src/lib.rs": CRATE_CODE, "crates/inky-cli/src/lib.rs": other}
    changes = {
        "crates/inky/src/lib.rs": FIXED_CRATE_CODE,
        "crates/inky-cli/src/lib.rs": other + "// unused\n",
    }
    tree, change = merged(package(vendor), fix_for("pkg:cargo/inky", upstream, changes))
    assert {path: tree[path] for path in vendor} == (
        vendor
        | under("vendor/inky", crate(code=FIXED_CRATE_CODE))
        | under("vendor/inky-0.2.0", crate(version="0.2.0", code=FIXED_CRATE_CODE))
    )
    assert "it is not a part of inky: crates/inky-cli/src/lib.rs" in change.summary


def test_checksums_follow_a_series_and_a_deleted_file(package):
    files = crate()
    listing = json.loads(files[".cargo-checksum.json"])
    listing["files"]["src/old.rs"] = "0" * 64
    files |= {"src/old.rs": "pub fn old() {}\n", ".cargo-checksum.json": json.dumps(listing, indent=1)}
    halfway = {"src/lib.rs": edited(CRATE_CODE, "available + 1", "available + 0"), "src/old.rs": None}
    first = fix_for("pkg:cargo/inky", {"src/lib.rs": CRATE_CODE, "src/old.rs": files["src/old.rs"]}, halfway)
    second = fix_for(
        "pkg:cargo/inky", {"src/lib.rs": halfway["src/lib.rs"]}, {"src/lib.rs": FIXED_CRATE_CODE}
    )
    tree, _ = merged(package(under("vendor/inky", files)), first, second)
    expected = crate(code=FIXED_CRATE_CODE)[".cargo-checksum.json"]
    assert json.loads(tree["vendor/inky/.cargo-checksum.json"]) == json.loads(expected)


def test_checksums_that_the_spec_has_emptied_stay_empty(package):
    files = crate() | {".cargo-checksum.json": '{"files":{},"package":"00"}'}
    fix = fix_for("pkg:cargo/inky", {"src/lib.rs": CRATE_CODE}, {"src/lib.rs": FIXED_CRATE_CODE})
    tree, _ = merged(package(under("vendor/inky", files)), fix)
    assert tree["vendor/inky/.cargo-checksum.json"] == files[".cargo-checksum.json"]


def test_a_crates_own_tests_and_macros_do_not_stop_its_fix(package):
    old = 'fn open() {\n    let name = cname!(".");\n    sys::close(name);\n}\n\n' + CRATE_CODE
    new = old.replace("name", "path").replace("cpath!", "cname!")
    new += "\n#[test]\nfn reopens() {\n    scratch::folder();\n}\n"
    fix = fix_for("pkg:cargo/inky", {"src/lib.rs": old}, {"src/lib.rs": new})
    assert merged(package(under("vendor/inky", crate(code=old))), fix)[0]["vendor/inky/src/lib.rs"] == new
    unknown = fix_for("pkg:cargo/inky", {"src/lib.rs": old}, {"src/lib.rs": new.replace("#[test]\n", "")})
    assert "`scratch`" in refusal(package(under("vendor/inky", crate(code=old))), unknown)


NESTED = "node_modules/outer/node_modules/tiny-set"


def test_nested_npm_copies_are_fixed_and_a_scoped_namesake_is_not(package):
    vendor = under("node_modules/tiny-set", npm_package()) | under(NESTED, npm_package(version="1.0.0"))
    vendor |= under(
        "node_modules/@other/tiny-set", npm_package("@other/tiny-set", code="module.exports = 1;\n")
    )
    released = npm_package(version="2.1.1", code=FIXED_SCRIPT)
    tree, _ = merged(package(vendor), fix_for("pkg:npm/tiny-set", npm_package(), released))
    fixed = {"node_modules/tiny-set/index.js": FIXED_SCRIPT, f"{NESTED}/index.js": FIXED_SCRIPT}
    assert {path: tree[path] for path in vendor} == vendor | fixed


def test_an_npm_fix_that_loads_a_new_dependency(package):
    loading = "const unsafe = require('unsafe-key');\n" + FIXED_SCRIPT.replace(
        "name === '__proto__'", "unsafe(name)"
    )
    fix = fix_for("pkg:npm/tiny-set", npm_package(), {"index.js": loading})
    assert "unsafe-key, which is not in" in refusal(
        package(under("node_modules/tiny-set", npm_package())), fix
    )


@pytest.mark.parametrize(
    ("source", "built", "code"),
    [
        ("src/index.js", "lib/main.js", "module.exports = function (a, b, c) { a[b] = c; };"),
        (
            "src/index.js",
            "dist/tiny-set.min.js",
            "module.exports=function(a,b,c){var d=a[b];a[b]=c;return d};",
        ),
    ],
)
def test_an_npm_package_that_is_loaded_from_a_build_of_its_source(package, source, built, code):
    fix = fix_for("pkg:npm/tiny-set", {source: SCRIPT}, {source: FIXED_SCRIPT})
    for text in (SCRIPT, FIXED_SCRIPT):
        files = {"package.json": npm_package(main=built)["package.json"], source: text, built: code}
        assert built in refusal(package(under("node_modules/tiny-set", files), build="npm run build\n"), fix)


PYTHON = """\
def parse(text):
    fields = text.split(",")
    first = fields[0].strip()
    return first, fields[1]
"""


@pytest.mark.parametrize(
    ("upstream", "vendored", "listing"),
    [
        ("src/tiny_csv/core.py", "tiny_csv/core.py", {"vendor.txt": "tiny-csv==1.0\n"}),
        ("tiny_csv.py", "tiny_csv.py", {"tiny_csv-1.0.dist-info/METADATA": "Name: Tiny.CSV\nVersion: 1.0\n"}),
    ],
)
def test_a_vendored_python_tree(package, upstream, vendored, listing):
    fixed = edited(
        PYTHON, "    first =", "    if len(fields) < 2:\n        raise ValueError(text)\n    first ="
    )
    checkout = package(under("quill/_vendor", {vendored: PYTHON} | listing))
    tree, _ = merged(checkout, fix_for("pkg:pypi/tiny-csv", {upstream: PYTHON}, {upstream: fixed}))
    assert tree[f"quill/_vendor/{vendored}"] == fixed


def test_a_check_in_a_comment_of_the_copy_is_not_the_fix(package, fix):
    remarked = FIXED_FRAME.replace(GO_CHECK, f"\t/*\n{GO_CHECK}\t*/\n")
    assert not isinstance(outcome_of(package(go_vendor(netkit(frame=remarked))), fix), AlreadyPresent)


def test_a_python_fix_may_not_import_the_vendored_copy_by_its_bare_name(package):
    core, listing = (
        "src/tiny_csv/core.py",
        {"vendor.txt": "tiny-csv==1.0\n", "tiny_csv/__init__.py": "LIMIT = 2\n"},
    )
    fixed = "import tiny_csv\n\n\n" + edited(PYTHON, 'split(",")', 'split(",", tiny_csv.LIMIT)')
    checkout = package(under("quill/_vendor", {"tiny_csv/core.py": PYTHON} | listing))
    assert "bare name" in refusal(checkout, fix_for("pkg:pypi/tiny-csv", {core: PYTHON}, {core: fixed}))


def test_a_twin_in_a_package_that_is_not_vendored_is_left_out(package):
    twin = {"legacy/frame.go": FRAME.replace("package frame", "package legacy")}
    changes = {
        "frame/frame.go": FIXED_FRAME,
        "legacy/frame.go": FIXED_FRAME.replace("package frame", "package legacy"),
    }
    fix = fix_for(PURL, MODULE | twin, changes)
    for given in (fix, replace(fix, read_file=None)):
        assert merged(package(go_vendor(netkit())), given)[0][V1] == FIXED_FRAME


GOPATH = (
    "%autosetup -p1 -a1\nmkdir -p %{_topdir}/go/src\nln -sfT %{_builddir}/quill-1.0 %{_topdir}/go/src/quill"
)


def test_a_link_from_a_gopath_changes_nothing_until_it_is_used(package, fix):
    vendor = go_vendor(netkit(frame=FIXED_FRAME))
    assert isinstance(outcome_of(package(vendor, prep=GOPATH), fix), AlreadyPresent)
    for later in (
        f"cp %{{SOURCE0}} %{{_topdir}}/go/src/quill/{V1}",
        f"cd %{{_topdir}}/go/src/quill\nrm {V1}",
    ):
        assert "proves nothing" in refusal(package(vendor, prep=f"{GOPATH}\n{later}"), fix)
