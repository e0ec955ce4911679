"""With no fix at hand, what makes a copy `patched`, and what only looks like it."""

import pytest

from tests.support.judging import (
    CHECK,
    COMMIT,
    DIRECTORY,
    FILES,
    FIX,
    FIXED_WIRE,
    PATH,
    SHA,
    SYMBOLS,
    VENDOR,
    WIRE,
    advisory,
    diff,
    entry,
    findings,
    told,
)
from tests.support.packages import CVE, edited, make_patch
from tests.support.vendoring import (
    CRATE_CODE,
    FIXED_CRATE_CODE,
    FIXED_SCRIPT,
    NETKIT,
    SCRIPT,
    crate,
    go_vendor,
    npm_package,
    under,
)

NAMED = f"{CVE}.patch"
CITING = f"Upstream: {COMMIT}\n\n"
PULL = f"https://{NETKIT}/pull/71"


def edit(old, new, header="", text=WIRE):
    return diff(PATH, text, edited(text, old, new), header)


TRIM = edit("TrimSpace(text)", 'Trim(text, " ")')


def naming(*symbols, **others):
    return advisory(entry(packages={"wire": list(symbols), **others}))


@pytest.fixture
def judged(tmp_path):
    def judged(patches, record=None, **options):
        patches = patches if isinstance(patches, dict) else {NAMED: patches}
        (found,) = findings(tmp_path, record or advisory(), patches=patches, **options)
        return told(found)

    return judged


@pytest.mark.parametrize(
    "patches",
    [
        {NAMED: FIX},
        {"cve_2026_1001-names.patch": FIX},
        {"GO-2026-0001.patch": FIX},
        {"names.patch": f"Subject: Check the size\n\nFixes {CVE}\n\n{FIX}"},
        {"names.patch": f"(cherry picked from commit {SHA[:12]})\n{FIX}"},
        {NAMED: FIX, "later.patch": edit("text[1:size]", "text[1:size:size]", text=FIXED_WIRE)},
    ],
)
def test_a_patch_for_it_that_changes_the_named_function(tmp_path, patches):
    (found,) = findings(tmp_path, patches=patches)
    assert (found.status, found.basis, found.patches) == ("patched", "patched_functions", [*patches][:1])
    assert "changes readName" in found.evidence[0]
    assert found.evidence[1] == "The fix itself was not compared with the code: the scan is offline."


