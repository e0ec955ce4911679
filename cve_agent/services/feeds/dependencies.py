"""The exact package versions that a lock file or an SBOM names. Pure functions on bytes."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from packageurl import PackageURL
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cve_agent.base.component import GO_STANDARD_LIBRARY, OSV_ECOSYSTEMS, Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.http import MIB
from cve_agent.base.schema import Record
from cve_agent.services.feeds.advisory import Affected, Malformed, reading
from cve_agent.services.feeds.go_modules import Module, read_go_mod, read_modules_txt, release_of

MAX_BYTES = 128 * MIB
_KINDS = (
    "an SPDX or CycloneDX JSON SBOM, requirements.txt, package-lock.json, go.mod, modules.txt or Cargo.lock"
)
_PIP_COMMENT_OR_OPTION = re.compile(r"(^|\s)#|\s--")
_PIP_INCLUDE = re.compile(r"-[re]|--(requirement|editable)\b")
_LOCK_FILES = ("go.mod", "modules.txt", "cargo.lock", "package-lock.json", "npm-shrinkwrap.json")


class Dependency(Record):
    ecosystem: str
    """As OSV spells it: PyPI, npm, Go, crates.io, Maven..."""
    name: str
    version: str
    """As OSV spells it, so a Go version has no leading `v`."""

    @property
    def component(self) -> Component:
        return Component(self.name, self.ecosystem)

    def is_subject_of(self, affected: Affected) -> bool:
        named = Component(affected.product or "", affected.ecosystem)
        return affected.ecosystem == self.ecosystem and self.component.is_same(named)

    def __str__(self) -> str:
        return f"{self.name} {self.version} ({self.ecosystem})"


class Manifest(Record):
    dependencies: list[Dependency]
    skipped: list[str]
    """Entries that cannot be looked up, each with the reason. Nothing is known about them."""
    unreleased: list[Component] = []
    """What a lock file takes from a fork, a folder or git, so that no release describes its code."""


_Entry = Dependency | Component | str
_Entries = Iterator[_Entry]


def is_dependency_file(name: str) -> bool:
    """Whether the name alone says that this is a lock file or a requirements file."""
    name = PurePath(name).name.lower()
    return name in _LOCK_FILES or ("requirements" in name and name.endswith(".txt"))


def parse_dependencies(name: str, data: bytes) -> Manifest:
    """The file's name picks the format; JSON files are told apart by content. Raises Unsupported."""
    path = PurePath(name.lower())
    parser = _cargo_lock if "cargo" in path.name and path.suffix == ".lock" else _PARSERS.get(path.suffix)
    parser = _modules_txt if path.name == "modules.txt" else parser
    if parser is None:
        raise Unsupported(f"{name} is not {_KINDS}")
    if len(data) > MAX_BYTES:
        raise Unsupported(f"{name} is larger than the limit of {MAX_BYTES // MIB} MiB")
    try:
        with reading("it"):
            entries = _read(parser, data)
    except Malformed as error:
        raise Unsupported(f"{name}: {error}") from None
    return Manifest(
        dependencies=[entry for entry in entries if isinstance(entry, Dependency)],
        skipped=[entry for entry in entries if isinstance(entry, str)],
        unreleased=[entry for entry in entries if isinstance(entry, Component)],
    )


def osv_version(version: str | None, ecosystem: str | None) -> str | None:
    """An SBOM's or a scanner's version, as advisories spell it."""
    if not version or version.upper() in ("NOASSERTION", "UNKNOWN", "(DEVEL)"):
        return None
    return (release_of(version) or version.removeprefix("v")) if ecosystem == "Go" else version


def _read(parser: Callable[[str], _Entries], data: bytes) -> list[_Entry]:
    try:
        return list(dict.fromkeys(parser(data.decode("utf-8-sig"))))
    except UnicodeDecodeError:
        raise Malformed("it is not UTF-8 text; save it as UTF-8") from None
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise Malformed(f"it is damaged: {error}") from None
    except RecursionError:
        raise Malformed("it is nested too deeply") from None


def _requirements(text: str) -> _Entries:
    for line in "\n".join(text.splitlines()).replace("\\\n", " ").splitlines():
        line = _PIP_COMMENT_OR_OPTION.split(" ".join(line.split()), maxsplit=1)[0].strip()
        if _PIP_INCLUDE.match(line):
            yield f"{line.split()[0][:20]} line: other files and editable installs are not followed"
        elif line and not line.startswith("-"):
            yield _requirement(line)


