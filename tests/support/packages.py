"""Small invented packages, and upstream fixes for them made by real git."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import os
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import zstandard

from cve_agent.package.patches.programs import gnu_patch
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.services.forges.fix import Fix
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.settings import Settings
from tests.support.git import commit, git

CVE = "CVE-2026-1001"
READER = """\
#include <string.h>
#include "quill.h"

static int read_header(struct quill *q, const char *data)
{
    q->version = data[0];
    q->flags = data[1];
    log_event(q, "header");
    return 0;
}

int read_name(struct quill *q, const char *data, size_t size)
{
    size_t length = data[2];
    read_header(q, data);
    log_event(q, "name");
    q->length = length;
    memcpy(q->name, data + 3, length);
    q->name[length] = 0;
    q->count += 1;
    log_event(q, "done");
    return 0;
}
"""
HEADER = """\
#define NAME_SIZE 32
struct quill {
    int version, flags, count;
    size_t length;
    char name[NAME_SIZE];
};
struct sheet {
    int limit;
};
void log_event(struct quill *q, const char *what);
"""
CHECK = "    if (length >= NAME_SIZE)\n        return -1;\n"
COPY = "    memcpy(q->name, data + 3, length);\n"
FIXED_READER = READER.replace(COPY, CHECK + COPY)
SOURCE = {"src/reader.c": READER, "src/quill.h": HEADER}
FIXED_SOURCE = SOURCE | {"src/reader.c": FIXED_READER}
MAKEFILE = {"Makefile.am": "bin_PROGRAMS = quill\nquill_SOURCES = src/reader.c\n"}
BUILT = SOURCE | MAKEFILE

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


def gem(files):
    description = (
        b"--- !ruby/object:Gem::Specification\nname: quill\nsummary: An invented gem\n"
        b"version: !ruby/object:Gem::Version\n  version: '1.0'\n"
    )
    parts = {"metadata.gz": _COMPRESSORS["gz"](description), "data.tar.gz": tarball(files, top="")}
    return tarball(parts, top="", compression="")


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
    top = f"{name}-{version}"
    archive = (
        f"{top}.{compression}" if compression in ("zip", "gem") else f"{top}.tar.{compression}".rstrip(".")
    )
    add_source(directory, archive, gem(files) if compression == "gem" else tarball(files, top, compression))
    tags = f"{preamble}\n" if preamble else ""
    for number, (filename, content) in enumerate((patches or {}).items(), 1):
        (directory / filename).write_bytes(as_bytes(content))
        tags += f"Patch{number}:         {filename}\n"
    spec = _SPEC.format(name=name, version=version, release=release, archive=archive, tags=tags, prep=prep)
    (directory / f"{name}.spec").write_text(spec)
    encoded = (json.dumps(metadata, indent=2) + "\n").encode()
    outside = {} if metadata is None else {f"metadata/{name}.json": encoded}
    return PackageCheckout(name=name, directory=directory, repo_path=f"rpms/{name}", outside=outside)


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


def outcome_of(checkout, *fixes, cves=(CVE,), ticket=None, title="", **settings):
    settings = Settings(**settings)
    with PackageSource(checkout, settings.build, settings.source) as source:
        return prepare(source, Request(cves, fixes, ticket, title, settings.backport.adapt))


def tree_of(checkout, **settings):
    """Each regular file of the prepared source, by its path from where %build starts."""
    settings = Settings(**settings)
    with PackageSource(checkout, settings.build, settings.source) as source:
        return {path: source.read(path).data for path in source.paths()}


def write_change(checkout, change):
    """Put a prepared change's patches and spec in the package directory, and return the patches."""
    files = {Path(action.file_path).name: action.data for action in change.file_actions}
    files.pop(f"{checkout.name}.json", None)
    for name, data in files.items():
        (checkout.directory / name).write_bytes(data)
    return {name: data for name, data in files.items() if name.endswith(".patch")}


def patched_by_hand(files, patches):
    """The files after GNU patch has applied the patches at zero fuzz, with no help from the product."""
    with tempfile.TemporaryDirectory() as folder:
        for path, content in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(as_bytes(content))
        for patch in patches:
            command = [gnu_patch(), "-p1", "--fuzz=0", "--force", "--no-backup-if-mismatch"]
            subprocess.run(command, cwd=folder, input=patch, check=True, capture_output=True)
        return files_below(Path(folder))


def files_below(folder):
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if not path.is_symlink() and ".git" not in path.parts
    }


def rpmbuild_tree(directory):
    """The build directory's files after `rpmbuild -bp`; None if that fails."""
    with tempfile.TemporaryDirectory() as top:
        macros = (f"_topdir {top}", f"_sourcedir {directory}", "_default_patch_fuzz 0")
        command = ["rpmbuild", "-bp", "--nodeps", *(f"--define={macro}" for macro in macros)]
        done = subprocess.run(
            [*command, *directory.glob("*.spec")], stdin=subprocess.DEVNULL, capture_output=True
        )
        # From 4.20 on, rpm builds in a directory of the package's own.
        build = next(Path(top, "BUILD").glob("*-build"), Path(top, "BUILD"))
        return None if done.returncode else files_below(build)


def link(target, kind=tarfile.SYMTYPE):
    member = tarfile.TarInfo()
    member.type, member.linkname = kind, target
    return member


def edited(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def with_reader(text):
    return SOURCE | {"src/reader.c": text}
