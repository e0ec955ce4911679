"""Archives, their checksums and their cache. Nothing that an archive says reaches the disk."""

import bz2
import gzip
import hashlib
import io
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile
from dataclasses import replace

import pytest
import zstandard

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.scratch import cache_dir
from cve_agent.package.source.package import PackageSource
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.packages import add_source, files_below, link, make_package, tarball, tree_of
from tests.support.server import Reply

FILES = {"a.c": b"caf\xe9\r\n", f"{'d' * 90}/{'ü' * 90}.c": b"long\n", "empty": b""}
ARCHIVE = "quill-1.0.tar.gz"
MIB = 1 << 20


def with_archive(directory, data):
    checkout = make_package(directory, {})
    (directory / "sources").unlink()
    add_source(directory, ARCHIVE, data)
    return checkout


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz", "zst", "zip", "gem"])
def test_every_format_gives_the_same_bytes(tmp_path, compression):
    assert tree_of(make_package(tmp_path, FILES, compression=compression)) == FILES


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_are_read_in_older_tar_formats(tmp_path, form):
    buffer, path = io.BytesIO(), f"{'d' * 90}/{'e' * 90}"
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        archive.addfile(tarfile.TarInfo(f"./quill-1.0/{path}"))

    assert tree_of(with_archive(tmp_path, buffer.getvalue())) == {path: b""}


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, zstandard.compress])
def test_a_parallel_compressors_streams_are_joined(tmp_path, compress):
    plain = tarball(FILES, compression="")

    assert tree_of(with_archive(tmp_path, compress(plain[:700]) + compress(plain[700:]))) == FILES


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz", "zst", "zip"])
def test_an_archive_that_is_cut_short_is_named(tmp_path, compression):
    data = tarball({"a": os.urandom(300_000), "b": os.urandom(300_000)}, compression=compression)

    with pytest.raises(CollectionError, match=f"{ARCHIVE} is (cut short|damaged)"):
        tree_of(with_archive(tmp_path, data[:-100_000]))


def test_an_error_page_is_no_archive(tmp_path):
    with pytest.raises(CollectionError, match="neither a tar nor a zip"):
        tree_of(with_archive(tmp_path, b"<html>Not found</html>"))


@pytest.mark.parametrize("compression", ["gz", "zip"])
def test_a_member_above_the_tree_is_refused(tmp_path, compression):
    with pytest.raises(CollectionError, match="outside its directory"):
        tree_of(make_package(tmp_path, {"../../evil": "x"}, compression=compression))


