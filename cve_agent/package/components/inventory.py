"""The components of a package, with versions and directories: from manifests, the spec and the SBOM."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.http import MIB
from cve_agent.package.components import manifests
from cve_agent.package.components.building import Building
from cve_agent.package.components.downstream import Downstream
from cve_agent.package.components.manifests import OWN_MANIFESTS, Declared
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.sbom.spdx import Entry
from cve_agent.package.shipping.files import ancestors
from cve_agent.package.source.package import PackageSource, source_root
from cve_agent.package.source.tree import Directory
from cve_agent.services.feeds.dependencies import osv_version

# Lock files inside vendored code pin nothing, and neither do those of tests.
_LOCK_FILE = re.compile(
    r"(?!(?:.*/)?(?:vendor|node_modules|tests?|testdata|examples?)/)"
    r"(?:.*/)?(?:go\.mod|Cargo\.lock|package-lock\.json|npm-shrinkwrap\.json)"
    r"|(?:.*/)?(?:vendor/modules\.txt|(?:_?vendor(?:ed)?|extern)/vendor(?:ed)?\.txt)"
)
_FIXTURE = re.compile(r"(^|/)(tests?|testdata|fixtures|__fixtures__|examples?)/")
_PACKAGE_FOLDER = re.compile(r"(?<![^/])(node_modules(/@[^/]+)?|vendor)/[^/]+")
_UNREAD_LOCK_FILE = re.compile(
    r"(?!(.*/)?(vendor|node_modules)/)(.*/)?(yarn\.lock|pnpm-lock\.yaml|bun\.lock)"
)
_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|t[gbx]z2?|zip|crate|whl)$")
_PYTHON_METADATA = re.compile(r"\.(dist|egg)-info$")
_VENDORED = re.compile(r"(^|/)(vendor|node_modules)/")
_MAX_LOCK_FILES = 200
_MAX_MANIFEST_BYTES = 16 * MIB


@dataclass
class Manifests:
    entries: list[Declared] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """Why each of these files is left out."""


class Inventory:
    """Each property may raise Unsupported if %prep cannot be followed, and CollectionError."""

    def __init__(self, source: PackageSource, sbom: SbomIndex | None = None) -> None:
        self.source = source
        self.sbom = sbom
        self.downstream = Downstream(source)
        self.building = Building(source)

    @cached_property
    def copies(self) -> list[Declared]:
        """Each copy once, by what tells most about it: its code, the SBOM, the spec, or a lock file."""
        entries = (*self.declared, *self._packed.entries)
        found = [
            each
            for each in entries
            if each.kind != "locked" and not (each.packages is None and _is_fixture(each.file))
        ]
        seen = {(each.component.key, version) for each in found for version in each.versions}
        # What is vendored, or is found in the built program, is what was built, whatever go.mod asks for.
        overruled = {(posixpath.dirname(posixpath.dirname(each.file)), each.component) for each in found}
        has_toolchain = any(each.component == GO_STANDARD_LIBRARY for each in self._shipped)
        locked = [
            each
            for each in entries
            if each.kind == "locked"
            and not (has_toolchain and each.component == GO_STANDARD_LIBRARY)
            and not (
                each.file.endswith("go.mod") and (posixpath.dirname(each.file), each.component) in overruled
            )
        ]
        for each in (*self._shipped, *manifests.checked_against(entries, self.bundled), *locked):
            if (each.component.key, each.version) not in seen:
                seen.add((each.component.key, each.version))
                found.append(each)
        return found

    @cached_property
    def gaps(self) -> list[str]:
        """Why the package may hold components that `copies` lacks."""
        paths = self.source.paths()
        modules = {each.directory for each in self.declared if each.packages is not None}
        folders = {posixpath.dirname(path): found.end() for path in paths if (found := _go_vendor(path))}
        strays = {
            folder[:end]: folder
            for folder, end in folders.items()
            if modules.isdisjoint(ancestors(f"{folder}/x"))
        }
        return [
            *filter(None, [self.source.tree().opaque]),
            *(why for each in (self.locked, self._own, self._packed) for why in each.unread.values()),
            *(
                f"{vendor} holds Go code that no modules.txt lists, as in {each}"
                for vendor, each in strays.items()
            ),
            *(f"{path} is not read" for path in paths if _UNREAD_LOCK_FILE.fullmatch(path)),
        ]

    @cached_property
    def listed(self) -> list[tuple[Component, Entry]]:
        entries = self.sbom.entries() if self.sbom else ()
        return [(Component.parse(entry.purl or entry.name), entry) for entry in entries]

    @cached_property
    def bundled(self) -> list[Declared]:
        return manifests.bundled(self.source)

    @cached_property
    def locked(self) -> Manifests:
        paths = list(filter(_LOCK_FILE.fullmatch, self._paths))
        found = _read(paths[:_MAX_LOCK_FILES], self._as_unpacked(manifests.lock_file))
        found.unread |= {
            path: f"{path} is past {_MAX_LOCK_FILES} lock files" for path in paths[_MAX_LOCK_FILES:]
        }
        return found

    def other_lock_file_with(self, *words: str) -> str | None:
        """One that gives no copies, such as an example's, and that has all the words in any spelling."""
        wanted = list(map(_folded, words))
        texts = self._other_lock_files.items()
        return next((path for path, text in texts if all(word in text for word in wanted)), None)

    @cached_property
    def _other_lock_files(self) -> dict[str, str]:
        """Vendored code's own pin nothing."""
        own = (path for path in self._paths if manifests.is_lock_file(path) and not _VENDORED.search(path))
        # Scanners add go.sum to an old go.mod, so it counts as that file does.
        left = (path for path in own if not _LOCK_FILE.fullmatch(path.replace("go.sum", "go.mod")))
        files = ((path, self.source.read(path, _MAX_MANIFEST_BYTES)) for path in left)
        return {path: _folded(file.data.decode(errors="replace")) for path, file in files if file}

    @cached_property
    def declared(self) -> list[Declared]:
        """Every entry of every manifest in the prepared source."""
        # A manifest from git or a folder keeps the number of the release before it.
        locks = {(each.component.key, each.version) for each in self.locked.entries}
        unreleased = {key for key, version in locks if version is None}
        own = [
            replace(each, version=None)
            if each.component.key in unreleased and (each.component.key, each.version) not in locks
            else each
            for each in self._own.entries
        ]
        entries = list(dict.fromkeys(map(self._placed, (*self.locked.entries, *own))))
        edited = {file for file in {each.file for each in entries} if self.source.taint(file)}
        return [
            replace(each, version=None, last_known=each.version) if each.file in edited else each
            for each in entries
        ]

    def files_of(self, copy: Declared) -> list[str]:
        """Its own files in the prepared source, without those of the components inside its directory."""
        if not copy.directory:
            return []
        inner = tuple(f"{each}/" for each in _below(self._directories, copy.directory))
        found = [path for path in _below(self._paths, copy.directory) if not path.startswith(inner)]
        return found or [copy.directory] * self._exists(copy.directory)

    def patched_in(self, copy: Declared) -> dict[str, list[str]]:
        """Those of its files that downstream patches change, each with its patches."""
        patched = self.downstream.patched
        is_near = copy.directory and any(path.startswith(copy.directory) for path in patched)
        return {path: patched[path] for path in self.files_of(copy) if path in patched} if is_near else {}

    def has_go_package(self, directory: str) -> bool:
        """Whichever module it belongs to, and through any link."""
        tree = self.source.tree()
        node = tree.get(posixpath.join(source_root(tree, self.source.spec.builds[0]), directory))
        return isinstance(node, Directory) and any(name.endswith(".go") for name in node.entries)

    @cached_property
    def _paths(self) -> list[str]:
        return self.source.paths()

    @cached_property
    def _directories(self) -> list[str]:
        apart = (each for each in self.declared if each.packages is not None or "node_modules/" in each.file)
        return sorted({each.directory for each in apart if each.directory})

    def _exists(self, path: str) -> bool:
        index = bisect_left(self._paths, path)
        return self._paths[index : index + 1] == [path]

    @cached_property
    def _own(self) -> Manifests:
        found = _read(filter(_is_own_manifest, self._paths), self._as_unpacked(manifests.own_manifest))
        found.unread = {path: why for path, why in found.unread.items() if not _is_fixture(path)}
        # `go mod vendor` copies every file of a package's folder, so also another tool's manifest.
        modules = {each.directory for each in self.locked.entries if each.packages is not None}
        found.entries = [
            each
            for each in found.entries
            if modules.isdisjoint(ancestors(each.file))
            or manifests.has_code(each, _below(self._paths, f"{each.directory}"))
        ]
        return found

    @cached_property
    def _shipped(self) -> list[Declared]:
        return [
            Declared(component, osv_version(entry.version, component.ecosystem), listed_in(entry), "sbom")
            for component, entry in self.listed
            if entry.binary_rpm and not entry.is_rpm
        ]

    @cached_property
    def _packed(self) -> Manifests:
        """From the Source archives that %prep leaves for %build to unpack."""
        found, unpacked = Manifests(), set(self.source.archives)
        names = dict.fromkeys(each.file for build in self.source.spec.builds for each in build.sources)
        for name in (name for name in names if _ARCHIVE.search(name) and name not in unpacked):
            try:
                inside = self._archived(name)
            except Unsupported as error:
                inside = Manifests(unread={name: str(error)})
            found.entries += inside.entries
            found.unread |= inside.unread or ({} if inside.entries else {name: f"%prep leaves {name} packed"})
        return found

    def _archived(self, name: str) -> Manifests:
        files = (each for each in self.source.files.members(name) if each.kind == "file")
        members = {f"{name}/{posixpath.normpath(each.path)}": each for each in files}

        def read(path: str) -> list[Declared]:
            if members[path].size > _MAX_MANIFEST_BYTES:
                raise Unsupported(f"{path} is larger than {_MAX_MANIFEST_BYTES} bytes")
            reader = manifests.own_manifest if _is_own_manifest(path) else manifests.lock_file
            entries = reader(path, members[path].read())
            return [
                replace(each, kind="packed", directory=None) if each.directory else each for each in entries
            ]

        return _read((path for path in members if _LOCK_FILE.fullmatch(path) or _is_own_manifest(path)), read)

    def _as_unpacked(self, reader: Callable[[str, bytes], list[Declared]]) -> Callable[[str], list[Declared]]:
        """A patch can write any version into a manifest, so code keeps the one that it was unpacked with."""

        def read(path: str) -> list[Declared]:
            file = self.source.read(path, _MAX_MANIFEST_BYTES)
            entries = reader(path, file.data) if file else []
            original = self.source.unpatched(path) if _describes_code(path) else None
            before = (
                {(each.component, each.directory): each for each in reader(path, original)}
                if original
                else {}
            )
            kept = [
                replace(each, version=old.version, raised_to=each.version)
                if (old := before.pop((each.component, each.directory), None)) and old.version != each.version
                else each
                for each in entries
            ]
            # Nor does the code go with its entry.
            return kept + [
                old for old in before.values() if old.directory and _below(self._paths, old.directory)
            ]

        return read

    def _placed(self, entry: Declared) -> Declared:
        """A Python distribution's code lies beside the file that lists it, under its import name."""
        folder = posixpath.dirname(entry.file)
        is_metadata = bool(_PYTHON_METADATA.search(folder))
        if entry.component.ecosystem != "PyPI" or not (is_metadata or entry.kind == "locked"):
            return entry
        name = entry.component.name.lower()
        names = [re.sub("[-.]", "_", name), re.sub("[-_.]", "/", name), re.sub("^py(thon)?-?", "", name)]
        with suppress(Unsupported):
            if is_metadata and (tops := self.source.read(f"{folder}/top_level.txt")):
                names += tops.data.decode(errors="replace").split()
        parent = posixpath.dirname(folder) if is_metadata else folder
        for place in (posixpath.join(parent, each) for each in names if each):
            if _below(self._paths, place) or self._exists(place := f"{place}.py"):
                return replace(entry, kind="vendored", directory=place)
        return replace(entry, kind="locked", directory=None)


