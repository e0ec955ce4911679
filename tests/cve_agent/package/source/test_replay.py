"""%prep is replayed in memory, with rpmbuild as the oracle."""

import difflib
import gzip
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import File
from cve_agent.remedies.backport.outcome import Declined
from tests.support import mail
from tests.support.packages import (
    add_source,
    link,
    make_fix,
    make_package,
    make_patch,
    outcome_of,
    rpmbuild_tree,
    tarball,
    tree_of,
    write_change,
)

TEXT = "".join(f"line {number}\n" for number in range(40))
FILES = {
    "a.c": TEXT,
    "src/b.c": TEXT,
    "src/c.h": TEXT,
    "lib/z/z.c": TEXT,
    "lib/.keep": "",
    "doc/x.txt": "x\n",
}
SETUPS = [
    "%setup -q",
    "%setup -q -a 1",
    "%setup -q -b 1",
    "%setup -q -c\ncd quill-1.0",
    "%setup -q\n%setup -q -D -T -a 1",
    "%autosetup -N",
    "%autosetup -N -S git",
]
COMMANDS = [
    "rm -rf lib",
    "rm -f src/*.h doc/none",
    "rm -rf lib/*",
    "rm doc/x.txt",
    "find . -name '*.txt' -delete",
    "find lib -type f -name '*.c' -delete",
    "cp a.c src/copy.c",
    "cp -a src doc",
    "cp -r lib/. doc",
    "cp -p %{SOURCE2} src/",
    "cp a.c alias.c",
    "mv doc manual",
    "mv lib/z src/",
    "mkdir -p new/deep && cp src/*.c new/deep",
    "ln -s src code\ncp a.c code/linked.c",
    "tar -xf %{SOURCE1}",
    "tar -xf %{SOURCE1} -C src --strip-components=1",
    "pushd src\nrm -f c.h\npopd",
    "%if 0\nrm a.c\n%endif",
]


def diff(path, old, new):
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}")
    return "".join(lines)


def changing(path, number, text=TEXT):
    return diff(path, text, text.replace(f"line {number}\n", f"changed {number}\nand added\n"))


PATCHES = {
    "first.patch": changing("a.c", 5) + changing("src/b.c", 5),
    "shifted.patch": changing("a.c", 30),
    "create.patch": "--- /dev/null\n+++ b/src/made.c\n@@ -0,0 +1 @@\n+made\n",
    "delete.patch": "--- a/doc/x.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
    "rename.patch": "diff --git a/src/c.h b/src/d.h\nrename from src/c.h\nrename to src/d.h\n",
    "deep.patch": changing("top/src/b.c", 20),
    "packed.patch.gz": gzip.compress(changing("lib/z/z.c", 9).encode()),
}
APPLICATIONS = [
    "%patch -P 1 -p1",
    "%patch -P 2 -p1 -b .orig",
    "%patch -P3 -p1",
    "%patch -P 4 -p1",
    "%patch 5 -p1",
    "%patch -P 6 -p2",
    "%patch -P 7 -p1",
    "%autopatch -p1 -M 3",
    "patch -p1 < %{PATCH2}",
    "%patch -P 2 -p1\n%patch -P 2 -p1 -R",
]


def generated(directory, prep):
    preamble = "Source1: extra.tar.xz\nSource2: added.c"
    files = FILES | {"alias.c": link("src/b.c")}
    checkout = make_package(directory, files, patches=PATCHES, prep=prep, preamble=preamble)
    add_source(directory, "extra.tar.xz", tarball({"e.c": "extra\n", "sub/f.c": "f\n"}, "extra", "xz"))
    (directory / "added.c").write_text("added\n")
    return checkout


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpm is not installed")
def test_the_prepared_tree_equals_rpmbuilds():
    compared = []

    @settings(max_examples=80)
    @given(
        st.sampled_from(SETUPS), st.lists(st.sampled_from(COMMANDS + APPLICATIONS), max_size=5, unique=True)
    )
    def compare(setup, lines):
        with tempfile.TemporaryDirectory() as folder:
            checkout = generated(Path(folder), "\n".join([setup, *lines]))
            expected = rpmbuild_tree(checkout.directory)
            if expected is None:
                return
            with PackageSource(checkout) as source:
                nodes = dict(source.tree().root.walk())
                files = {path: node.read() for path, node in nodes.items() if isinstance(node, File)}
            # A bare `patch` keeps a backup when a hunk is offset, which is not replayed.
            if any(line.startswith("patch ") for line in lines):
                expected = {
                    path: data
                    for path, data in expected.items()
                    if path in files or not path.endswith(".orig")
                }
            assert files == expected
            compared.append(lines)

    compare()
    assert len(compared) >= 40


def test_a_patch_that_needs_fuzz_goes_to_the_real_program(tmp_path):
    patches = {"loose.patch": changing("a.c", 5, TEXT.replace("line 2\n", "other\n"))}

    with pytest.raises(Unsupported, match=r"loose\.patch does not apply to a\.c"):
        tree_of(make_package(tmp_path / "strict", FILES, patches=patches))
    lenient = make_package(tmp_path / "fuzz", FILES, patches=patches, prep="%setup\n%patch -P 1 -p1 -F 2")
    assert b"changed 5" in tree_of(lenient)["a.c"]


@pytest.mark.parametrize("path", ["../../escaped", ".git/config"])
def test_a_downstream_patch_cannot_leave_the_tree(tmp_path, path):
    patch = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"

    with pytest.raises(Unsupported, match="not below the directory"):
        tree_of(make_package(tmp_path, FILES, patches={"evil.patch": patch}))


