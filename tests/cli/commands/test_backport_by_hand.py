import codecs
import json
import os
import shlex
import shutil
import subprocess

import pytest

from tests.support.git import git
from tests.support.packages import (
    BUILT,
    CHECK,
    COPY,
    CVE,
    FIXED_READER,
    HEADER,
    READER,
    edited,
    files_below,
    link,
    make_package,
    make_patch,
    rpmbuild_tree,
    tree_of,
)

# The release copies with a loop, so upstream's check has no place. The header's change fits.
LOOP = "    for (size_t i = 0; i < length; i++)\n        q->name[i] = data[3 + i];\n"
OLD_READER = edited(READER, COPY, LOOP)
FINISHED = edited(OLD_READER, LOOP, CHECK + LOOP)
NEW_HEADER = edited(HEADER, "    int limit;\n", "    int limit;\n    int depth;\n")
RELEASE = BUILT | {"src/reader.c": OLD_READER}
UPSTREAM = {"src/reader.c": FIXED_READER, "src/quill.h": NEW_HEADER}


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    path = tmp_path_factory.mktemp("fixes") / "fix.patch"
    path.write_bytes(make_patch(BUILT, UPSTREAM, "Check the length", "A long name overran the buffer."))
    return path


@pytest.fixture
def package(tmp_path):
    return make_package(tmp_path / "quill", RELEASE)


@pytest.fixture
def hand_off(cli, fix, package, tmp_path):
    def run(*options, fixes=(fix,)):
        named = [word for each in fixes for word in ("--fix", each)]
        return cli(
            "backport", package.directory, "--cve", CVE, *named, "--hand-off", tmp_path / "work", *options
        )

    return run


@pytest.fixture
def work(hand_off, tmp_path):
    assert hand_off().exit_code == 0
    return tmp_path / "work"


@pytest.fixture
def hand_back(cli, package, tmp_path):
    return lambda *options: cli("backport", package.directory, "--hand-back", tmp_path / "work", *options)


def finish(work, text=FINISHED):
    (work / "src/reader.c").write_bytes(text if isinstance(text, bytes) else text.encode())
    (work / "src/reader.c.rej").unlink()


def patch_of(package):
    (patch,) = package.directory.glob("*.patch")
    return patch.read_text()


def test_the_work_tree_has_what_fits_and_says_what_does_not(work, package):
    note = (work / "HAND-OFF.md").read_text()

    assert (work / "src/quill.h").read_text() == NEW_HEADER
    assert (work / "src/reader.c").read_text() == OLD_READER
    assert "+    if (length >= NAME_SIZE)\n" in (work / "src/reader.c.rej").read_text()
    assert (work / "Makefile.am").stat().st_mtime == (work / "src/reader.c").stat().st_mtime
    assert git(work, "status", "--short") == b"?? src/reader.c.rej\n"
    assert git(work, "diff", "--name-only", "packaged") == b"src/quill.h\n"
    assert "    src/reader.c: " in note and "the most similar code is near src/reader.c:" in note
    assert "        if (length >= NAME_SIZE)\n            return -1;\n        memcpy(" in note
    assert not list(package.directory.glob("*.patch"))


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="needs rpm")
def test_the_notes_command_commits_the_finished_work(cli, hand_off, package, tmp_path, monkeypatch):
    monkeypatch.setenv("RPM_PACKAGER", "Packager <packager@example.test>")
    git(package.directory, "init", "-q", "-b", "main")
    git(package.directory, "add", "quill.spec", "sources")
    git(package.directory, "commit", "-qm", "Import")
    hand_off("--profile", "azure-linux")
    finish(work := tmp_path / "work")
    command = next(line for line in (work / "HAND-OFF.md").read_text().splitlines() if "--hand-back" in line)

    first, second = (json.loads(cli(*shlex.split(command)[1:]).stdout) for _ in range(2))

    patch = git(package.directory, "show", f"HEAD:{CVE}.patch").decode()
    assert "From: Upstream <upstream@example.test>\n" in patch and "A long name overran" in patch
    assert f"Upstream: commit {first['backport']['patches'][0]['commit']}\n" in patch
    assert "a person (Packager <packager@example.test>) adapted it by hand, in src/reader.c" in patch
    assert (first["confidence"], second["status"]) == ("medium", "already_fixed")
    assert git(package.directory, "rev-list", "--count", "main..HEAD") == b"1\n"
    built = rpmbuild_tree(package.directory)
    assert (built["quill-1.0/src/reader.c"].decode(), built["quill-1.0/src/quill.h"].decode()) == (
        FINISHED,
        NEW_HEADER,
    )