@pytest.mark.parametrize(
    ("patch", "status", "reason"),
    [
        (diff("README", "hello\n", "fixed\n"), "affected", "does not change this copy"),
        (edit("comes first.", "is checked."), "unknown", "no code that is built"),
        (edit("\t// The size comes first.", "\t//go:checked"), "unknown", "no code that is built"),
        (edit("size := int(text[0])", "size :=\n\t\tint( text[0] )"), "unknown", "no code that is built"),
        (edit("\treturn text[1:size]", f"/*\n{CHECK}*/\n\treturn text[1:size]"), "unknown", "no code"),
        (edit("func trim", "func unused() {}\n\nfunc trim"), "unknown", "no code that is built"),
        (edit('","', '";"'), "unknown", "none of the functions"),
        (edit('","', '";"', CITING), "unknown", "names Parse, which is not changed"),
        (TRIM, "unknown", "none of the functions"),
        (CITING + TRIM, "unknown", "names readName, which is not changed"),
        (edit("new(Reader).Parse(text)", "new(Reader).Parse(text[:9])"), "unknown", "names readName"),
        (
            diff("vendor/modules.txt", old := VENDOR["vendor/modules.txt"], old.replace("1.2.0", "1.3.0")),
            "affected",
            "A patch writes 1.3.0 there, which proves nothing",
        ),
        (make_patch(VENDOR, {f"{DIRECTORY}/wire/wire_test.go": FIXED_WIRE}), "unknown", "no code"),
        (make_patch(VENDOR, {f"{DIRECTORY}/wire/safe.go": FIXED_WIRE}), "unknown", "no code"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_patch_named_for_it_that_changes_something_else(judged, patch, status, reason):
    found = judged(patch)
    assert (found[0], reason in found[2]) == (status, True), found


@pytest.mark.parametrize(
    "patches",
    [
        {"names.patch": FIX},
        {f"{CVE}9.patch": FIX},
        {"CVE-2026-2002.patch": f"Fixes {CVE} too.\n{CITING}{FIX}"},
        {"names.patch": f"Subject: Tidy up\n\nThis is similar to {CVE}.\n\n{FIX}"},
        {"names.patch": f"Fixes: {SHA[:12]} (Check the size)\n\n{FIX}"},
        {f"revert-{NAMED}": FIX},
        {NAMED: f"This reverts commit {SHA}.\n\n{FIX}"},
        {f"{CVE}-prereq.patch": FIX},
        {NAMED: f"A partial fix, until the rest is ready.\n\n{FIX}"},
    ],
)
def test_a_patch_that_does_not_say_it_is_the_fix(judged, patches):
    assert judged(patches)[0] in ("affected", "unknown")


SETUP = "%setup -q\n"


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ({"prep": SETUP}, "affected", "%prep does not apply it"),
        ({"prep": SETUP, "build": "patch -p1 < %{PATCH1}"}, "unknown", "The build may still do so"),
        ({"prep": f"{SETUP}%patch -P1 -p1\n%patch -P1 -p1 -R"}, "unknown", "no patch says"),
        ({"prep": f"{SETUP}%patch -P1 -p1 -b .old\nmv {PATH}.old {PATH}"}, "affected", "does not change"),
        ({"prep": f"{SETUP}%ifarch aarch64\n%patch -P1 -p1\n%endif"}, "unknown", "architectures"),
        ({"prep": f"{SETUP}%ifnarch aarch64\n%patch -P1 -p1\n%endif"}, "unknown", "architectures"),
        ({"prep": f"%autosetup -p1\nsed -i /len/,+2d {PATH}"}, "unknown", "may change it"),
        ({"prep": "%autosetup -p1\n./regenerate.sh"}, "unknown", "may change any file"),
        ({"build": "go build -mod=mod ."}, "unknown", "-mod=mod"),
        ({"build": "go mod vendor\ngo build"}, "unknown", "go mod vendor"),
        ({"build": "rm -rf vendor\ngo build"}, "unknown", "may delete"),
        ({"build": f"git checkout {PATH}"}, "unknown", "may patch"),
        ({"preamble": f"BuildRequires: golang({NETKIT}/wire)"}, "unknown", "compiles in"),
    ],
)
def test_a_patch_that_may_not_reach_the_build(judged, options, status, reason):
    found = judged(FIX, **options)
    assert (found[0], reason in found[2]) == (status, True), found


@pytest.mark.parametrize(
    ("name", "later", "reason"),
    [
        ("speed.patch", WIRE, "speed.patch takes back"),
        ("speed.patch", edited(FIXED_WIRE, "size > len(text)", "false"), "speed.patch takes back"),
        (f"{CVE}-2.patch", WIRE, "no code that is built"),
    ],
)
def test_a_change_that_a_later_patch_undoes(judged, name, later, reason):
    found = judged({NAMED: FIX, name: diff(PATH, FIXED_WIRE, later)})
    assert (found[0], reason in found[2]) == ("unknown", True), found


def test_a_series_that_is_only_partly_applied(judged):
    found = judged({f"{CVE}-1.patch": FIX, f"{CVE}-2.patch": TRIM}, prep=f"{SETUP}%patch -P1 -p1")
    assert f"does not apply {CVE}-2.patch" in found[2]


def test_a_part_of_the_patch_that_is_overwritten(judged):
    helper = f"{DIRECTORY}/wire/limit.go"
    before, after = (f"package wire\n\nvar most = {number}\n" for number in (9, 1))
    files = VENDOR | {helper: before, "limit.go": before}
    found = judged(
        FIX + diff(helper, before, after), files=files, prep=f"%autosetup -p1\ncp limit.go {helper}"
    )
    assert "does not last" in found[2]


def test_each_copy_stands_alone(tmp_path):
    found = findings(tmp_path, files=VENDOR | under("tools", VENDOR), patches={NAMED: FIX})
    assert {each.directory: each.status for each in found} == {
        DIRECTORY: "patched",
        f"tools/{DIRECTORY}": "affected",
    }


@pytest.mark.parametrize(
    ("patch", "record", "reason"),
    [
        (FIX, naming("readName", "readBody"), "names readBody"),
        (CITING + FIX, naming("readName", "readBody"), "names readBody"),
        (FIX, naming("readName", "Fields"), "names Fields"),
        (FIX, naming("readName", proxy=["Forward"]), f"the code of {NETKIT}/proxy is not changed"),
        (FIX, naming("gone"), "none of the functions"),
        (edit("Parse(text)\n", "Parse(text[:9])\n"), naming("Parse", "Reader.Parse"), "names Reader.Parse"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_part_of_the_fix(judged, patch, record, reason):
    found = judged(patch, record)
    assert (found[0], reason in found[2]) == ("unknown", True), found


def test_another_packages_function_is_not_a_changed_method(judged):
    text = WIRE + "\nfunc (r *Reader) Split(text string) string {\n\treturn text\n}\n"
    patch = edit("\treturn text\n", "\treturn text[:1]\n", text=text)
    assert "names Fields" in judged(patch, naming("Reader.Split", "Fields"), files=VENDOR | {PATH: text})[2]


def test_a_hunks_heading_excuses_no_function_of_a_short_list(judged):
    after = edited(WIRE, "end := int(text[1])", "end := min(int(text[1]), 9)")
    patch = make_patch(VENDOR, {PATH: after}, body=COMMIT)
    assert b"@@ func readName" in patch
    assert "names readName" in judged(patch, naming("readName", "readBody"))[2]


def test_a_hunks_heading_excuses_one_function_of_a_long_list(judged):
    def steps(*sizes):
        bodies = (f"\nfunc step{at}() int {{\n\treturn {size}\n}}\n" for at, size in enumerate(sizes))
        return "package wire\n" + "".join(bodies)

    files = VENDOR | {PATH: steps(*[1] * 6)}
    record, after = naming(*(f"step{at}" for at in range(6))), {PATH: steps(1, *[2] * 5)}
    assert judged(make_patch(files, after, body=COMMIT), record, files=files)[0] == "patched"
    assert judged(make_patch(files, after), record, files=files)[0] == "unknown"


def test_a_fix_in_a_helper_needs_the_citation(judged):
    assert judged(CITING + TRIM, naming("Parse", "Reader.Parse"))[:2] == ("patched", "cited_fix")
    assert judged(TRIM, naming("Parse", "Reader.Parse"))[0] == "unknown"


@pytest.mark.parametrize(
    ("method", "count", "status"),
    [("String", 13, "patched"), ("String", 3, "unknown"), ("Load", 13, "unknown")],
)
def test_a_list_that_was_padded_through_interfaces(judged, method, count, status):
    kinds = [f"Kind{number}" for number in range(count)]
    code = "package wire\n" + "".join(
        f'\nfunc ({each}) {method}() string {{\n\treturn ""\n}}\n' for each in kinds
    )
    record = naming("readName", *(f"{each}.{method}" for each in kinds))
    assert judged(FIX, record, files=VENDOR | {f"{DIRECTORY}/wire/kinds.go": code})[0] == status


@pytest.mark.parametrize(
    ("name", "constraint", "is_built"),
    [
        ("name_windows.go", "", False),
        ("name_darwin_arm64.go", "", False),
        ("name.go", "//go:build !linux && !(unix || js)\n\n", False),
        ("name_arm64.go", "", True),
        ("name.go", "//go:build windows || (purego && go1.21)\n\n", True),
        ("name.go", "//go:build (linux\n\n", True),
    ],
)
def test_each_definition_that_linux_can_build_counts(judged, name, constraint, is_built):
    path, code = (
        f"{DIRECTORY}/wire/{name}",
        f"{constraint}package wire\n\nfunc readName() {{\n\twait(1)\n}}\n",
    )
    files = VENDOR | {path: code}
    assert judged(FIX, files=files)[0] == ("unknown" if is_built else "patched")
    assert judged(diff(path, code, code.replace("(1)", "(2)")), files=files)[0] == "unknown"


def test_a_vulnerable_package_that_is_not_vendored_needs_no_change(judged):
    assert judged(FIX, naming(*SYMBOLS, socks=["dialThrough"]))[0] == "patched"
    assert "may hold that code" in judged(FIX, naming(*SYMBOLS, socks=["readBody"]))[2]


@pytest.mark.parametrize(
    ("fixes", "header", "status"),
    [
        ([COMMIT], CITING, "patched"),
        ([COMMIT, PULL], f"{PULL}.patch\n", "patched"),
        (
            ["https://go.dev/cl/4711"],
            "Reviewed-on: https://go-review.googlesource.com/c/kit/+/4711\n",
            "patched",
        ),
        ([COMMIT], "", "unknown"),
        ([], CITING, "unknown"),
        ([PULL], f"{PULL}1\n", "unknown"),
        ([PULL], "https://github.com/other/netkit/pull/71\n", "unknown"),
        (["https://go.dev/cl/4711"], "https://go.dev/cl/47110\n", "unknown"),
        ([COMMIT, COMMIT.replace("4f1c", "0000")], CITING, "unknown"),
    ],
)
def test_with_no_function_named_the_whole_fix_must_be_cited(judged, fixes, header, status):
    assert judged(header + FIX, advisory(entry(), fixes=fixes))[0] == status


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("limit = 64", "limit = 8", "patched"),
        ('Version = "1.2.0"', 'Version = "1.3.0"', "unknown"),
        ('import "strings"', 'import strings "bytes"', "unknown"),
    ],
)
def test_a_cited_change_outside_any_function(judged, old, new, status):
    text = WIRE + '\nconst Version = "1.2.0"\n'
    assert judged(edit(old, new, CITING, text), advisory(entry()), files=VENDOR | {PATH: text})[0] == status


def test_a_fork_of_unknown_version_can_be_patched(judged):
    listing = f"# {NETKIT} v1.2.0 => ./kit\n{NETKIT}/wire\n"
    assert judged(FIX, files=VENDOR | {"vendor/modules.txt": listing})[0] == "patched"


def test_a_patch_that_brings_a_whole_release_is_not_compared(judged):
    newer = go_vendor((NETKIT, "1.3.0", FILES | {"wire/wire.go": FIXED_WIRE}))
    assert judged({"update.patch": make_patch(VENDOR, newer)})[0] == "unknown"


@pytest.mark.parametrize(
    ("functions", "status"), [(["inky::fits"], "patched"), (["inky::fits", "inky::Pen::fill"], "unknown")]
)
def test_a_crates_functions_must_all_be_changed(judged, functions, status):
    pen = "\nimpl Pen {\n    pub fn fill(&self) -> bool {\n        fits(1, 2)\n    }\n}\n"
    record = advisory(entry("inky", ecosystem="crates.io", affects={"functions": functions}))
    patch = diff("vendor/inky/src/lib.rs", CRATE_CODE + pen, FIXED_CRATE_CODE + pen)
    assert judged(patch, record, files=under("vendor/inky", crate(code=CRATE_CODE + pen)))[0] == status


@pytest.mark.parametrize(
    ("more", "status"),
    [({}, "patched"), ({"esm/set.js": SCRIPT}, "unknown"), ({"tiny-set.min.js": "var a=1"}, "unknown")],
)
def test_an_npm_package_that_ships_its_code_twice(judged, more, status):
    patch = diff("node_modules/tiny-set/index.js", SCRIPT, FIXED_SCRIPT, CITING)
    files = under("node_modules/tiny-set", npm_package() | more)
    assert (
        judged(patch, advisory(entry("tiny-set", ecosystem="npm", fixed="3.0.0")), files=files)[0] == status
    )


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [("text[1:]", "text[1:9]", "patched"), ("Reads it", "Reads it safely", "unknown")],
)
def test_a_docstring_is_no_code(judged, old, new, status):
    code = 'def read(text):\n    """Reads it."""\n    return text[1:]\n'
    files = {"app/_vendor/vendor.txt": "inkpot==1.2.0\n", "app/_vendor/inkpot/io.py": code}
    patch = diff("app/_vendor/inkpot/io.py", code, edited(code, old, new), CITING)
    assert judged(patch, advisory(entry("inkpot", ecosystem="PyPI")), files=files)[0] == status


def stat(*entries):
    return "---\n" + "".join(f" {name} | {count} +\n" for name, count in entries) + " 2 files changed\n\n"


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (stat(("wire/wire.go", 3), ("wire/wire_test.go", 40), ("client/client.go", 2)), "patched"),
        (stat(("wire/wire.go", 3), ("proxy.go", 2)), "patched"),
        (stat(("wire/wire.go", 6)), "unknown"),
        (stat((".../wire/wire.go", 6)), "unknown"),
        (stat((PATH, 3), (f"{DIRECTORY}/proxy/proxy.go", 2)), "unknown"),
        (stat(("wire/wire.go", 3)) + stat(("wire/wire.go", 3)), "unknown"),
    ],
)
def test_a_patch_that_has_less_of_the_built_code_than_its_diffstat(judged, header, status):
    found, _, evidence = judged(header + FIX)
    assert (found, "than its diffstat lists" in evidence) == (status, status == "unknown")


