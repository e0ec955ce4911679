import json
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.feeds import osv_record
from tests.support.git import commit, every_file, git, said
from tests.support.packages import (
    CHECK,
    COPY,
    CVE,
    FIXED_READER,
    READER,
    edited,
    files_below,
    make_patch,
    rpmbuild_tree,
)
from tests.support.updates import OLD, Upgrade

PATH, NAME = "src/reader.c", "CVE-2026-1000.patch"
FIX = make_patch(OLD, {PATH: FIXED_READER})
COPIED = "    copy_name(q, data + 3, data[2]);\n"
REWRITTEN = edited(READER, COPY, COPIED).replace("length", "count")
needs_rpm = pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpmbuild is not installed")


def arguments(upgrade):
    return ["update", upgrade.directory, "--to", upgrade.version, "--archive", upgrade.archive]


@pytest.fixture
def upgrade(tmp_path):
    return Upgrade(tmp_path, {NAME: FIX}).release({PATH: FIXED_READER})


@pytest.fixture
def checkout(upgrade):
    """The package as a repository of its own."""
    upgrade.directory = shutil.move(upgrade.directory, upgrade.folder / "quill")
    commit(upgrade.directory, "Import", {".gitignore": "*.tar.gz\n"})
    return upgrade.directory


def test_nothing_is_written_without_a_flag(cli, upgrade):
    before = files_below(upgrade.directory)
    done = cli(*arguments(upgrade), "--cve", CVE)
    result = json.loads(done.stdout)
    assert (done.exit_code, result["status"], result["confidence"]) == (0, "needs_change", "medium")
    assert {"action": "delete", "file_path": f"rpms/quill/{NAME}"} in result["file_actions"]
    assert files_below(upgrade.directory) == before and f"{NAME} is dropped" in done.stderr


@needs_rpm
def test_a_written_update_can_be_built_and_is_not_made_twice(cli, upgrade):
    assert cli(*arguments(upgrade), "--write").exit_code == 0
    assert set(files_below(upgrade.directory)) == {
        "quill.spec",
        "sources",
        "quill-1.0.tar.gz",
        "quill-1.0.1.tar.gz",
    }
    assert rpmbuild_tree(upgrade.directory)[f"quill-1.0.1/{PATH}"].decode() == FIXED_READER
    again = cli(*arguments(upgrade), "--write")
    assert again.exit_code == 2 and "1.0.1 is not newer than the packaged 1.0.1" in again.stderr


def test_a_commit_holds_the_deletion_and_not_the_archive(cli, upgrade, checkout):
    done = cli(*arguments(upgrade), "--commit", "--profile", "fedora", "--cve", CVE)
    assert done.exit_code == 0, done.stderr
    assert said(checkout, "show", "--name-status", "--format=%s").split() == [
        *("Update", "to", "1.0.1", "D", NAME, "M", "quill.spec", "M", "sources")
    ]
    assert said(checkout, "status", "--porcelain") == "" and git(checkout, "fsck") == b""
    branch, tip = (said(checkout, "rev-parse", *flags, "HEAD") for flags in (["--abbrev-ref"], []))
    assert branch.endswith(f"quill-1_0_1-{CVE}")
    git(checkout, "switch", "-q", "main")
    assert cli(*arguments(upgrade), "--commit", "--profile", "fedora", "--cve", CVE).exit_code == 0
    assert said(checkout, "rev-parse", "HEAD") == tip and said(checkout, "status", "--porcelain") == ""


def test_an_uncommitted_edit_of_a_shared_file_is_not_swept_into_the_commit(cli, upgrade):
    root = upgrade.folder / "azure"
    upgrade.edit_spec("  quill-1.0.tar.gz", "  https://example.test/quill-%{version}.tar.gz")
    upgrade.directory = shutil.move(upgrade.directory, root / "SPECS/quill")
    entry = json.dumps({"other": {"name": "quill", "version": "1.0", "downloadUrl": ""}})
    commit(root, "Import", {"cgmanifest.json": entry, ".gitignore": "*.tar.gz\n"})
    (root / "cgmanifest.json").write_text(entry + "\n")
    before = every_file(root)

    refused = cli(*arguments(upgrade), "--commit", "--profile", "azure-linux")

    assert refused.exit_code == 2 and "cgmanifest.json" in refused.stderr and every_file(root) == before
    assert cli(*arguments(upgrade), "--write", "--profile", "azure-linux").exit_code == 0
    assert (root / "cgmanifest.json").read_text().endswith('quill-1.0.1.tar.gz"}}\n')


def test_another_file_of_the_new_name_stops_the_write(cli, upgrade):
    (upgrade.directory / upgrade.archive.name).write_bytes(b"cut short")
    before = files_below(upgrade.directory)
    done = cli(*arguments(upgrade), "--write")
    assert (
        done.exit_code == 2
        and "is not the new archive" in done.stderr
        and files_below(upgrade.directory) == before
    )


@pytest.mark.parametrize(
    ("name", "states"), [(f"{CVE}.patch", ["closed", "unknown"]), ("fix.patch", ["unknown"] * 2)]
)
def test_of_several_cves_a_fix_closes_the_one_that_it_names(cli, upgrade, name, states):
    (fix := upgrade.folder / name).write_bytes(FIX)
    done = cli(*arguments(upgrade), "--cve", CVE, "--cve", "CVE-2026-2002", "--fix", fix)
    assert [each["state"] for each in json.loads(done.stdout)["update"]["closes"]] == states


