import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.services.packaging import commits
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.remote import RemotePackaging
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.git import commit, serve_git
from tests.support.server import Reply

FILES = {"rpms/quill/quill.spec": "spec", "rpms/quill/tests/main.fmf": "plan", "metadata/quill.json": "{}"}


@pytest.fixture
def repo(tls_server, tmp_path):
    commit(tmp_path / "rpms", "Start", FILES | {"rpms/other/big": os.urandom(300_000)})
    serve_git(tls_server, r"/rpms\.git", tmp_path / "rpms")
    return tmp_path / "rpms"


@pytest.fixture
def packaging(tls_server, repo):
    return RemotePackaging(PackagingSettings(url=f"{tls_server.url}/rpms.git"))


def test_only_the_package_is_fetched_and_it_is_removed_on_exit(packaging, repo, tls_server, tmp_path):
    (repo / "rpms/quill/link.patch").symlink_to(tmp_path)
    head = commit(repo, "Add a link")
    sizes = []

    def measured(request):
        reply = tls_server.answer(request)
        sizes.append(len(reply.body))
        return reply

    tls_server.fail("upload-pack", *[measured] * 20)
    with packaging.checkout("quill") as checkout:
        names = sorted(path.name for path in checkout.directory.rglob("*"))
        assert (names, checkout.metadata, checkout.revision) == (
            ["main.fmf", "quill.spec", "tests"],
            b"{}",
            head,
        )
    assert not checkout.directory.parent.exists()
    assert 0 < sum(sizes) < 20_000
    assert not any(request.headers["Authorization"] for request in tls_server.requests)


def test_the_state_follows_the_package_and_its_metadata_alone(packaging, repo):
    states = [packaging.state("quill")]
    for path in ("rpms/other/spec", "rpms/quill/quill.spec", "metadata/quill.json"):
        commit(repo, "Change", {path: "changed"})
        states.append(packaging.state("quill"))
    assert states[0] == states[1]
    assert len(set(states)) == 3


def spec_of(packaging, state, package="quill"):
    with packaging.checkout(package, state) as checkout:
        return (checkout.directory / "quill.spec").read_text()


def test_a_state_is_fetched_once_however_many_open_it(packaging, repo, tls_server):
    state = packaging.state("quill")
    commit(repo, "Change", {"rpms/quill/quill.spec": "later"})
    tls_server.requests.clear()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(spec_of, [packaging] * 4, [state] * 4)) == {"spec"}
    assert len(tls_server.seen("info/refs")) == 1
    tls_server.requests.clear()
    assert (spec_of(packaging, state), tls_server.requests) == ("spec", [])


def test_another_process_gets_the_same_state_or_is_told(packaging, repo, tls_server):
    state = packaging.state("quill")
    other = RemotePackaging(PackagingSettings(url=f"{tls_server.url}/rpms.git"))
    commit(repo, "Change another package", {"rpms/other/spec": "later"})
    assert spec_of(other, state) == "spec"
    for change in ({"metadata/quill.json": "[]"}, dict.fromkeys(FILES)):
        commit(repo, "Change", change)
        other.state("quill")
        with pytest.raises(PackageChanged):
            spec_of(other, state)


def test_kept_files_are_bounded_by_size(repo, tls_server, monkeypatch):
    monkeypatch.setattr(commits, "_KEPT_BLOB_BYTES", 100_000)
    commit(repo, "Add a spec", {"rpms/other/quill.spec": "large"})
    packaging = RemotePackaging(PackagingSettings(url=f"{tls_server.url}/rpms.git"))
    state = packaging.state("other")
    tls_server.requests.clear()
    assert [spec_of(packaging, state, "other") for _ in range(2)] == ["large"] * 2
    assert len(tls_server.seen("info/refs")) == 2


def test_a_missing_package_goes_to_a_person(packaging):
    assert packaging.state("absent") is None
    with pytest.raises(Unsupported, match="no directory rpms/absent"), packaging.checkout("absent"):
        pass


@pytest.mark.parametrize(
    ("reply", "retryable"),
    [
        (Reply(503), True),
        (Reply(302, "", {"Location": "/moved.git/info/refs"}), False),
        (Reply(200, "<html>Sign in</html>", {"Content-Type": "text/html"}), False),
        (Reply(200, b"00", {"Content-Type": "application/x-git-upload-pack-advertisement"}), True),
    ],
)
def test_git_failures_are_classified(packaging, tls_server, reply, retryable):
    tls_server.fail("info/refs", reply)
    with pytest.raises(CollectionError) as caught:
        packaging.state("quill")
    assert (caught.value.retryable, len(tls_server.requests)) == (retryable, 1)


def download(server, destination, metadata, **settings):
    caches = {
        "lookaside_url": f"{server.url}/own",
        "distgit_lookasides": {"git.example.test": f"{server.url}/dist"},
    }
    lookasides = Lookasides("go1.25", json.dumps(metadata).encode(), PackagingSettings(**caches, **settings))
    return lookasides.download("go 1.tar.gz", "MD5", "abc", destination)


@pytest.mark.parametrize(
    "metadata",
    [
        {"fedora": {"git_url": "https://git.example.test/rpms/go.git"}},
        {"source": "https://git.example.test/rpms/go"},
    ],
)
def test_a_miss_in_our_cache_falls_back_to_the_dist_gits(server, tmp_path, metadata):
    server.route("GET", "/own/.*", Reply(403))
    server.route("GET", "/dist/go/go%201.tar.gz/md5/abc/go%201.tar.gz", Reply(200, b"archive"))
    assert "/dist/go/" in download(server, tmp_path / "file", metadata)
    assert (tmp_path / "file").read_bytes() == b"archive"


@pytest.mark.parametrize(
    ("reply", "message", "retryable"),
    [
        (Reply(404), "in neither", False),
        (Reply(503), "503", True),
        (Reply(200, bytes(2**20 + 1)), "1 MiB", False),
    ],
)
def test_an_archive_that_cannot_be_had(server, tmp_path, reply, message, retryable):
    server.route("GET", "/own/.*", reply)
    with pytest.raises(CollectionError, match=message) as caught:
        download(server, tmp_path / "file", {"modification_status": "independent"}, max_download_mib=1)
    assert (caught.value.retryable, len(server.requests)) == (retryable, 1)
