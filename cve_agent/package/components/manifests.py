"""What one lock file, vendored manifest or spec declares."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from email.parser import HeaderParser
from typing import Literal

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import numbers
from cve_agent.package.source.package import PackageSource
from cve_agent.services.feeds.advisory import Malformed
from cve_agent.services.feeds.dependencies import is_dependency_file, parse_dependencies
from cve_agent.services.feeds.go_modules import read_modules_txt

Kind = Literal["vendored", "packed", "locked", "provides", "sbom"]
"""Its code is in the prepared source, or in an archive that %prep leaves packed; or it is only named."""
SEMANTIC = ("Go", "crates.io", "npm")
OWN_MANIFESTS = {"package.json": "npm", "Cargo.toml": "crates.io", "PKG-INFO": "PyPI", "METADATA": "PyPI"}
# A packager who does not know a bundled project's version may give the package's.
_PACKAGE_VERSION = re.compile(r"%\{?version\b")
_SOURCE_LABEL = re.compile(r"(?i)(source( code)?|repository|code|github|homepage), *")
_NPM_SHORTHAND = re.compile(r"(?:(github|gitlab):)?([\w.-]+/[\w.-]+)")
# These name every module or crate that a build can use.
_WHOLE_LISTS = ("modules.txt", "Cargo.lock")
_CODE = {
    "npm": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".css", ".wasm", ".node"),
    "crates.io": (".rs",),
}
_OTHER_LOCK_FILE = re.compile(r".+\.(mod|lock|lockfile)|go\.(sum|work)|pnpm-lock\.yaml|vendor(ed)?\.txt")


@dataclass(frozen=True)
class Declared:
    component: Component
    version: str | None
    """None for a fork, a folder or a commit, and where %prep edits the manifest in an unknown way."""
    file: str
    kind: Kind
    directory: str | None = None
    """Where its code lies, from where %build starts. For a Python module of one file, that file."""
    packages: tuple[str, ...] | None = None
    """The Go packages that are vendored, by their folders in the module. Its top is ""."""
    language: str | None = None
    """The version of Go whose features its code may use."""
    addresses: tuple[str, ...] = ()
    """What its own manifest gives as its repository."""
    subdirectory: str | None = None
    """Where it lies in that repository, if the manifest says."""
    raised_to: str | None = None
    """The version that a downstream patch writes into the manifest. The code need not have followed."""
    last_known: str | None = None
    """The version that the manifest gave before %prep may have edited it. It can only show a flaw."""

    @property
    def versions(self) -> tuple[str | None, ...]:
        """Each that its code may be of."""
        return (self.version, *filter(None, (self.last_known, self.raised_to)))

    @property
    def major(self) -> int:
        return next(iter(numbers(self.version or "")), 0)

    @property
    def purl(self) -> str:
        return self.component.purl(self.version)


def bundled(source: PackageSource) -> list[Declared]:
    found = []
    for provided in (each for build in source.spec.builds for each in build.provides):
        if provided.name.startswith("bundled("):
            component = Component.parse(provided.name)
            version = provided.constraint.lstrip("= v") if provided.constraint.startswith("=") else ""
            if _PACKAGE_VERSION.search(provided.text):
                version = ""
            version = version.replace("~", "-") if component.ecosystem in SEMANTIC else version
            found.append(Declared(component, version or None, source.spec_name, "provides"))
    return list(dict.fromkeys(found))


def checked_against(entries: Sequence[Declared], provided: Sequence[Declared]) -> list[Declared]:
    """A spec's list is often left as it was at an update, so what a whole list lacks is only named."""
    whole = {each.component.ecosystem for each in entries if each.file.endswith(_WHOLE_LISTS)}
    known = {(each.component.key, version) for each in entries for version in each.versions}
    return [
        replace(each, kind="locked")
        if each.component.ecosystem in whole
        and each.component != GO_STANDARD_LIBRARY
        and (each.component.key, each.version) not in known
        else each
        for each in provided
    ]


