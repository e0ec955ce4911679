"""--cve repeated, and --leave-out."""

import json

import pytest

from tests.support.packages import BUILT, CVE, FIXED_READER, make_package, make_patch, tree_of

OTHER = "CVE-2026-1002"
TOOL = "int dump(int n)\n{\n    return n + 1;\n}\n"
UPSTREAM = BUILT | {"tools/dump.c": TOOL}
FIXED = {"src/reader.c": FIXED_READER, "tools/dump.c": TOOL.replace("n + 1", "n < 9 ? n + 1 : 0")}


@pytest.fixture
def backport(cli, tmp_path):
    def run(*options, body="", change=FIXED):
        (tmp_path / "fix.patch").write_bytes(make_patch(UPSTREAM, change, body=body))
        return cli("backport", tmp_path / "quill", "--cve", CVE, "--fix", tmp_path / "fix.patch", *options)

    return run


@pytest.mark.parametrize("pattern", ["tools/dump.c", "./tools/*", "tools", "tools/", "dump.*", "**/dump.c"])
def test_a_file_is_left_out_on_the_users_word(backport, tmp_path, pattern):
    checkout = make_package(tmp_path / "quill", BUILT)

    first, second = (json.loads(backport("--leave-out", pattern, "--write").stdout) for _ in range(2))

    (patch,) = checkout.directory.glob("*.patch")
    assert "* left out on the user's word: tools/dump.c\n" in patch.read_text()
    assert tree_of(checkout)["src/reader.c"].decode() == FIXED_READER and first["confidence"] == "medium"
    assert second["status"] == "already_fixed" and "tools/dump.c" in second["backport"]["caveats"][0]


def test_leaving_out_shipped_code_never_gives_a_clear(backport, tmp_path):
    make_package(tmp_path / "quill", UPSTREAM | {"src/reader.c": FIXED_READER})
    result = json.loads(backport("--leave-out", "tools").stdout)
    assert result["status"] == "needs_human" and "tools/dump.c is left out" in result["summary"]


@pytest.mark.parametrize(("pattern", "cause"), [("docs/*", "matches no file"), ("*.c", "leaves nothing")])
def test_a_pattern_that_cannot_be_meant_is_refused(backport, tmp_path, pattern, cause):
    make_package(tmp_path / "quill", BUILT)
    done = backport("--leave-out", pattern, "--write")
    assert done.exit_code == 2 and cause in done.stderr and not list(tmp_path.glob("quill/*.patch"))


def test_one_fix_closes_several_cves(backport, tmp_path):
    make_package(tmp_path / "quill", UPSTREAM)
    options = ("--cve", OTHER.lower(), "--cve", CVE, "--profile", "azure-linux", "--write")

    first, second = (json.loads(backport(*options).stdout) for _ in range(2))

    assert first["cves"] == [CVE, OTHER] and OTHER in first["commit_message"]
    assert second["status"] == "already_fixed"


def test_each_cve_needs_its_own_proof(backport, tmp_path):
    make_package(tmp_path / "quill", UPSTREAM)

    first, second = (backport("--cve", OTHER, "--write", body=f"Fixes {CVE}") for _ in range(2))

    assert json.loads(first.stdout)["file_actions"]
    assert f"WARNING (- quill): Check the fix: the fix names {CVE}, and not {OTHER}" in first.stderr
    assert json.loads(second.stdout)["status"] == "needs_human"


def test_the_fix_of_none_of_the_cves_is_refused(backport, tmp_path):
    make_package(tmp_path / "quill", UPSTREAM)
    result = json.loads(backport("--cve", OTHER, body="Fixes CVE-2026-9999").stdout)
    assert result["status"] == "needs_human" and "CVE-2026-9999" in result["summary"]