def test_a_new_helper_that_nothing_calls_shows_that_a_part_is_missing(judged):
    helped = FIXED_WIRE + "\nfunc fits(end int, text string) bool {\n\treturn end <= len(text)\n}\n"
    called = edited(helped, "\treturn text[:end]", "\tneed(fits(end, text))\n\treturn text[:end]")
    assert "nothing calls fits" in judged(diff(PATH, WIRE, helped))[2]
    assert judged(diff(PATH, WIRE, called))[0] == "patched"


@pytest.mark.parametrize(("made", "status"), [("&feed{}", "patched"), ("&other{}", "unknown")])
def test_a_constructor_leads_to_the_methods_of_what_it_makes(judged, made, status):
    before = WIRE + f"\nfunc Open() Source {{\n\treturn start({made})\n}}\n"
    before += "\nfunc (f *feed) Next(text string) string {\n\treturn text[2:]\n}\n"
    files, patch = VENDOR | {PATH: before}, edit("text[2:]", "text[min(2, len(text)):]", text=before)
    assert judged(patch, naming("Open", "feed.Next"), files=files)[0] == status


@pytest.mark.parametrize(
    ("build", "status"),
    [
        ("sed -i 's/-mod=mod/-mod=vendor/' Makefile", "patched"),
        ("sed -i 's/-mod=vendor/-mod=mod/' Makefile", "unknown"),
        ("go build -mod=mod && go vet -mod=vendor", "unknown"),
    ],
)
def test_the_last_mod_flag_of_a_command_decides(judged, build, status):
    assert judged(FIX, build=build)[0] == status