def test_links_never_reach_the_real_disk(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("private")
    links = {"absolute": link(str(secret)), "relative": link("../" * 20 + str(secret)), "loop": link("loop")}
    files = {"a": "x", "hard": link("quill-1.0/a", tarfile.LNKTYPE), **links}

    assert tree_of(make_package(tmp_path / "read", files)) == {"a": b"x", "hard": b"x"}
    with pytest.raises(Unsupported, match="leaves the build directory"):
        tree_of(make_package(tmp_path / "write", {"out": link(str(tmp_path)), "out/secret": "overwritten"}))
    with pytest.raises(CollectionError, match="a file that it does not hold"):
        tree_of(make_package(tmp_path / "hard", {"hard": link(str(secret), tarfile.LNKTYPE)}))
    assert secret.read_text() == "private"


def test_a_package_file_that_links_out_of_its_directory_is_not_read(tmp_path):
    checkout = make_package(tmp_path / "quill", FILES)
    (checkout.directory / ARCHIVE).rename(tmp_path / ARCHIVE)
    (checkout.directory / ARCHIVE).symlink_to(tmp_path / ARCHIVE)

    with pytest.raises(Unsupported, match="points out of the package directory"):
        tree_of(checkout)


@pytest.mark.parametrize(
    ("name", "algorithm", "form"),
    [
        ("sources", "sha512", "\ufeffSHA512 (%s) = %s\r\n\r\n"),
        ("sources", "md5", "%.0s%s  " + ARCHIVE + "\n"),
        ("quill.signatures.json", "sha256", '{"Signatures": {"%s": "%s"}}'),
    ],
)
def test_each_form_of_pin_is_checked(tmp_path, name, algorithm, form):
    checkout = make_package(tmp_path, FILES)
    (tmp_path / "sources").unlink()
    digest = hashlib.new(algorithm, (tmp_path / ARCHIVE).read_bytes()).hexdigest()
    (tmp_path / name).write_text(form % (ARCHIVE, digest.upper()))
    assert tree_of(checkout) == FILES

    (tmp_path / ARCHIVE).write_bytes(tarball({"a.c": "other"}))
    with pytest.raises(CollectionError, match=f"does not match its {algorithm.upper()} checksum"):
        tree_of(checkout)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("sources", "nonsense", "line 1 of `sources`"),
        ("sources", f"SHA512 ({ARCHIVE}) = abcd", "not a SHA512 digest"),
        ("quill.signatures.json", "[]", "is not of the form"),
    ],
)
def test_a_malformed_pin_is_named(tmp_path, name, text, cause):
    checkout = make_package(tmp_path, FILES)
    (tmp_path / name).write_text(text)

    with pytest.raises(Unsupported, match=cause):
        tree_of(checkout)


@pytest.fixture
def remote(tmp_path, tls_server, monkeypatch):
    """Makes a package whose archive only the lookaside has."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    settings = PackagingSettings(lookaside_url=tls_server.url)

    def make(name, files, served=None):
        checkout = make_package(tmp_path / name, files, name=name)
        archive = checkout.directory / f"{name}-1.0.tar.gz"
        reply = Reply(200, served or archive.read_bytes())
        tls_server.route("GET", f"/{name}/.*", lambda _: reply)
        archive.unlink()
        return replace(checkout, lookaside=Lookasides(name, None, settings))

    return make


def test_a_download_is_cached_and_a_damaged_entry_fetched_again(remote, tls_server):
    checkout = remote("quill", FILES)
    assert tree_of(checkout) == tree_of(checkout) == FILES and len(tls_server.seen()) == 1

    (entry,) = cache_dir("archives").iterdir()
    entry.write_bytes(b"rot")
    assert tree_of(checkout) == FILES and len(tls_server.seen()) == 2


def test_a_download_with_another_checksum_is_neither_used_nor_kept(remote):
    with pytest.raises(CollectionError, match="does not match its SHA512"):
        tree_of(remote("quill", FILES, served=tarball({"a.c": "evil"})))

    assert not list(cache_dir("archives").iterdir())


def test_the_cache_drops_the_least_recently_used(remote, tls_server):
    one, two, three = (remote(name, {"a": os.urandom(400_000)}) for name in ("one", "two", "three"))
    for checkout in (one, two, one, three, one, two):
        tree_of(checkout, source={"cache_mib": 1})
        for entry in cache_dir("archives").iterdir():  # File times are coarser than this loop.
            os.utime(entry, (0, entry.stat().st_mtime - 10))

    assert [len(tls_server.seen(f"/{name}/.*")) for name in ("one", "two", "three")] == [1, 2, 1]
    assert sum(entry.stat().st_size for entry in cache_dir("archives").iterdir()) <= MIB


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_unpacked_mib": 1}, "limit of 1 MiB"), ({"max_members": 2}, "more than 2")]
)
def test_limits_are_settings(tmp_path, limit, cause):
    with pytest.raises(CollectionError, match=cause):
        tree_of(make_package(tmp_path, FILES | {"big": bytes(2 * MIB)}), source=limit)


def zeros(compress):
    member = tarfile.TarInfo("quill-1.0/zeros")
    member.size = 4096 * MIB
    return compress(member.tobuf()) + compress(bytes(4 * MIB)) * 1024


def overlapping_zip():
    """Many entries that share one compressed body."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("quill-1.0/zeros", bytes(4 * MIB))
        archive.filelist *= 1024
    return buffer.getvalue()


