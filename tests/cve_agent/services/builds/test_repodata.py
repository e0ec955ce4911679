import gzip
import hashlib
import os
import shutil
import subprocess
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import zstandard
from pydantic import ValidationError

from cve_agent.base.errors import CollectionError, Outdated, Unsupported
from cve_agent.base.retry import RetrySettings
from cve_agent.services.builds import repodata
from cve_agent.services.builds.interface import latest
from cve_agent.services.builds.repodata import RepodataStore
from cve_agent.services.builds.settings import RepodataSettings
from tests.support.server import DROP, Reply
from tests.support.yum import createrepo, entry, primary, serve, write_repodata

BUILT = datetime(2026, 2, 2, 8, 5, tzinfo=UTC)
SPEC = """\
Name: quill++
Epoch: {epoch}
Version: {version}
Release: 1.fc43
Summary: {summary}
License: MIT
BuildArch: noarch
%description
%files
%package -n ink
Epoch: {ink_epoch}
Summary: A subpackage with an Epoch of its own
%description -n ink
%files -n ink
"""
PACKAGES = {
    "old": {"epoch": 0, "version": "9.0", "ink_epoch": 7, "summary": "Old"},
    "new": {"epoch": 1, "version": "1.9^2", "ink_epoch": 0, "summary": "New"},
    "rebuilt": {"epoch": 1, "version": "1.9^2", "ink_epoch": 0, "summary": "Rebuilt"},
}
OLD, NEW = "quill++-9.0-1.fc43", "quill++-1.9^2-1.fc43"


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    if not shutil.which("rpmbuild"):
        pytest.skip("rpmbuild is not installed")
    root = tmp_path_factory.mktemp("rpms")
    for name, values in PACKAGES.items():
        (root / name).mkdir()
        (spec := root / name / "quill++.spec").write_text(SPEC.format(**values))
        macros = [f"_topdir {root / name}", "use_source_date_epoch_as_buildtime 1", "__os_install_post %nil"]
        subprocess.run(
            ["rpmbuild", "-ba", *(f"--define={macro}" for macro in macros), spec],
            env=os.environ | {"SOURCE_DATE_EPOCH": str(int(BUILT.timestamp()))},
            capture_output=True,
            check=True,
        )
    return root


@pytest.fixture
def repository(rpms, tmp_path):
    def made(*names, kind="SRPMS", flags=(), folder="repo"):
        (packages := tmp_path / folder / "Packages").mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copytree(rpms / name / kind, packages, dirs_exist_ok=True)
        return createrepo(packages.parent, *flags)

    return made


@pytest.fixture(params=["folder", "https"])
def address(request):
    if request.param == "folder":
        return str
    server = request.getfixturevalue("tls_server")
    return lambda folder: serve(server, folder)


def store(*repositories, **settings):
    return RepodataStore(RepodataSettings(repositories=list(map(str, repositories)), **settings))


def newest(builds):
    return str(latest(builds.builds("quill++")).nvr)


def header(builds, package="quill++"):
    return builds.source_rpm(latest(builds.builds(package)))


def a_minute_passes(monkeypatch):
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 61)


def test_a_release_and_its_updates_are_one_stream(repository, address, rpms):
    release, updates = repository("old", folder="release"), repository("new", folder="updates")
    builds = store(address(release), address(updates), address(repository(folder="empty")))
    assert sorted(str(build.nvr) for build in builds.builds("quill++")) == [NEW, OLD]
    assert newest(builds) == NEW
    spec = (rpms / "new/quill++.spec").read_bytes()
    assert header(builds).digests == {"quill++.spec": hashlib.sha256(spec).hexdigest()}
    assert builds.builds("quill") == builds.sboms("quill++") == []


def test_binary_packages_name_their_source_build(repository, address):
    builds = store(address(repository("old", "new", kind="RPMS")))
    assert {str(build.nvr): build.epoch for build in builds.builds("quill++")} == {OLD: 0, NEW: 1}
    assert builds.builds("ink") == [] and header(builds) is None


def test_a_source_repository_gives_the_header_of_a_binary_one(repository):
    builds = store(repository("new", kind="RPMS", folder="binary"), repository("new"))
    assert len(builds.builds("quill++")) == 1 and header(builds)


def test_versions_are_in_rpm_order(tmp_path):
    write_repodata(tmp_path, primary(*(entry(version=each) for each in ("1.9", "1.10", "1.10~rc1"))))
    assert latest(store(tmp_path).builds("q")).nvr.version == "1.10"


