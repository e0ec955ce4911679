"""One pass over the packaging and the prepared source: where components are named, and what is not seen."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.base.http import MIB
from cve_agent.package.components.contents import Contents
from cve_agent.package.components.go_library import carrier_used_in
from cve_agent.package.components.names import Names
from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import Directory
from cve_agent.package.spec.plan import Unpack

MAX_BYTES = 512 * MIB
MAX_FILE_BYTES = 32 * MIB
_PACKED_NAME = re.compile(
    r"\.(tar(\.\w+)?|t[gbx]z2?|zip|crate|gem|[jwe]ar|whl|7z|rpm|deb|cpio|br|lzma|lz4?|syso|dll|exe|class)$"
)
# gzip, bzip2, xz, zstd, zip, 7z, ar, ELF and WebAssembly.
_PACKED_START = re.compile(
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04|7z\xbc\xaf|!<arch>\n|\x7fELF|\0asm"
)
_LONG_LINE = re.compile(rb"(?m)^.{1000}")
_UNPARSED_LOCK_FILES = ("yarn.lock", "pnpm-lock.yaml", "bun.lock", "Gopkg.lock", "glide.lock")


@dataclass
class Mentions:
    files: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    """Those that may hold or pull in a copy: minified scripts, and lock files of a kind that is not read."""
    importers: list[str] = field(default_factory=list)
    """The Go files that quote the whole name, as an import of it or of a package below it does."""
    carrier: str | None = None
    """Which Go file uses a part of the standard library that holds code of the module."""


@dataclass
class Search:
    mentions: dict[Names, Mentions]
    blind_spots: list[str] = field(default_factory=list)


def search(contents: Contents, wanted: Sequence[Names]) -> Search:
    found = Search({names: Mentions() for names in wanted}, list(_unknown_steps(contents)))
    budget = MAX_BYTES
    for path, data in _files(contents, found.blind_spots):
        if (budget := budget - len(data)) < 0:
            found.blind_spots.append("the source is larger than a search covers")
            break
        if (_PACKED_NAME.search(path) or _PACKED_START.match(data)) and contents.roles.of(path) == "source":
            found.blind_spots.append(f"{path} is packed or compiled, and %prep does not unpack it")
        lowered = data.lower()
        is_go = path.endswith(".go") and not path.endswith("_test.go")
        for names, mentions in found.mentions.items():
            module = names.go_module if is_go and not mentions.carrier else None
            if module and (carrier := carrier_used_in(data, module)):
                mentions.carrier = f"{path} uses {carrier}"
            if names.in_text(path) or names.in_data(lowered):
                mentions.files.append(path)
                if path.endswith(".go") and names.is_imported_in(lowered):
                    mentions.importers.append(path)
                if _is_generated(path, data) and contents.roles.of(path) == "source":
                    mentions.generated.append(path)
    return found


def _is_generated(path: str, data: bytes) -> bool:
    is_minified = path.endswith("js") and _LONG_LINE.search(data) is not None
    return is_minified or posixpath.basename(path) in _UNPARSED_LOCK_FILES


def _files(contents: Contents, blind_spots: list[str]) -> Iterator[tuple[str, bytes]]:
    source = contents.source
    # It may know the package's upstream by a name that the source never uses.
    yield source.checkout.metadata_path, source.checkout.metadata or b""
    for name in _packaging(source):
        try:
            # An archive is a blind spot by its name, so it need not be downloaded.
            yield name, b"" if _PACKED_NAME.search(name) else source.files.read(name)
        except Unsupported as error:
            blind_spots.append(str(error))
    if not source.paths():
        blind_spots.append("%prep leaves no source files")
    for path in source.paths():
        try:
            file = source.read(path, MAX_FILE_BYTES)
        except Unsupported as error:
            file = None
            if contents.roles.of(path) == "source":
                blind_spots.append(str(error))
        yield path, file.data if file else b""


def _packaging(source: PackageSource) -> list[str]:
    """The files beside the spec and in the lookaside, except the archives that %prep unpacks."""
    names = {each.file for build in source.spec.builds for each in (*build.sources, *build.patches)}
    names.update(source.files.pins)
    with os.scandir(source.checkout.directory) as entries:
        names.update(entry.name for entry in entries if entry.is_file(follow_symlinks=False))
    names -= {*source.archives, "sources"}
    return sorted(name for name in names if Path(name).suffix not in (".asc", ".sig"))


def _unknown_steps(contents: Contents) -> Iterator[str]:
    """An edit to a file is no blind spot, as the command is in the spec, which is searched too."""
    source = contents.source
    trees = [source.tree(index) for index in range(len(source.spec.builds))]
    yield from (tree.opaque for tree in trees if tree.opaque)
    for tree in trees:
        for path, node in [("", tree.root), *tree.root.walk()]:
            doubts = (
                [why for pattern, why in node.doubts if pattern == "*"] if isinstance(node, Directory) else []
            )
            if doubts and contents.role_in_build_directory(f"{path}/") == "source":
                yield from (f"{why} ({path or '.'}/)" for why in doubts)
    searched = {path for path, _ in trees[0].root.walk()} if trees[1:] else set()
    archives = {
        tuple(each.file for each in build.steps if isinstance(each, Unpack)) for build in source.spec.builds
    }
    if len(archives) > 1 or any(path not in searched for tree in trees[1:] for path, _ in tree.root.walk()):
        yield "%prep unpacks other files on other architectures"
