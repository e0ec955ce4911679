import pytest

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.local_branch import LocalBranch
from cve_agent.services.packaging.remote import RemotePackaging
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.git import commit, git, serve_git
from tests.support.packages import SOURCE, make_package
from tests.support.server import Reply

NO_CACHES = {"lookaside_url": None, "distgit_lookasides": {}}


def local(root, branch=None):
    work_trees = LocalPackaging(root, PackagingSettings(path=str(root), branch=branch, **NO_CACHES))
    return LocalBranch(work_trees, branch) if branch else work_trees


def repository(top, repo_path, files=SOURCE):
    """The branch `old` has version 1.0, and the work tree 2.0. Both archives lie untracked."""
    make_package(top / repo_path, files)
    commit(top, "Import", {".gitignore": "*.tar.gz\n"})
    git(top, "branch", "old")
    make_package(top / repo_path, SOURCE, version="2.0")
    commit(top, "Update")


@pytest.mark.parametrize(
    ("top", "repo_path", "named"),
    [
        ("r", "rpms/quill", "r"),
        ("r", "SPECS-EXTENDED/quill", "r"),
        ("r", "SPECS/quill", "r/SPECS"),
        ("r", "quill", "r"),
        ("rawhide", "", "rawhide"),
        ("all/quill", "", "all"),
        ("all/rpms/quill", "", "all"),
    ],
)
def test_a_checkout_is_read_in_its_own_layout(tmp_path, top, repo_path, named):
    repository(tmp_path / top, repo_path)

    for branch, version in [(None, "2.0"), ("old", "1.0")]:
        packaging = local(tmp_path / named, branch)
        with (
            packaging.checkout("quill", packaging.state("quill")) as checkout,
            PackageSource(checkout) as source,
        ):
            assert (checkout.repo_path, source.nvr.version) == (repo_path, version)
            assert source.paths() == sorted(SOURCE)
        assert packaging.state("ink") is None
    assert local(tmp_path / named).root_of("quill") == tmp_path / top
    assert not git(tmp_path / top, "status", "--porcelain")


def test_a_branch_that_only_origin_has_is_read(tmp_path):
    repository(tmp_path / "origin", "")
    git(tmp_path, "clone", "-q", "origin", "clone")

    assert local(tmp_path / "clone", "old").state("quill") == local(tmp_path / "origin", "old").state("quill")


def test_a_packed_branch_is_followed_when_it_moves(tmp_path):
    repository(tmp_path, "")
    packaging, states = local(tmp_path, "old"), []

    for command in (["pack-refs", "--all"], ["branch", "-f", "old", "main"], ["pack-refs", "--all"]):
        git(tmp_path, *command)
        states.append(packaging.state("quill"))

    assert states[0] != states[1] == states[2] == local(tmp_path, "main").state("quill")


def test_another_branchs_archive_of_the_same_name_is_not_used(tmp_path):
    repository(tmp_path, "", {"ORIGIN": f"An archive that no cache holds: {tmp_path}"})
    (tmp_path / "quill-2.0.tar.gz").replace(tmp_path / "quill-1.0.tar.gz")

    with (
        local(tmp_path, "old").checkout("quill") as checkout,
        PackageSource(checkout) as source,
        pytest.raises(CollectionError, match="in neither"),
    ):
        source.paths()


def test_a_missing_branch_is_named(tmp_path):
    repository(tmp_path / "shared", "SPECS/quill")
    repository(tmp_path / "own", "")
    make_package(tmp_path / "plain", SOURCE)

    with pytest.raises(CollectionError, match="has no branch f40"):
        local(tmp_path / "shared", "f40").state("quill")
    with pytest.raises(CollectionError, match="not a git repository"):
        local(tmp_path / "plain", "f40").state("quill")
    with (
        pytest.raises(Unsupported, match="has no branch f40"),
        local(tmp_path / "own", "f40").checkout("quill"),
    ):
        pass


@pytest.mark.parametrize("repo_path", ["SPECS/quill", ""])
def test_a_remote_repository_in_another_layout(tmp_path, server, repo_path):
    repository(tmp_path, repo_path)
    serve_git(server, r"/quill\.git", tmp_path)
    packaging = RemotePackaging(PackagingSettings(url=f"{server.url}/quill.git", branch="old"))

    with packaging.checkout("quill") as checkout:
        assert (checkout.repo_path, checkout.metadata) == (repo_path, None)
        assert "1.0" in (checkout.directory / "quill.spec").read_text()
    assert packaging.state("ink") is None


def test_a_package_may_have_no_repository_of_its_own(server):
    server.route("GET", "/ink.git/.*", Reply(404))
    settings = PackagingSettings(url=f"{server.url}/ink.git")

    assert RemotePackaging(settings, is_one_package=True).state("ink") is None
    with pytest.raises(CollectionError, match="404"):
        RemotePackaging(settings).state("ink")
