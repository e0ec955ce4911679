import gzip
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.builds.as_of import StoreAsOf
from cve_agent.services.builds.pulp import PulpStore
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.packaging.history import RemoteHistory, WorkspaceHistory
from cve_agent.services.packaging.remote import RemotePackaging
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.built_workspace import LATER, NVR, Workspace, matched
from tests.support.git import commit, git
from tests.support.packages import add_source, tarball
from tests.support.server import Reply


@pytest.fixture
def ws(tmp_path):
    return Workspace(tmp_path)


def test_without_a_list_there_are_no_builds(ws):
    (ws.root / "builds.yaml").unlink()
    assert ws.match().state == "no_builds"


@pytest.mark.parametrize(
    ("release", "built", "state", "detail"),
    [
        ("3", NVR, "unverified", "source RPM cannot be read"),
        ("3", "quill-1.0-3", "unverified", "source RPM cannot be read"),
        ("3.1", "quill-1.0-3", "mismatch", "the spec describes quill-1.0-3.1.hum1"),
        ("3.1", NVR, "mismatch", f"the latest published build is {NVR}"),
        ("3", "other-1.0-3.hum1", "mismatch", "no published build of quill"),
        ("%(date)", NVR, "mismatch", "Release cannot be known"),
    ],
)
def test_the_nvr_must_be_equal(ws, release, built, state, detail):
    ws.package(release=release + "%{?dist}")
    ws.list_build(built)
    assert ws.match().state == state and detail in ws.match().detail


@pytest.mark.parametrize("listed", [NVR, "quill-1.0-3"])
def test_a_header_that_agrees_outweighs_every_date(ws, listed):
    ws.package("Date: Sun, 1 Mar 2026 00:00:00 +0000\n")
    ws.list_build(listed)
    ws.publish()
    commit(ws.root, "Import", date=LATER)
    assert ws.match("fix.patch").state == "verified"


def repin(ws):
    (ws.directory / "sources").unlink()
    add_source(ws.directory, "quill-1.0.tar.gz", tarball({"a.c": "int b;\n"}))


@pytest.mark.parametrize("algorithm", [8, 10])
@pytest.mark.parametrize(
    ("change", "detail"),
    [
        (lambda ws: ws.edit("fix.patch", "text", "more"), "holds another fix.patch"),
        (lambda ws: ws.edit("quill.conf", "yes", "no"), "holds another quill.conf"),
        (lambda ws: ws.edit("quill.spec", "%build", "rm a.c\n%build"), "holds another quill.spec"),
        (repin, "holds another quill-1.0.tar.gz"),
        (lambda ws: ws.package(patches={"fix.patch": "text", "new.patch": "text"}), "lacks new.patch"),
        (lambda ws: ws.package(patches={}), "also holds fix.patch"),
        (lambda ws: (ws.directory / "quill.conf").unlink(), "the spec needs quill.conf"),
    ],
)
def test_any_other_file_is_a_mismatch(ws, change, detail, algorithm):
    ws.publish(_source_filedigest_algorithm=algorithm)
    change(ws)
    assert ws.match().state == "mismatch" and detail in ws.match().detail


def test_the_same_spec_built_with_other_macros_is_a_mismatch(ws):
    ws.package(preamble="%if 0%{?hummingbird}\nPatch9: quill.conf\n%endif")
    ws.publish()
    assert "it lacks quill.conf" in ws.match().detail