def has_code(entry: Declared, paths: Sequence[str]) -> bool:
    endings = _CODE.get(entry.component.ecosystem or "")
    return not endings or any(path.endswith(endings) for path in paths)


def is_lock_file(path: str) -> bool:
    """Whether it only names components. Scanners read more kinds than we do, such as vendor.mod."""
    return is_dependency_file(path) or bool(_OTHER_LOCK_FILE.fullmatch(posixpath.basename(path)))


def lock_file(path: str, data: bytes) -> list[Declared]:
    """Raises Unsupported if it is damaged."""
    if posixpath.basename(path) == "modules.txt":
        return list(_vendored_modules(path, data))
    manifest = parse_dependencies(path, data)
    released = [Declared(each.component, each.version, path, "locked") for each in manifest.dependencies]
    return released + [Declared(each, None, path, "locked") for each in manifest.unreleased]


def own_manifest(path: str, data: bytes) -> list[Declared]:
    """Nothing for one that names no package, such as a workspace's. Raises Unsupported if it is damaged."""
    ecosystem = OWN_MANIFESTS[posixpath.basename(path)]
    try:
        name, version, addresses, subdirectory = _FIELDS[ecosystem](data.decode("utf-8-sig"))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise Unsupported(f"{path} is damaged") from None
    if not isinstance(name, str):
        return []
    return [
        Declared(
            Component(name, ecosystem),
            version if isinstance(version, str) else None,
            path,
            "vendored",
            posixpath.dirname(path),
            addresses=tuple(each for each in addresses if isinstance(each, str)),
            subdirectory=subdirectory if isinstance(subdirectory, str) else None,
        )
    ]


def _vendored_modules(path: str, data: bytes) -> Iterator[Declared]:
    try:
        modules = read_modules_txt(data.decode("utf-8-sig", errors="replace"))
    except Malformed as error:
        raise Unsupported(f"{path}: {error}") from None
    for module in modules:
        entry = Declared(
            Component(module.path, "Go"),
            module.version if module.source == module.path else None,
            path,
            "vendored",
            f"{posixpath.dirname(path)}/{module.path}",
            tuple(package.removeprefix(module.path).lstrip("/") for package in module.packages),
            module.language,
        )
        yield entry
        if module.source != module.path and module.version:
            yield replace(entry, component=Component(module.source, "Go"), version=module.version)


_Fields = tuple[object, object, list[object], object]


def _npm(text: str) -> _Fields:
    fields = json.loads(text)
    repository = fields.get("repository")
    place = repository if isinstance(repository, dict) else {"url": repository}
    url = re.sub(r"^(git\+)?(git|ssh|https?)://(git@)?", "https://", str(place.get("url") or ""))
    if short := _NPM_SHORTHAND.fullmatch(url):
        url = f"https://{short[1] or 'github'}.com/{short[2]}"
    name = fields.get("name")
    # `kit/fetch` is an entry point of `kit`, whose files they remain.
    is_entry_point = (
        isinstance(name, str) and name.count("/") > name.startswith("@") and "version" not in fields
    )
    return None if is_entry_point else name, fields.get("version"), [url or None], place.get("directory")


def _cargo(text: str) -> _Fields:
    fields = tomllib.loads(text).get("package", {})
    return fields.get("name"), fields.get("version"), [fields.get("repository")], None


def _python(text: str) -> _Fields:
    headers = HeaderParser().parsestr(text)
    links = (each for each in map(str, headers.get_all("Project-URL", ())) if _SOURCE_LABEL.match(each))
    addresses: list[object] = [*(each.partition(",")[2].strip() for each in links), headers["Home-page"]]
    # Google's third_party folders have a METADATA of another format, with `name: "..."`.
    name = None if str(headers["Name"]).startswith('"') else headers["Name"]
    return name, headers["Version"], addresses, None


_FIELDS = {"npm": _npm, "crates.io": _cargo, "PyPI": _python}
