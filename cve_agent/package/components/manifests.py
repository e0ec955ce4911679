"""The components that a package declares: in lock files, vendored manifests and `bundled()` provides."""

import json
import logging
import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.parser import HeaderParser

from cve_agent.base.component import Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.http import MIB
from cve_agent.package.source.package import PackageSource, SourceFile
from cve_agent.services.feeds.dependencies import Dependency, parse_dependencies

# Lock files inside vendored code pin nothing, and neither do those of tests.
_LOCK_FILE = re.compile(
    r"(?!(?:.*/)?(?:vendor|node_modules|tests?|testdata|examples?)/)"
    r"(?:.*/)?(?:go\.mod|Cargo\.lock|package-lock\.json|npm-shrinkwrap\.json)"
    r"|(?:.*/)?vendor/modules\.txt"
)
_OWN_MANIFESTS = {"package.json": "npm", "Cargo.toml": "crates.io", "PKG-INFO": "PyPI", "METADATA": "PyPI"}
_VENDORED_MODULE = re.compile(r"(?m)^# (\S+)(?: v(\S+))?(?: => (\S+)(?: v(\S+))?)?\r?$")
# A packager who does not know a bundled project's version may give the package's.
_PACKAGE_VERSION = re.compile(r"%\{?version\b")
_SEMANTIC = ("Go", "crates.io", "npm")
_GO_VENDOR_TOOLS = "go-vendor-tools.toml"
_MAX_LOCK_FILES = 200
_MAX_LOCK_BYTES = 16 * MIB
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Declared:
    component: Component
    version: str | None
    """None for a fork, a folder or a commit."""
    file: str
    directory: str | None = None
    """Where its code lies, if the manifest says."""


@dataclass
class Manifests:
    entries: list[Declared] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Lock files that are damaged, too large or too many."""


@dataclass(frozen=True)
class Pin:
    dependency: Dependency
    file: str


def vendored_pins(source: PackageSource) -> list[Pin]:
    """The Go, Rust and npm releases that the package vendors, each with a file that an update must change.

    A source that cannot be prepared leaves only the spec's `bundled()` lines. Raises CollectionError.
    """
    declared: list[Declared] = []
    with suppress(Unsupported):
        declared += bundled(source)
        declared[:0] = locked(source).entries
    pins = [
        Pin(Dependency(ecosystem=ecosystem, name=each.component.name, version=each.version), each.file)
        for each in declared
        if each.version and (ecosystem := each.component.ecosystem) in _SEMANTIC
    ]
    if (source.checkout.directory / _GO_VENDOR_TOOLS).is_file():
        # The vendor archive is generated, so an override there is what makes an update last.
        modules = dict.fromkeys(pin.dependency for pin in pins if pin.dependency.ecosystem == "Go")
        pins += [Pin(module, _GO_VENDOR_TOOLS) for module in modules]
    return list(dict.fromkeys(pins))


def bundled(source: PackageSource) -> list[Declared]:
    found = []
    for provided in (each for build in source.spec.builds for each in build.provides):
        if provided.name.startswith("bundled("):
            component = Component.parse(provided.name)
            version = provided.constraint.lstrip("= v") if provided.constraint.startswith("=") else ""
            if _PACKAGE_VERSION.search(provided.text):
                version = ""
            version = version.replace("~", "-") if component.ecosystem in _SEMANTIC else version
            found.append(Declared(component, version or None, source.spec_name))
    return list(dict.fromkeys(found))


def locked(source: PackageSource) -> Manifests:
    paths = list(filter(_LOCK_FILE.fullmatch, source.paths()))
    manifests = Manifests(unread=paths[_MAX_LOCK_FILES:])
    for path in paths[:_MAX_LOCK_FILES]:
        try:
            if file := source.read(path, _MAX_LOCK_BYTES):
                manifests.entries += _vendored_modules(file) if path.endswith(".txt") else _lock_file(file)
        except Unsupported as error:
            log.warning("a lock file is left out: %s", error)
            manifests.unread.append(path)
    return manifests


def vendored(source: PackageSource) -> Iterator[Declared]:
    """The npm packages, crates and Python distributions below the top that carry their own manifest."""
    for path in source.paths():
        directory, name = posixpath.split(path)
        if directory and name in _OWN_MANIFESTS:
            # The code beside a damaged manifest still counts, as a copy of no known version.
            with suppress(Unsupported, ValueError, KeyError, TypeError, RecursionError):
                if file := source.read(path, MIB):
                    yield _own_manifest(file, _OWN_MANIFESTS[name])


def _lock_file(file: SourceFile) -> list[Declared]:
    manifest = parse_dependencies(file.path, file.data)
    released = [Declared(each.component, each.version, file.path) for each in manifest.dependencies]
    return released + [Declared(each, None, file.path) for each in manifest.unreleased]


def _vendored_modules(file: SourceFile) -> Iterator[Declared]:
    for name, version, target, new_version in _VENDORED_MODULE.findall(file.data.decode(errors="replace")):
        entry = Declared(Component(name, "Go"), None, file.path, f"{posixpath.dirname(file.path)}/{name}")
        if target in ("", name):
            yield replace(entry, version=new_version or version or None)
            continue
        yield entry
        if new_version:
            yield replace(entry, component=Component(target, "Go"), version=new_version)


def _own_manifest(file: SourceFile, ecosystem: str) -> Declared:
    text, directory = file.data.decode("utf-8-sig"), posixpath.dirname(file.path)
    if ecosystem == "PyPI":
        fields = {key.lower(): value for key, value in HeaderParser().parsestr(text).items()}
    else:
        fields = json.loads(text) if ecosystem == "npm" else tomllib.loads(text)["package"]
    name, version = str(fields["name"]), fields.get("version")
    return Declared(
        Component(name, ecosystem), version if isinstance(version, str) else None, file.path, directory
    )