def _requirement(line: str) -> Dependency | str:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        # A URL may hold a token, so it is not repeated.
        return f"{'a URL' if '://' in line else line[:80]}: not a name with a version"
    pins = [s.version for s in requirement.specifier if s.operator in ("==", "===") and "*" not in s.version]
    if len(pins) != 1:
        return f"{requirement.name}: not pinned to one version"
    return Dependency(ecosystem="PyPI", name=canonicalize_name(requirement.name), version=pins[0])


def _go_mod(text: str) -> _Entries:
    go_mod = read_go_mod(text)
    yield from _go_modules(go_mod.modules)
    if go_mod.toolchain:
        yield Dependency(ecosystem="Go", name=GO_STANDARD_LIBRARY.name, version=go_mod.toolchain)
    elif go_mod.has_go_line:
        yield f"{GO_STANDARD_LIBRARY.name}: go.mod names no toolchain"


def _modules_txt(text: str) -> _Entries:
    return _go_modules(read_modules_txt(text))


def _go_modules(modules: Iterable[Module]) -> _Entries:
    for module in modules:
        if module.source != module.path:
            yield Component(module.path, "Go")
        if module.version:
            yield Dependency(ecosystem="Go", name=module.source, version=module.version)
        else:
            yield f"{module.path}: replaced by a local folder"


def _cargo_lock(text: str) -> _Entries:
    for package in tomllib.loads(text)["package"]:
        # A package without a source is the project's own, or a copy in its tree.
        source = package.get("source", "")
        if source and not source.startswith("git+"):
            yield Dependency(ecosystem="crates.io", name=package["name"], version=package["version"])
            continue
        yield Component(package["name"], "crates.io")
        if source:
            yield f"{package['name']}: taken from git"


def _json(text: str) -> _Entries:
    document = json.loads(text)
    if "lockfileVersion" in document and "packages" in document:
        return _npm_packages(document["packages"])
    if "lockfileVersion" in document:
        return _npm_tree(document.get("dependencies") or {})
    if "spdxVersion" in document:
        return (_spdx_package(package) for package in document.get("packages") or ())
    if "bomFormat" in document:
        subject = (document.get("metadata") or {}).get("component") or {}
        described = [subject] if subject.get("purl") else subject.get("components") or []
        return _cyclonedx([*described, *(document.get("components") or ())])
    raise Malformed(f"it is not {_KINDS}")


def _npm(installed_as: str, package: Mapping[str, Any]) -> _Entries:
    name, version = package.get("name") or installed_as, package.get("version", "")
    if version.startswith("npm:"):
        name, _, version = version.removeprefix("npm:").rpartition("@")
    released = version[:1].isdecimal()
    if not released or str(package.get("resolved")).startswith(("git", "file:")):
        yield Component(name, "npm")
    if name != installed_as:
        yield Component(installed_as, "npm")
    if released:
        yield Dependency(ecosystem="npm", name=name, version=version)
    else:
        yield f"{name}: has no registry version"


def _npm_packages(packages: Mapping[str, Any]) -> _Entries:
    for path, package in packages.items():
        if "node_modules/" in path and not package.get("link"):
            yield from _npm(path.rpartition("node_modules/")[2], package)


def _npm_tree(dependencies: Mapping[str, Any]) -> _Entries:
    for name, package in dependencies.items():
        yield from _npm(name, package)
        yield from _npm_tree(package.get("dependencies") or {})


def _spdx_package(package: Mapping[str, Any]) -> Dependency | str:
    references = package.get("externalRefs") or ()
    purls = (item["referenceLocator"] for item in references if item.get("referenceType") == "purl")
    return _component(package.get("name"), next(purls, None), package.get("versionInfo"))


def _cyclonedx(components: Iterable[Mapping[str, Any]]) -> _Entries:
    for component in components:
        yield _component(component.get("name"), component.get("purl"), component.get("version"))
        yield from _cyclonedx(component.get("components") or ())


def _component(label: str | None, purl: str | None, version: str | None) -> Dependency | str:
    try:
        parsed = PackageURL.from_string(purl or "")
    except ValueError:
        return f"{label}: has no package URL"
    if (ecosystem := OSV_ECOSYSTEMS.get(parsed.type)) is None:
        return f"{label}: {parsed.type} packages are not looked up"
    if not (version := osv_version(parsed.version or version, ecosystem)):
        return f"{label}: has no version"
    return Dependency(ecosystem=ecosystem, name=Component.from_purl(parsed).name, version=version)


_PARSERS: dict[str, Callable[[str], _Entries]] = {
    ".txt": _requirements,
    ".mod": _go_mod,
    ".json": _json,
}