@pytest.mark.parametrize(
    "flag",
    [
        *(f"--general-compress-type={kind}" for kind in ("gz", "xz", "bz2")),
        *("--checksum=sha512", "--simple-md-filenames", "--zck"),
    ],
)
def test_what_createrepo_can_write_is_read(repository, flag):
    assert newest(store(repository("new", flags=[flag]))) == NEW


@pytest.mark.parametrize("pack", [zstandard.compress, bytes, lambda xml: b"\xef\xbb\xbf" + xml])
def test_zstd_and_plain_lists_are_read(repository, pack):
    folder = repository("new")
    (packed,) = folder.glob("repodata/*primary.xml.gz")
    assert newest(store(write_repodata(folder, pack(gzip.decompress(packed.read_bytes()))))) == NEW


def test_a_copy_does_not_make_a_build_younger(repository):
    (build,) = store(repository("new")).builds("quill++")
    assert build.built == BUILT < build.uploaded


@pytest.mark.parametrize(
    ("times", "built"),
    [('file="500" build="1000"', 500), ('file="2000"', None), ('file="2000" build="soon"', None)],
)
def test_a_file_time_can_only_make_a_build_older(tmp_path, times, built):
    (build,) = store(write_repodata(tmp_path, primary(entry(time=times)))).builds("q")
    assert (build.built and build.built.timestamp()) == built
    assert bool(build.uploaded) == bool(built)


def test_a_rebuild_under_the_same_name_is_in_doubt(repository):
    first = repository("new")
    assert header(store(first, repository("new", folder="mirror")))
    with pytest.raises(Unsupported, match="different source RPMs"):
        header(store(first, repository("rebuilt", folder="other")))


def test_xml_base_is_followed_only_where_the_settings_allow(repository, tls_server):
    pool = serve(tls_server, repository("new", folder="pool"))
    listing = repository("new", flags=[f"--baseurl={pool}"])
    assert newest(store(listing)) == NEW
    with pytest.raises(Unsupported, match="package_locations"):
        header(store(listing))
    assert not tls_server.requests
    assert header(store(listing, package_locations=pool))
    assert all("Range" in request.headers for request in tls_server.requests)


@pytest.mark.parametrize(
    "location",
    [
        'href="../repo-2/q.src.rpm"',
        'href="Packages/../../repo-2/q.src.rpm"',
        'href="{url}-2/q.src.rpm"',
        'xml:base="{url}/%2e%2e/repo-2" href="q.src.rpm"',
        'xml:base="../repo-2" href="q.src.rpm"',
        'xml:base="file://{folder}" href="q.src.rpm"',
        'xml:base="https://[" href="q.src.rpm"',
    ],
)
def test_a_location_that_leaves_the_repository_is_not_read(tmp_path, tls_server, location):
    url = serve(tls_server, tmp_path / "repo")
    write_repodata(tmp_path / "repo", primary(entry(location=location.format(url=url, folder=tmp_path))))
    with pytest.raises(Unsupported, match="outside the repositories"):
        header(store(url, package_locations=str(tmp_path)), "q")
    assert tls_server.seen("/repo/repodata/") == tls_server.requests


def test_a_list_outside_the_repository_is_refused(tmp_path):
    write_repodata(tmp_path / "repo", primary(entry()), "../primary.xml")
    with pytest.raises(CollectionError, match="outside the repositories"):
        store(tmp_path / "repo").builds("q")


def test_a_list_with_another_checksum_is_never_used(tmp_path, address):
    write_repodata(tmp_path, primary(entry()))
    (tmp_path / "repodata/primary.xml").write_bytes(primary())
    with pytest.raises(CollectionError, match="checksum") as caught:
        store(address(tmp_path)).builds("q")
    assert caught.value.retryable


@pytest.mark.parametrize("flags", [[], ["--simple-md-filenames"]])
def test_a_repository_may_be_regenerated_while_it_is_read(repository, tls_server, flags):
    builds = store(serve(tls_server, repository("old", flags=flags)))
    tls_server.fail("primary", lambda request: repository("new", flags=flags) and tls_server.answer(request))
    assert newest(builds) == NEW


def test_a_build_that_was_replaced_starts_the_work_again(repository, address):
    folder = repository("old")
    builds = store(address(folder))
    (build,) = builds.builds("quill++")
    (folder / f"Packages/{OLD}.src.rpm").unlink()
    assert builds.source_rpm(build) is None
    repository("new")
    with pytest.raises(Outdated):
        builds.source_rpm(build)