@pytest.mark.parametrize(
    ("patch", "state"),
    [
        ("Date: Mon, 2 Feb 2026 08:04:59 +0000\n", "unverified"),
        ("Date: Mon, 2 Feb 2026 09:00:00 +0100\n", "unverified"),
        ("Date: Mon, 2 Feb 2026 08:05:30 +0000\n", "mismatch"),
        ("Date: Mon, 2 Feb 2026 04:00:00 -0500 (EST)\r\n", "mismatch"),
        ("Date: Wed, 4 Mar 2026 04:00:00 PST\n", "mismatch"),
        ("Date:   Sun Mar 1 10:00:00 2026 +0000\n", "mismatch"),
        ("AuthorDate: 2025-01-01 10:00:00 +0000\nCommitDate: 2026-03-01 10:00:00 +0000\n", "mismatch"),
        ("Date: 1 Jan 2025 00:00 +0000\n\nDate: 1 Mar 2026 00:00 +0000\n", "mismatch"),
        (gzip.compress(b"Date: Sun, 1 Mar 2026 00:00:00 +0000\n", mtime=0), "mismatch"),
        ("+Date: Sun, 1 Mar 2026 00:00:00 +0000\nDate: soon\n", "unverified"),
    ],
)
def test_a_carrying_patch_may_not_be_newer_than_the_build(ws, patch, state):
    ws.package(patch)
    match = ws.match("fix.patch")
    assert match.state == state and ("fix.patch is dated" in match.detail) == (state == "mismatch")


def test_a_build_with_no_upload_time_cannot_be_later_than_anything(ws):
    ws.package("Date: 1 Jan 2020 00:00 +0000\n")
    ws.list_build(uploaded=None)
    assert ws.match().state == "unverified"
    assert "no upload time" in ws.match("fix.patch").detail
    commit(ws.root, "Import")
    assert "no upload time" in ws.match().detail


@pytest.mark.parametrize("top", ["", "rpms", "rpms/quill"])
def test_a_later_commit_to_the_package_is_a_mismatch(ws, top):
    commit(ws.root / top, "Import")
    commit(ws.root / top, "Something else", date=LATER)
    assert ws.match().state == "unverified"
    ws.edit("fix.patch", "text", "more")
    commit(ws.root / top, "Mend the patch, with no new release", date=LATER)
    assert ws.match().state == "mismatch" and "later commit" in ws.match().detail


def test_other_packages_metadata_and_stray_files_do_not_count(ws):
    commit(ws.root, "Import", {".gitignore": "*.tar.gz"})
    commit(ws.root, "Others", {"rpms/other/other.spec": "", "metadata/quill.json": "{}"}, date=LATER)
    (ws.directory / "quill.spec~").write_text("backup")
    (ws.directory / "quill.spec").touch()
    assert ws.match().state == "unverified"


def test_a_merge_is_dated_by_when_it_landed(ws):
    commit(ws.root, "Import")
    git(ws.root, "checkout", "-qb", "topic")
    commit(ws.root, "Mend", {"rpms/quill/fix.patch": "more"})
    git(ws.root, "checkout", "-q", "main")
    git(ws.root, "merge", "--no-ff", "--no-commit", "topic")
    commit(ws.root, "Merge", date=LATER)
    assert "later commit" in ws.match().detail


def test_an_old_commit_on_top_of_a_later_one_is_later(ws):
    commit(ws.root, "Import")
    commit(ws.root, "Another package", {"rpms/other/other.spec": ""}, date=LATER)
    commit(ws.root, "Mend, fast-forwarded", {"rpms/quill/fix.patch": "more"})
    assert "later commit" in ws.match().detail


@pytest.mark.parametrize("kind", ["sparse", "worktree"])
def test_other_kinds_of_checkout_have_their_history_too(ws, tmp_path_factory, kind):
    commit(ws.root, "Import")
    git(ws.root, "config", "uploadpack.allowFilter", "true")
    commit(ws.root, "Mend", {"rpms/quill/fix.patch": "more"}, date=LATER)
    copy = tmp_path_factory.mktemp("copy")
    if kind == "sparse":
        git(copy, "clone", "--filter=blob:none", "--sparse", ws.root.as_uri(), ".")
        git(copy, "sparse-checkout", "add", "rpms/quill")
    else:
        git(ws.root, "worktree", "add", copy)
    shutil.rmtree(ws.directory)
    ws.directory.symlink_to(copy / "rpms/quill")
    assert "later commit" in ws.match().detail
    ws.list_build(uploaded="2026-04-01")
    assert ws.match().state == "unverified"


@pytest.mark.parametrize("content", [None, b"damaged", b""])
@pytest.mark.parametrize("name", ["HEAD", "HEAD^{tree}", "HEAD:rpms", "HEAD:rpms/quill"])
def test_a_damaged_history_is_not_taken_for_none(ws, name, content):
    commit(ws.root, "Import")
    found = git(ws.root, "rev-parse", name).decode().strip()
    path = ws.root / ".git/objects" / found[:2] / found[2:]
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(CollectionError, match="git history"):
        ws.match()