KILLED = """
import os, pathlib, sys, cli.main
left = int(sys.argv.pop(1))
def dying(real):
    def call(*arguments, **keywords):
        global left
        if "quill" in str(arguments[0].parent) and (left := left - 1) < 0:
            os._exit(9)
        return real(*arguments, **keywords)
    return call
pathlib.Path.replace, pathlib.Path.unlink = dying(pathlib.Path.replace), dying(pathlib.Path.unlink)
cli.main.main()
"""


@pytest.mark.parametrize("flag", ["--write", "--commit"])
@pytest.mark.parametrize("steps", range(4))
def test_a_kill_at_any_step_is_mended_by_the_next_run(cli, upgrade, checkout, flag, steps):
    words = [*map(str, arguments(upgrade)), flag, "--profile", "fedora"]
    assert (
        subprocess.run([sys.executable, "-c", KILLED, str(steps), *words], capture_output=True).returncode
        == 9
    )

    cli(*words)

    files = files_below(checkout)
    assert files.keys() - {upgrade.archive.name} == {
        ".gitignore",
        "quill.spec",
        "sources",
        "quill-1.0.tar.gz",
    }
    assert b"1.0.1" in files["sources"] and files["quill.spec"].count(b"Update to 1.0.1") == 1
    assert flag == "--write" or said(checkout, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("more", "code", "cause"),
    [
        (["--to", "0.9"], 2, "0.9 is not newer than the packaged 1.0"),
        (["--to", "1.0.2"], 0, "quill-1.0.2 does not exist"),
        (["--archive", "absent.tar.gz"], 2, "does not exist"),
        (["--drop", "other.patch"], 2, f"no patch 'other.patch'; it has {NAME}"),
        (["--drop", NAME, "--keep", NAME], 2, "both --drop and --keep"),
        (["--fix", "fix.patch"], 2, "name it with --cve"),
        (["--cve", "1001"], 2, "not a CVE id"),
    ],
)
def test_bad_input_names_the_cause_and_edits_nothing(cli, upgrade, more, code, cause):
    before = files_below(upgrade.directory)
    done = cli(*arguments(upgrade), "--write", *more)
    assert (done.exit_code, files_below(upgrade.directory)) == (code, before) and cause in done.stderr


@pytest.mark.parametrize(("fixed", "state"), [("1.0.1", "closed"), ("1.0.2", "open")])
def test_an_advisory_shows_whether_the_cve_is_closed(cli, upgrade, fixed, state):
    events = [{"introduced": "0"}, {"fixed": fixed}]
    affected = [
        {
            "package": {"name": "quill", "ecosystem": "PyPI"},
            "ranges": [{"type": "ECOSYSTEM", "events": events}],
        }
    ]
    (path := upgrade.folder / "osv.json").write_text(
        json.dumps(osv_record("Q-1", CVE) | {"affected": affected})
    )
    result = json.loads(
        cli(*arguments(upgrade), "--cve", CVE, "--advisories", path, "--to", " v1.0.1").stdout
    )
    assert result["update"]["closes"][0]["state"] == state and bool(result["file_actions"]) == (
        state == "closed"
    )


@needs_rpm
@pytest.mark.parametrize("prep", ["%autosetup -p1", "%autosetup -S git_am"])
def test_a_patch_that_does_not_fit_is_finished_by_hand(cli, tmp_path, prep):
    upgrade = Upgrade(tmp_path, {NAME: FIX}, prep=prep).release({PATH: REWRITTEN})
    first = cli(*arguments(upgrade), "--write", "--cve", CVE, "--hand-off", tmp_path / "work")
    assert json.loads(first.stdout)["status"] == "needs_human"
    tree = tmp_path / "work/CVE-2026-1000"
    (line,) = (each for each in (tree / "HAND-OFF.md").read_text().splitlines() if "--hand-back" in each)
    command = shlex.split(line)[1:]
    assert "still has src/reader.c.rej" in cli(*command).stderr
    (tree / f"{PATH}.rej").unlink()
    assert f"give --drop {NAME}" in cli(*command).stderr
    mended = edited(REWRITTEN, COPIED, CHECK.replace("length", "count") + COPIED)
    (tree / PATH).write_text(mended)
    assert "handed off for quill 1.0.1" in cli(*command, "--to", "1.0.2").stderr
    assert "not handed off by `backport`" in cli("backport", upgrade.directory, "--hand-back", tree).stderr

    done = cli(*command)

    assert done.exit_code == 0, done.stderr
    result = json.loads(done.stdout)
    assert "by hand" in result["update"]["patches"][0]["reason"] and result["cves"] == [CVE]
    assert rpmbuild_tree(upgrade.directory)[f"quill-1.0.1/{PATH}"].decode() == mended
    assert (upgrade.directory / NAME).read_bytes().startswith(FIX.partition(b"\n---\n")[0].rstrip())


def test_a_local_update_loads_nothing_for_tickets_or_downloads(upgrade):
    script = "import sys, cli.main; cli.main.main(standalone_mode=False); print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", script, *arguments(upgrade), "--cve", CVE], text=True
    )
    assert '"needs_change"' in output
    assert not {"packageurl", "prefect", "requests", "yaml", "cve_agent.base.http"} & set(output.split())