def huge_header():
    member = tarfile.TarInfo("name")
    member.type, member.size = tarfile.GNUTYPE_LONGNAME, 16 * MIB
    return gzip.compress(member.tobuf() + bytes(17 * MIB))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize(
    ("bomb", "cause"),
    [
        (lambda: zeros(gzip.compress), "decompression bomb"),
        (lambda: zeros(bz2.compress), "decompression bomb"),
        (lambda: zeros(zstandard.compress), "decompression bomb"),
        (overlapping_zip, "decompression bomb"),
        (huge_header, "overlong member header"),
    ],
    ids=["gzip", "bzip2", "zstd", "zip", "header"],
)
def test_a_bomb_is_refused_within_a_gigabyte(tmp_path, bomb, cause):
    with_archive(tmp_path, bomb())
    (tmp_path / "fix.diff").write_text("--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-a\n+b\n")
    capped = (
        "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**30, 2**30)); from cli.main import main; main()"
    )
    arguments = ["backport", tmp_path, "--cve", "CVE-2026-1001", "--fix", tmp_path / "fix.diff"]

    done = subprocess.run([sys.executable, "-c", capped, *arguments], capture_output=True, text=True)

    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(not shutil.which("gem"), reason="RubyGems is not installed")
def test_a_gem_gives_what_rubygems_unpacks(tmp_path):
    files = {"lib/a.rb": "1\n", "./b.rb": "2\n", "hard.rb": link("lib/a.rb", tarfile.LNKTYPE)}
    checkout = make_package(tmp_path / "package", files, compression="gem")
    subprocess.run(["gem", "unpack", checkout.directory / "quill-1.0.gem"], cwd=tmp_path, check=True)

    assert tree_of(checkout) == files_below(tmp_path / "quill-1.0")


@pytest.mark.parametrize(
    ("prep", "path", "gemspec"),
    [("%setup", "a.c", "../quill-1.0.gemspec"), ("%setup -c", "quill-1.0/a.c", "quill-1.0.gemspec")],
)
def test_the_gemspec_that_rpm_writes_beside_a_gem_is_unknown(tmp_path, prep, path, gemspec):
    with PackageSource(make_package(tmp_path, FILES, compression="gem", prep=prep)) as source:
        assert (source.read(path).data, source.taint(path)) == (FILES["a.c"], None)
        assert "may change it" in source.taint(gemspec)


def test_tar_does_not_reach_the_files_of_a_gem(tmp_path):
    checkout = make_package(
        tmp_path, FILES, compression="gem", prep="%setup\nmkdir raw\ntar xf %{SOURCE0} -C raw"
    )

    with PackageSource(checkout) as source:
        assert source.paths() == sorted(FILES) and source.taint("raw/data.tar.gz")


def test_a_gem_without_its_inner_archive_is_named(tmp_path):
    checkout = make_package(tmp_path, FILES, compression="gem")
    (tmp_path / "sources").unlink()
    add_source(tmp_path, "quill-1.0.gem", tarball(FILES, compression=""))

    with pytest.raises(CollectionError, match=r"quill-1\.0\.gem is a gem without a data\.tar\.gz"):
        tree_of(checkout)


def test_a_zip_that_understates_its_members_is_refused_before_they_are_loaded(tmp_path):
    data = tarball({"a": ""}, compression="zip")
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    directory = data[start:end] * 50_000
    record = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(directory), start, 0)
    checkout = with_archive(tmp_path, data[:start] + directory + record)

    tracemalloc.start()
    try:
        with pytest.raises(CollectionError, match="more than 10000 members"):
            tree_of(checkout, source={"max_members": 10_000})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 8 * MIB
