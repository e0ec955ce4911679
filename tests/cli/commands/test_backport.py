import fcntl
import json
import os
import shutil
import subprocess
import sys

import pytest

from cve_agent.package.patches.programs import gnu_patch
from tests.support.forge import Forge
from tests.support.git import git
from tests.support.packages import (
    CVE,
    FIXED_READER,
    FIXED_SOURCE,
    HEADER,
    SOURCE,
    files_below,
    make_package,
    make_patch,
    tree_of,
)


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    path = tmp_path_factory.mktemp("fixes") / "fix.patch"
    path.write_bytes(make_patch(SOURCE, FIXED_SOURCE))
    return path


@pytest.fixture
def backport(cli, fix):
    return lambda directory, *options: cli("backport", directory, "--cve", CVE, "--fix", fix, *options)


def test_nothing_is_written_without_the_flag(backport, tmp_path):
    make_package(tmp_path, SOURCE)
    before = files_below(tmp_path)

    done = backport(tmp_path, "--summary", "Long names")

    result = json.loads(done.stdout)
    assert (done.exit_code, result["status"], result["package"]) == (0, "needs_change", "quill")
    assert result["file_actions"][0]["file_path"].endswith("-cve-2026-1001-long-names.patch")
    assert files_below(tmp_path) == before and "Prepared a backport" in done.stderr


@pytest.mark.parametrize(("profile", "release"), [("fedora", "%autorelease"), ("hummingbird", "1.1%{?dist}")])
def test_the_profile_decides_on_autorelease(backport, tmp_path, profile, release):
    make_package(tmp_path, SOURCE, release="%autorelease")
    result = json.loads(backport(tmp_path, "--profile", profile, "--write").stdout)
    assert f" {release}\n" in (tmp_path / "quill.spec").read_text()
    assert ("rpmautospec" in str(result["backport"]["caveats"])) == (profile == "hummingbird")


def test_writing_twice_adds_the_fix_once(backport, tmp_path):
    checkout = make_package(tmp_path / "rpms/quill", SOURCE)
    metadata = tmp_path / "metadata/quill.json"
    metadata.parent.mkdir()
    metadata.write_text('{"modification_status": "clean"}')

    assert backport(checkout.directory, "--write").exit_code == 0
    written = files_below(tmp_path)
    again = backport(checkout.directory, "--write")

    assert tree_of(checkout)["src/reader.c"] == FIXED_READER.encode()
    assert json.loads(metadata.read_text())["modification_status"] == "modified"
    assert json.loads(again.stdout)["status"] == "already_fixed" and files_below(tmp_path) == written


def test_two_runs_at_once_take_turns_and_both_fixes_land(fix, tmp_path):
    checkout = make_package(tmp_path / "quill", SOURCE)
    larger = {"src/quill.h": HEADER.replace("SIZE 32", "SIZE 64")}
    (tmp_path / "second.patch").write_bytes(make_patch(SOURCE, larger))
    command = [sys.executable, "-c", "from cli.main import main; main()", "backport", checkout.directory]
    lock = os.open(checkout.directory, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    runs = [
        subprocess.Popen([*command, "--cve", cve, "--fix", patch, "--write"], stderr=subprocess.PIPE)
        for cve, patch in ((CVE, fix), ("CVE-2026-1002", tmp_path / "second.patch"))
    ]
    first_lines = [run.stderr.readline() for run in runs]
    os.close(lock)

    assert all(b"wrote" in run.communicate()[1] and run.returncode == 0 for run in runs)
    assert all(b"waiting for another run" in line for line in first_lines)
    assert tree_of(checkout) == {path: text.encode() for path, text in (FIXED_SOURCE | larger).items()}
    assert "3.2%{?dist}" in (checkout.directory / "quill.spec").read_text()


def test_only_a_run_with_the_flag_tidies_up_after_a_killed_one(backport, tmp_path):
    make_package(tmp_path, SOURCE)
    journal = tmp_path / ".cve-agent-write.json"
    journal.touch()

    assert "has not ended" in backport(tmp_path).stderr and journal.exists()
    assert "undid an earlier --write" in backport(tmp_path, "--write").stderr and not journal.exists()


def test_a_declined_fix_exits_0_and_writes_nothing(backport, tmp_path):
    make_package(tmp_path, {"src/reader.c": "int unrelated;\n"})
    before = files_below(tmp_path)

    done = backport(tmp_path, "--write")

    result = json.loads(done.stdout)
    assert (done.exit_code, result["status"], result["file_actions"]) == (0, "needs_human", [])
    assert "the fix's only source change does not fit" in result["summary"]
    assert result["backport"]["head_start"] and files_below(tmp_path) == before


def test_a_checksum_mismatch_exits_1_and_writes_nothing(backport, tmp_path):
    make_package(tmp_path, SOURCE)
    (tmp_path / "quill-1.0.tar.gz").write_bytes(b"swapped")
    before = files_below(tmp_path)

    done = backport(tmp_path, "--write")

    assert done.exit_code == 1 and "does not match its SHA512 checksum" in done.stderr
    assert files_below(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cve", "2026-1"], "is not a CVE id"),
        (["--fix", "no-such.patch"], "no-such.patch cannot be read"),
        (["--fix", "http://localhost/acme/quill/commit/0123abc"], "not an allowed forge"),
    ],
)
def test_bad_usage_exits_2(backport, tmp_path, options, cause):
    make_package(tmp_path, SOURCE)

    done = backport(tmp_path, *options)

    assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr


def test_a_directory_without_a_spec_exits_2(backport, tmp_path):
    done = backport(tmp_path)

    assert done.exit_code == 2 and "holds no spec file" in done.stderr


def test_a_fix_is_fetched_from_a_forge(cli, tls_server, tmp_path):
    forge = Forge(tls_server, tmp_path / "upstream", kind="gitlab")
    forge.commit("Start", SOURCE)
    url = forge.commit("Check the length", FIXED_SOURCE)
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"forges": {"hosts": forge.hosts}}))
    make_package(tmp_path / "quill", SOURCE)

    done = cli("backport", tmp_path / "quill", "--cve", CVE.lower(), "--fix", url, "--config", config)

    assert f"Backport: {url}" in json.loads(done.stdout)["commit_message"]


@pytest.mark.parametrize("form", ["clone", "bare clone", "URL"])
def test_upstreams_history_supplies_a_prerequisite(cli, tls_server, tmp_path, form):
    older = SOURCE | {
        "src/reader.c": SOURCE["src/reader.c"].replace("data + 3, length", "data + 3, length & 63")
    }
    forge = Forge(tls_server, tmp_path / "upstream", kind="gitlab")
    for files in (older, SOURCE, FIXED_SOURCE):
        forge.commit("Work", files)
    (tmp_path / "fix.patch").write_bytes(git(tmp_path / "upstream", "format-patch", "-1", "--stdout"))
    git(tmp_path, "clone", "--bare", "upstream", "bare.git")
    (tmp_path / "config.yaml").write_text(json.dumps({"forges": {"hosts": forge.hosts}}))
    make_package(tmp_path / "quill", older)
    upstream = {"clone": tmp_path / "upstream", "bare clone": tmp_path / "bare.git", "URL": forge.url}[form]
    common = ("backport", tmp_path / "quill", "--cve", CVE, "--fix", tmp_path / "fix.patch")

    alone = cli(*common)
    done = cli(*common, "--upstream", upstream, "--config", tmp_path / "config.yaml")

    assert json.loads(alone.stdout)["status"] == "needs_human"
    assert len(json.loads(done.stdout)["backport"]["patches"]) == 2


@pytest.mark.parametrize(
    ("place", "cause"), [(".", "not a git repository"), ("http://forge.test/a/b", "https://")]
)
def test_an_upstream_that_cannot_be_read_is_bad_usage(backport, tmp_path, place, cause):
    make_package(tmp_path, SOURCE)

    done = backport(tmp_path, "--upstream", tmp_path if place == "." else place)

    assert done.exit_code == 2 and cause in done.stderr


def test_a_missing_patch_program_leaves_the_fix_to_a_person(backport, tmp_path, monkeypatch):
    make_package(tmp_path, SOURCE)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "patch is not installed" in json.loads(backport(tmp_path).stdout)["summary"]


def test_the_patch_program_sees_no_secret(backport, tmp_path, monkeypatch):
    make_package(tmp_path / "quill", SOURCE)
    spy = tmp_path / gnu_patch()
    spy.write_text(f'#!/bin/sh\nenv > {tmp_path}/seen\nexec {shutil.which(gnu_patch())} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JIRA_TOKEN", "invented-secret")

    assert json.loads(backport(tmp_path / "quill").stdout)["status"] == "needs_change"
    assert "invented-secret" not in (tmp_path / "seen").read_text()


def test_shell_and_lua_in_the_spec_never_run(backport, tmp_path):
    markers = tmp_path / "markers"
    markers.mkdir()
    code = f'%global a %(touch {markers}/shell)\n%global b %{{lua: io.open("{markers}/lua", "w")}}'
    prep = f"%autosetup -p1\ntouch {markers}/prep\necho $(touch {markers}/substitution)"
    checkout = make_package(tmp_path / "quill", SOURCE, preamble=code, prep=prep)

    done = backport(checkout.directory, "--write")

    assert json.loads(done.stdout)["status"] == "needs_change" and not list(markers.iterdir())