def _read(paths: Iterator[str] | Sequence[str], reader: Callable[[str], list[Declared]]) -> Manifests:
    found = Manifests()
    for path in paths:
        try:
            found.entries += reader(path)
        except Unsupported as error:
            found.unread[path] = str(error)
    return found


def _folded(text: str) -> str:
    return text.lower().replace("_", "-").replace(".", "-")


def _is_fixture(path: str) -> bool:
    """A package may itself be called `test`."""
    return _FIXTURE.search(_PACKAGE_FOLDER.sub("_", path)) is not None


def _is_own_manifest(path: str) -> bool:
    directory, _, name = path.rpartition("/")
    return bool(directory) and name in OWN_MANIFESTS


def _describes_code(path: str) -> bool:
    """Unlike go.mod or a lock file, which only ask for it."""
    return _is_own_manifest(path) or path.endswith(".txt")


def _go_vendor(path: str) -> re.Match[str] | None:
    is_code = path.endswith(".go") and "/testdata/" not in path
    return re.search(r"(^|/)vendor/(?=[^/]+\.[^/]+/)", path) if is_code else None


def _below(paths: list[str], directory: str) -> list[str]:
    """`paths` are sorted, and `0` follows `/`."""
    return paths[bisect_left(paths, f"{directory}/") : bisect_left(paths, f"{directory}0")]


def listed_in(entry: Entry) -> str:
    return f"the SBOM, in {entry.binary_rpm}" if entry.binary_rpm else "the SBOM"