def test_a_history_that_starts_after_the_build_proves_nothing(ws):
    commit(ws.root, "Import", date=LATER)
    assert "history starts later" in ws.match().detail


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda ws: ws.edit("fix.patch", "text", "more"), "fix.patch"),
        (lambda ws: (ws.directory / "README").unlink(), "README"),
        (lambda ws: git(ws.root, "rm", "--cached", "rpms/quill/quill.conf"), "quill.conf"),
        (repin, "sources"),
    ],
)
def test_an_uncommitted_edit_is_dated_by_its_file(ws, change, name):
    commit(ws.root, "Import", {".gitignore": "*.tar.gz", "rpms/quill/README": "text"})
    change(ws)
    git(ws.root, "commit", "--allow-empty", "-m", "What is staged", GIT_COMMITTER_DATE="2020-01-01T00:00Z")
    ws.list_build(uploaded="2026-01-02")
    assert f"{name} has a later edit" in ws.match().detail
    ws.list_build(uploaded="2999-01-01")
    assert ws.match().state == "unverified"


def test_a_replayed_workspace_is_judged_as_it_was(ws):
    commit(ws.root, "Import")
    commit(ws.root, "Mend", {"rpms/quill/fix.patch": "more"}, date=LATER)
    ws.edit("quill.conf", "yes", "no")
    for month, state in ((2, "unverified"), (3, "mismatch")):
        moment = datetime(2026, month, 20, tzinfo=UTC)
        with ExitStack() as resources:
            past = WorkspaceHistory(ws.root, PackagingSettings()).before(moment, "quill", resources)
            assert matched(past, StoreAsOf(ws.builds, moment, "quill")).state == state


@pytest.fixture
def remote(distro):
    distro.package("quill", patches={"fix.patch": "text"})
    packaging = RemotePackaging(PackagingSettings(**distro.config["packaging"]))
    return packaging, PulpStore(PulpSettings(**distro.config["pulp"]))


def commit_lists(distro):
    return sum(b"filter tree:0" in request.body for request in distro.server.requests)


def test_with_a_header_the_server_is_not_asked_for_its_history(distro, remote):
    distro.publish_srpm("quill")
    assert matched(*remote).state == "verified"
    commit(distro.rpms, "Backdated", {"rpms/quill/fix.patch": "more"})
    assert "another fix.patch" in matched(*remote).detail
    assert commit_lists(distro) == 0


def test_with_no_header_the_history_is_fetched_once_for_each_head(distro, remote):
    distro.package("other")
    commit(distro.rpms, "Change", {"rpms/other/README": "text"}, date=LATER)
    states = [matched(*remote, package=name).state for name in ("quill", "other", "quill")]
    assert (states, commit_lists(distro)) == (["unverified", "mismatch", "unverified"], 1)
    commit(distro.rpms, "Mend", {"rpms/quill/fix.patch": "more"}, date=LATER)
    assert (matched(*remote).state, commit_lists(distro)) == ("mismatch", 2)


def test_a_replayed_server_is_judged_as_it_was(distro, remote):
    commit(distro.rpms, "Mend", {"rpms/quill/fix.patch": "more"}, date=LATER)
    history = RemoteHistory(PackagingSettings(**distro.config["packaging"]))
    moments = [datetime(2026, month, 20, tzinfo=UTC) for month in (1, 2, 3)]
    states = [matched(history.before(at, "quill"), StoreAsOf(remote[1], at, "quill")).state for at in moments]
    assert (states, commit_lists(distro)) == (["mismatch", "unverified", "mismatch"], 1)


def test_an_archive_that_cannot_be_had_is_never_taken_to_agree(distro, remote):
    distro.publish_srpm("quill")
    distro.server.fail("/lookaside/", Reply(503), Reply(404))
    with pytest.raises(CollectionError) as caught:
        matched(*remote)
    assert caught.value.retryable
    assert "cannot be compared" in matched(*remote).detail