@pytest.mark.parametrize(
    "saved",
    [
        FINISHED.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + FINISHED.encode(),
        FINISHED.rstrip().encode(),
    ],
    ids=["crlf", "bom", "no final newline"],
)
def test_what_an_editor_does_to_the_whole_file_is_taken_back(work, hand_back, package, saved):
    finish(work, saved)
    (work / "src/reader.c~").write_text(OLD_READER)

    hand_back("--write")

    assert tree_of(package)["src/reader.c"] == FINISHED.encode()


def test_committed_work_and_an_added_file_come_back(work, hand_back, package):
    finish(work, edited(FINISHED, '#include "quill.h"\n', '#include "quill.h"\n#include "limits/name.h"\n'))
    (work / "src/limits").mkdir()
    (work / "src/limits/name.h").write_text("#define LONGEST 31\n")
    git(work, "add", "-A")
    git(work, "commit", "-qm", "Adapt")

    result = json.loads(hand_back("--write").stdout)

    assert result["backport"]["patches"][0]["adapted_by"]
    assert tree_of(package)["src/limits/name.h"] == b"#define LONGEST 31\n"


def unfinished(work):
    (work / "src/reader.c").write_text(FINISHED)


def ignored_reject(work):
    finish(work)
    (work / ".git/info/exclude").write_text("*.rej\nHAND-OFF.md\n")
    (work / "src/old.c.rej").write_text("@@\n")


def forgotten_file(work):
    finish(work)
    (work / "src/new.c").write_text("int x;\n")


def only_prose(work):
    finish(work, OLD_READER + "/* Not needed. */\n")
    (work / "NEWS").write_text("Fixed.\n")
    git(work, "add", "NEWS")


def a_link(work):
    finish(work)
    (work / "src/quill.h").unlink()
    (work / "src/quill.h").symlink_to("reader.c")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (unfinished, "still has src/reader.c.rej"),
        (ignored_reject, "still has src/old.c.rej"),
        (lambda work: finish(work, OLD_READER), "no code"),
        (only_prose, "no code"),
        (lambda work: finish(work, edited(FINISHED, CHECK, f"<<<<<<< ours\n{CHECK}")), "marker, at line 18"),
        (lambda work: finish(work, edited(FINISHED, CHECK, f"=======\n{CHECK}")), "conflict marker"),
        (lambda work: finish(work, FINISHED.encode("utf-16")), "UTF-16"),
        (forgotten_file, "git does not know src/new.c"),
        (a_link, "src/quill.h is a link"),
        (lambda work: shutil.rmtree(work / ".git"), "not the top of a work tree"),
        (lambda work: (work / ".git/cve-agent/hand-off.json").write_text("{}"), "is damaged"),
    ],
)
def test_unfinished_work_is_refused_with_the_cause(work, hand_back, package, edit, cause):
    before = files_below(package.directory)
    edit(work)

    done = hand_back("--write")

    assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr
    assert files_below(package.directory) == before


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"name": "inkwell"}, "for quill, and this package is inkwell"),
        ({"version": "1.1"}, "for quill 1.0, and the package is now at 1.1"),
        ({"prep": "%autosetup -p1\nrm -f NEWS"}, "another revision"),
        ({"patches": {"x.patch": make_patch(BUILT, {"NEWS": "New.\n"})}}, "another revision"),
    ],
)
def test_work_for_another_package_or_revision_is_refused(cli, work, tmp_path, other, cause):
    finish(work)
    checkout = make_package(tmp_path / "other", RELEASE, **other)
    before = files_below(checkout.directory)

    done = cli("backport", checkout.directory, "--hand-back", work, "--write")

    assert done.exit_code == 2 and cause in done.stderr and files_below(checkout.directory) == before


def test_a_mere_rebuild_is_the_same_revision(cli, work, tmp_path):
    finish(work)
    checkout = make_package(tmp_path / "rebuilt", RELEASE, release="9%{?dist}")
    assert json.loads(cli("backport", checkout.directory, "--hand-back", work).stdout)["file_actions"]


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (CHECK.replace("NAME_SIZE", "name_limit(q)"), "name_limit"),
        (CHECK.replace("NAME_SIZE", "q->room"), "room"),
    ],
)
def test_what_comes_back_is_checked_like_any_change(work, hand_back, package, check, reason):
    finish(work, edited(FINISHED, CHECK, check))

    result = json.loads(hand_back("--write").stdout)

    assert result["status"] == "needs_human" and reason in result["summary"]
    assert "hand it back again" in result["next_step"] and not list(package.directory.glob("*.patch"))