def test_only_the_files_that_a_command_may_have_changed_are_tainted(tmp_path):
    checkout = make_package(tmp_path, FILES, prep="%setup\nsed -i s/a/b/ src/*.c\necho x > made.h")

    with PackageSource(checkout) as source:
        tainted = {path for path in ("a.c", "src/b.c", "src/c.h", "made.h", "none.h") if source.taint(path)}

    assert tainted == {"src/b.c", "made.h"}


def test_copies_that_double_the_tree_are_stopped(tmp_path):
    prep = "%setup\n" + "".join(f"cp -a src t\nmv t src/t{number}\n" for number in range(40))

    with pytest.raises(CollectionError, match="more than 1000 members"):
        tree_of(make_package(tmp_path, FILES, prep=prep), source={"max_members": 1000})


def test_a_scan_says_what_it_skipped_and_where_it_stopped(tmp_path):
    with PackageSource(make_package(tmp_path, FILES)) as source:
        small = source.scan(max_bytes=10_000, max_members=100, max_file_bytes=10)
        capped = source.scan(max_bytes=len(TEXT) + 10, max_members=100, max_file_bytes=10_000)

    assert small.skipped == ["a.c", "lib/z/z.c", "src/b.c", "src/c.h"] and not small.truncated
    assert [file.path for file in capped.files] == ["a.c", "doc/x.txt", "lib/.keep"] and capped.truncated


def test_a_search_for_a_word_applies_no_patch(tmp_path):
    misfit = changing("a.c", 5, TEXT.replace("line 4", "other"))
    with PackageSource(make_package(tmp_path, FILES, patches={"misfit.patch": misfit})) as source:
        file = source.tree().file("quill-1.0/a.c")

        assert [file.may_hold(word) for word in (b"line 39", b"and added", b"absent")] == [True, True, False]


@pytest.mark.parametrize("backend", ["patch", "git"])
@pytest.mark.parametrize(
    "patch",
    [
        changing("a.c", 5, TEXT.replace("line 4", "other")),
        diff("a.c", TEXT[: TEXT.index("line 9")], TEXT[: TEXT.index("line 9")] + "at the end\n"),
        diff("a.c", TEXT[TEXT.index("line 9") :], "at the start\n" + TEXT[TEXT.index("line 9") :]),
        "--- /dev/null\n+++ b/a.c\n@@ -0,0 +1 @@\n+made\n",
    ],
    ids=["context", "end", "start", "exists"],
)
def test_a_patch_that_would_fail_the_build_is_named_and_remembered(tmp_path, backend, patch):
    checkout = make_package(
        tmp_path, FILES, patches={"old.patch": patch}, prep=f"%autosetup -p1 -S {backend}"
    )

    with PackageSource(checkout) as source:
        assert not source.files.failed_patches
        source.scan(max_bytes=10_000, max_members=100, max_file_bytes=10_000)
        (failure,) = source.files.failed_patches

    assert "old.patch does not apply to a.c" in failure
    assert not shutil.which("rpmbuild") or rpmbuild_tree(tmp_path) is None


def test_a_patch_to_a_missing_file_is_named(tmp_path):
    with PackageSource(make_package(tmp_path, FILES, patches={"old.patch": changing("z.c", 5)})) as source:
        assert "old.patch does not apply to z.c: it is missing" in source.taint("z.c")


def test_git_am_decodes_a_downstream_patch(tmp_path):
    after = TEXT.replace("line 5\n", "a = b\n")
    patches = {"mail.patch": mail.encoded(make_patch({"a.c": TEXT}, {"a.c": after}))}
    checkout = make_package(tmp_path, FILES, patches=patches, prep="%autosetup -S git_am")

    assert tree_of(checkout)["a.c"].decode() == after


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpm is not installed")
@pytest.mark.parametrize("backend", ["git", "git_am"])
@pytest.mark.parametrize(
    ("place", "rule", "ending"),
    [
        ("", "* text=auto", "\n"),
        ("", "* text=auto", "\r\n"),
        ("", "*.c text eol=crlf", "\n"),
        ("src/", "*.c eol=crlf", "\r\n"),
        ("src/", "b.c ident", "\n"),
        ("", "*.c filter=other\n*.bat eol=crlf", "\n"),
    ],
)
def test_gitattributes_act_as_in_the_build(tmp_path, backend, place, rule, ending):
    old, new = {"src/b.c": TEXT + "$Id$\n"}, {"src/b.c": TEXT.replace("line 5\n", "five\n") + "$Id$\n"}
    files = {"src/b.c": old["src/b.c"].replace("\n", ending), f"{place}.gitattributes": f"{rule}\n"}
    prep = f"%autosetup -p1 -S {backend}"
    carrying = make_package(
        tmp_path / "carrying", files, patches={"p.patch": make_patch(old, new)}, prep=prep
    )
    lacking = make_package(tmp_path / "lacking", files, prep=prep)

    assert tree_of(carrying)["src/b.c"] == rpmbuild_tree(carrying.directory)["quill-1.0/src/b.c"]
    outcome = outcome_of(lacking, make_fix(old, new))
    if not isinstance(outcome, Declined):
        write_change(lacking, outcome)
        assert rpmbuild_tree(lacking.directory) == rpmbuild_tree(carrying.directory)


def test_a_specs_own_git_apply_under_converting_attributes_is_not_guessed(tmp_path):
    files, patches = FILES | {".gitattributes": "* eol=crlf\n"}, {"p.patch": changing("a.c", 5)}

    with pytest.raises(Unsupported, match=r"depends on \.gitattributes"):
        tree_of(make_package(tmp_path, files, patches=patches, prep="%setup\ngit apply %{PATCH1}"))
