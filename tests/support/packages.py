"""Small invented packages, and upstream fixes for them made by real git."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import tempfile
import zipfile
from pathlib import Path

import zstandard

from cve_agent.forges.fix import Fix
from cve_agent.packaging.checkout import PackageCheckout
from tests.support.git import commit, git

_COMPRESSORS = {
    "": bytes,
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstandard.compress,
}
_SPEC = """\
Name:           {name}
Version:        {version}
Release:        {release}
Summary:        An invented package
License:        MIT
URL:            https://github.com/example-org/{name}
Source0:        {archive}
{tags}
%description
An invented package.

%prep
{prep}

%build

%files

%changelog
"""


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tarball(files, top="quill-1.0", compression="gz"):
    """An archive of the files under `top`. A value may be a TarInfo, for links and other odd members."""
    buffer = io.BytesIO()
    named = {f"{top}/{path}" if top else path: content for path, content in files.items()}
    if compression == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in named.items():
                archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in named.items():
            if isinstance(content, tarfile.TarInfo):
                content.name = path
                archive.addfile(content)
            else:
                member = tarfile.TarInfo(path)
                member.size = len(as_bytes(content))
                archive.addfile(member, io.BytesIO(as_bytes(content)))
    return _COMPRESSORS[compression](buffer.getvalue())


def add_source(directory, filename, data):
    """Put an archive in the package directory and pin it."""
    (directory / filename).write_bytes(data)
    with (directory / "sources").open("a") as sources:
        sources.write(f"SHA512 ({filename}) = {hashlib.sha512(data).hexdigest()}\n")


def make_package(
    directory,
    files,
    *,
    name="quill",
    version="1.0",
    release="3%{?dist}",
    patches=None,
    prep="%autosetup -p1",
    preamble="",
    compression="gz",
    metadata=None,
):
    """Write a spec, its patches (numbered from 1), `sources` and the archive. `metadata` is a dict."""
    directory.mkdir(parents=True, exist_ok=True)
    archive = f"{name}-{version}." + ("zip" if compression == "zip" else f"tar.{compression}".rstrip("."))
    add_source(directory, archive, tarball(files, f"{name}-{version}", compression))
    tags = f"{preamble}\n" if preamble else ""
    for number, (filename, content) in enumerate((patches or {}).items(), 1):
        (directory / filename).write_bytes(as_bytes(content))
        tags += f"Patch{number}:         {filename}\n"
    spec = _SPEC.format(name=name, version=version, release=release, archive=archive, tags=tags, prep=prep)
    (directory / f"{name}.spec").write_text(spec)
    encoded = None if metadata is None else (json.dumps(metadata, indent=2) + "\n").encode()
    return PackageCheckout(name=name, directory=directory, repo_path=f"rpms/{name}", metadata=encoded)


def make_patch(before, after, subject="Fix overflow", body=""):
    """The commit that turns `before` into `after`. A file that `after` omits stays; None deletes it."""
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        commit(repo, "Start", before)
        commit(repo, f"{subject}\n\n{body}", after)
        return git(repo, "format-patch", "-1", "--stdout")


def make_fix(before, after, subject="Fix overflow", body="", origin=None):
    patch = make_patch(before, after, subject, body)
    sha = patch.split()[1].decode()
    upstream = {path: as_bytes(content) for path, content in (before | after).items()}
    origin = origin or f"https://github.com/example-org/quill/commit/{sha}"
    return Fix(patch=patch, origin=origin, commit=sha, read_file=upstream.get)