def test_the_list_is_fetched_once_and_again_when_it_changes(repository, tls_server, monkeypatch):
    builds = store(serve(tls_server, repository("old")))
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: newest(builds), range(20))) == {OLD}
    assert len(tls_server.requests) == 2
    a_minute_passes(monkeypatch)
    assert newest(builds) == OLD and len(tls_server.seen("primary")) == 1
    repository("new")
    a_minute_passes(monkeypatch)
    assert newest(builds) == NEW


@pytest.mark.parametrize("file", ["repomd", "primary", "src.rpm"])
@pytest.mark.parametrize("reply", [Reply(503), DROP, Reply(200, "<", {"Content-Length": "99"})])
def test_an_outage_is_retried_and_is_never_an_answer(repository, server, file, reply):
    builds = store(repository("old", folder="release"), serve(server, repository("new")))
    server.fail(file, reply, reply)
    with pytest.raises(CollectionError):
        header(builds)
    assert RetrySettings(first_delay=0).call(lambda: header(builds)) and newest(builds) == NEW


def test_what_was_read_does_not_stand_in_during_an_outage(tmp_path):
    builds = store(write_repodata(tmp_path, primary(entry())))
    assert builds.builds("q")
    shutil.rmtree(tmp_path / "repodata")
    with pytest.raises(CollectionError) as caught:
        builds.builds("q")
    assert caught.value.retryable


def test_a_wrong_address_is_not_an_empty_repository(tmp_path, address):
    with pytest.raises(CollectionError, match="the folder that holds repodata/"):
        store(address(tmp_path)).builds("q")
    (tmp_path / "repodata").mkdir()
    (tmp_path / "repodata/repomd.xml").write_text("<html>Sign in</html>")
    with pytest.raises(CollectionError, match="not yum metadata"):
        store(address(tmp_path)).builds("q")


BAD_LISTS = {
    "DOCTYPE": lambda: b'<!DOCTYPE m [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>' + primary(entry("&b;")),
    "not well-formed": lambda: primary(entry())[:-5],
    "unknown encoding": lambda: b'<?xml version="1.0" encoding="runes"?>' + primary(),
    "cut short": lambda: gzip.compress(primary(entry()))[:-12],
    "not yum metadata": lambda: b"<metadata/>",
    "without a valid name": lambda: primary(entry(version="")),
    "nested": lambda: primary(entry(more="<a>" * 99)),
    "2048 characters": lambda: primary(entry("q" * 3000)),
    "16 MiB": lambda: zstandard.compress(primary(entry(more=" " * 2**25))),
}


@pytest.mark.parametrize("cause", BAD_LISTS)
def test_a_bad_list_is_refused(tmp_path, cause):
    with pytest.raises(CollectionError, match=cause) as caught:
        store(write_repodata(tmp_path, BAD_LISTS[cause]())).builds("q")
    assert not caught.value.retryable


@pytest.mark.parametrize("limit", ["MAX_REPOMD_BYTES", "MAX_PRIMARY_BYTES", "MAX_XML_BYTES", "MAX_BUILDS"])
def test_each_limit_holds(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(repodata, limit, 1)
    with pytest.raises(CollectionError, match="the limit of"):
        store(write_repodata(tmp_path, primary(entry(), entry("r")))).builds("q")


def test_the_list_is_never_whole_in_memory(tmp_path):
    text = f"<description>{'word ' * 8000}</description>"
    xml = primary(*(entry(f"q{number}", more=text) for number in range(500)))
    builds = store(write_repodata(tmp_path, gzip.compress(xml, 1)))
    tracemalloc.start()
    try:
        assert builds.builds("q499") and tracemalloc.get_traced_memory()[1] < len(xml) / 4
    finally:
        tracemalloc.stop()


def test_a_folder_may_be_relative_or_a_file_url(tmp_path):
    folder = write_repodata(tmp_path / "my repo", primary(entry()))
    for text in ("my repo/", folder.as_uri()):
        assert RepodataStore(RepodataSettings(repositories=text), tmp_path).builds("q")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("http://mirror.example/43", "https://"),
        ("https://me:secret@mirror.example/43", "credentials"),
        ("https://mirror.example/$releasever", "written out"),
        ("https://mirror.example/metalink?repo=43", "baseurl"),
        ([], "at least 1"),
    ],
)
def test_a_bad_setting_names_its_cause(text, cause):
    with pytest.raises(ValidationError, match=cause):
        RepodataSettings(repositories=text)