@pytest.mark.parametrize(
    ("reader", "header", "dropped"),
    [(FINISHED, HEADER, "src/quill.h"), (edited(OLD_READER, "+= 1", "+= 2"), NEW_HEADER, "src/reader.c:15")],
    ids=["what fitted", "what did not"],
)
def test_a_dropped_part_is_told_and_never_proves_a_clear(work, hand_back, package, reader, header, dropped):
    finish(work, reader)
    (work / "src/quill.h").write_text(header)

    first, second = (json.loads(hand_back("--write").stdout) for _ in range(2))

    assert f"nothing in it resembles upstream's change to {dropped}\n" in patch_of(package)
    assert (first["status"], second["status"], second["file_actions"]) == ("needs_change", "needs_human", [])


def test_several_commits_come_back_as_one_patch_that_credits_all(hand_off, hand_back, package, tmp_path):
    one, two = tmp_path / "1.patch", tmp_path / "2.patch"
    one.write_bytes(make_patch(BUILT, {"src/quill.h": NEW_HEADER}, "Add a depth"))
    second = make_patch(BUILT, {"src/reader.c": FIXED_READER}, "Check the length")
    two.write_bytes(second.replace(b"From: Upstream <upstream@", b"From: Second <second@"))
    hand_off(fixes=(one, two))
    finish(tmp_path / "work")

    hand_back("--write")

    patch = patch_of(package)
    assert (
        "Subject: [PATCH] Add a depth" in patch and "\nCo-authored-by: Second <second@example.test>" in patch
    )
    assert f"it also holds commit {second.split()[1].decode()}" in patch and "Check the length" in patch


def test_a_hunk_goes_in_whole_or_not_at_all(cli, tmp_path):
    fixed = edited(FIXED_READER, "    q->count += 1;\n", "    q->count += 2;\n")
    (tmp_path / "fix.patch").write_bytes(make_patch(BUILT, {"src/reader.c": fixed}))
    make_package(tmp_path / "quill", RELEASE)

    cli(
        "backport",
        tmp_path / "quill",
        "--cve",
        CVE,
        "--fix",
        tmp_path / "fix.patch",
        "--hand-off",
        tmp_path / "w",
    )

    assert (tmp_path / "w/src/reader.c").read_text() == OLD_READER
    assert "+    q->count += 2;" in (tmp_path / "w/src/reader.c.rej").read_text()


def test_the_source_cannot_steer_git_or_lead_out_of_the_tree(cli, fix, tmp_path):
    odd = {
        ".git/config": "[core]\n\tfsmonitor = false\n\tbare = true\n",
        ".gitattributes": "* text eol=crlf\n",
        ".gitignore": "*.c\n*.rej\n",
        "configure": "#!/bin/sh\n",
        "out": link("../../.."),
        "into-git": link(".git"),
        "src/alias.h": link("quill.h"),
    }
    checkout = make_package(tmp_path / "quill", RELEASE | odd)
    work = tmp_path / "work"
    work.mkdir()
    cli("backport", checkout.directory, "--cve", CVE, "--fix", fix, "--hand-off", work)
    finish(work)

    cli("backport", checkout.directory, "--hand-back", work, "--write")

    assert not os.path.lexists(work / "out") and not os.path.lexists(work / "into-git")
    assert str((work / "src/alias.h").readlink()) == "quill.h" and subprocess.call([work / "configure"]) == 0
    assert tree_of(checkout)["src/reader.c"] == FINISHED.encode()


def test_a_work_tree_is_never_overwritten(work, hand_off):
    finish(work)
    done = hand_off()
    assert done.exit_code == 2 and "is not empty" in done.stderr
    assert (work / "src/reader.c").read_text() == FINISHED


def test_source_that_is_not_known_exactly_is_not_handed_off(cli, fix, tmp_path):
    make_package(tmp_path / "quill", RELEASE, prep="%setup -q\nsed -i s/a/b/ src/reader.c\n%autopatch -p1")
    done = cli("backport", tmp_path / "quill", "--cve", CVE, "--fix", fix, "--hand-off", tmp_path / "work")
    assert "nothing was handed off" in done.stderr and [*tmp_path.iterdir()] == [tmp_path / "quill"]
