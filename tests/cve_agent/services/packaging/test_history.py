import hashlib
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from cve_agent.services.packaging.history import RemoteHistory, WorkspaceHistory
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.git import commit, git, serve_git
from tests.support.server import Reply

SPEC = "rpms/quill/quill.spec"


def day(number):
    return datetime(2026, 3, number, 12, tzinfo=UTC)


def on(number, repo, files):
    return commit(repo, "Change", files, date=day(number).isoformat())


@pytest.fixture
def repo(tmp_path):
    on(2, tmp_path / "repo", {SPEC: "old", "metadata/quill.json": '{"version": "1"}'})
    return tmp_path / "repo"


@pytest.fixture(params=["remote", "workspace"])
def spec_on(request, repo, server):
    """The spec at noon on a day, or None where the history cannot tell."""
    serve_git(server, r"/rpms\.git", repo)
    settings = PackagingSettings(url=f"{server.url}/rpms.git")

    def read(number):
        with ExitStack() as resources:
            if request.param == "remote":
                past = RemoteHistory(settings).before(day(number), "quill")
            else:
                past = WorkspaceHistory(repo, settings).before(day(number), "quill", resources)
            checkout = past and resources.enter_context(past.checkout("quill"))
            return checkout and (checkout.directory / "quill.spec").read_text()

    return read


def test_the_last_commit_before_the_moment(repo, spec_on):
    on(10, repo, {SPEC: "fixed"})
    assert [spec_on(number) for number in (1, 3, 10, 11)] == [None, "old", "old", "fixed"]


def test_a_branch_counts_from_its_merge(repo, spec_on):
    git(repo, "switch", "-qc", "fix")
    on(4, repo, {SPEC: "fixed"})
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge", "fix", GIT_COMMITTER_DATE=day(10).isoformat())
    assert [spec_on(6), spec_on(11)] == ["old", "fixed"]


def test_an_old_commit_on_top_of_a_later_fix_does_not_bring_the_fix(repo, spec_on):
    on(20, repo, {"rpms/other/other.spec": "late, but beside the point"})
    on(3, repo, {SPEC: "rebuilt"})
    on(10, repo, {SPEC: "fixed"})
    on(4, repo, {"README": "fast-forwarded"})
    assert spec_on(6) == "rebuilt"


def test_the_remote_history_is_fetched_once_and_without_files(repo, server):
    on(3, repo, {"rpms/other/big": hashlib.shake_128().digest(300_000)})
    on(10, repo, {SPEC: "fixed"})
    serve_git(server, r"/rpms\.git", repo)
    sizes = []

    def measured(request):
        reply = server.answer(request)
        sizes.append(len(reply.body))
        return reply

    server.fail("upload-pack", *[measured] * 20)
    history = RemoteHistory(PackagingSettings(url=f"{server.url}/rpms.git"))
    first, requests = history.before(day(5), "quill"), len(server.requests)
    assert history.before(day(6), "quill").commit == first.commit
    assert len(server.requests) == requests and 0 < sum(sizes) < 20_000


def past_of(root, number, package="quill", **settings):
    return WorkspaceHistory(root, PackagingSettings(**settings)).before(day(number), package, ExitStack())


def test_a_workspace_without_usable_history(repo, tmp_path):
    (repo / "rpms/untracked").mkdir()
    on(10, repo, {SPEC: "fixed"})
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    git(tmp_path, "init", "-q", "empty")
    assert past_of(repo, 5, "untracked") is None
    assert [
        past_of(folder, 5) for folder in (tmp_path / "shallow", tmp_path / "empty", repo / "metadata")
    ] == [None] * 3


def test_a_package_that_is_its_own_repository(tmp_path):
    first = on(2, tmp_path / "rpms/quill", {"quill.spec": "old"})
    on(10, tmp_path / "rpms/quill", {"quill.spec": "fixed"})
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/quill.json").write_text("{}")
    with past_of(tmp_path, 5).checkout("quill") as checkout:
        spec = (checkout.directory / "quill.spec").read_text()
        assert (spec, checkout.revision, checkout.metadata) == ("old", first, b"{}")


def test_an_archive_at_hand_is_used_only_if_it_is_the_one_pinned_then(repo, server, tmp_path):
    server.route("GET", "/own/.*", Reply(200, b"the old archive"))
    (repo / "rpms/quill/quill.tar").write_bytes(b"at hand")
    with past_of(repo, 5, lookaside_url=f"{server.url}/own", distgit_lookasides={}).checkout("quill") as past:
        for wanted in (b"at hand", b"the old archive"):
            past.lookaside.download(
                "quill.tar", "sha512", hashlib.sha512(wanted).hexdigest(), tmp_path / "got"
            )
            assert (tmp_path / "got").read_bytes() == wanted
    assert len(server.requests) == 1


def test_a_single_file_of_the_past(repo):
    on(5, repo, {"sboms/a": "old"})
    on(10, repo, {"sboms/a": "new"})
    (repo / "sboms/untracked").write_text("new")
    history = WorkspaceHistory(repo, PackagingSettings())
    assert [history.file_before(day(number), "sboms/a") for number in (1, 3, 6)] == [None, b"", b"old"]
    assert history.file_before(day(6), "sboms/untracked") is None
