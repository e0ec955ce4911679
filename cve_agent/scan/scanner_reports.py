"""The findings in a JSON report of Grype, Trivy or OSV-Scanner."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.errors import InputError
from cve_agent.base.identifiers import CVE_ID
from cve_agent.base.json_file import read_json
from cve_agent.package.components.manifests import OWN_MANIFESTS, is_lock_file
from cve_agent.scan.catalog import Entry
from cve_agent.services.feeds.advisory import Malformed, reading
from cve_agent.services.feeds.dependencies import osv_version
from cve_agent.services.feeds.osv import parse_osv

_Json = Mapping[str, Any]
_IN_GO_MODULE = re.compile(r"(^|/)vendor/[\w-]+\.[\w.-]+/")
# For a report without package URLs: Grype's `type` and Trivy's `Type`.
_ECOSYSTEMS = {
    kind: ecosystem
    for ecosystem, kinds in {
        "Go": "go-module gomod gobinary",
        "crates.io": "rust-crate cargo rustbinary",
        "npm": "npm yarn pnpm bun node-pkg",
        "PyPI": "python pip pipenv poetry uv python-pkg",
        "RubyGems": "gem bundler gemspec",
    }.items()
    for kind in kinds.split()
}


@dataclass(frozen=True)
class Reported:
    scanner: str
    id: str
    aliases: tuple[str, ...]
    component: Component
    version: str | None
    path: str
    """Where the scanner saw it, on its own machine."""
    record: Entry | None = field(default=None, repr=False)
    """The advisory, where the report embeds it."""
    installed_from: str | None = None
    """For a package of the scanned system itself, such as an RPM: the name of its source package."""

    @property
    def ids(self) -> list[str]:
        """CVE ids first."""
        names = [name.upper() if CVE_ID.fullmatch(name) else name for name in (self.id, *self.aliases)]
        return sorted(dict.fromkeys(names), key=lambda name: not CVE_ID.fullmatch(name))

    @property
    def purl(self) -> str:
        return self.component.purl(self.version)

    @property
    def in_binary(self) -> bool:
        # An installed package's manifest shows that it is there. One in a Go module may be another tool's.
        is_stray = posixpath.basename(self.path) in OWN_MANIFESTS and _IN_GO_MODULE.search(self.path)
        return not (is_stray or is_lock_file(self.path))


def read_report(path: Path) -> list[Reported]:
    """All of its findings, or InputError."""
    report = read_json(path)
    keys = report.keys() if isinstance(report, dict) else set()
    if "matches" in keys:
        scanner, findings = "Grype", _grype(report)
    elif "SchemaVersion" in keys:
        scanner, findings = "Trivy", _trivy(report)
    elif "results" in keys:
        scanner, findings = "OSV-Scanner", _osv_scanner(report)
    else:
        raise InputError(f"{path} is not a JSON report of Grype, Trivy or OSV-Scanner")
    try:
        with reading(f"this {scanner} report"):
            return list(findings)
    except Malformed as error:
        raise InputError(f"{path}: {error}") from None


def _grype(report: _Json) -> Iterator[Reported]:
    source = report.get("source") or {}
    root = source["target"] if source.get("type") == "directory" else ""
    for match in _items(report, "matches") + _items(report, "ignoredMatches"):
        artifact = match["artifact"]
        component = _component(artifact.get("purl"), artifact["name"], artifact.get("type"))
        related = [each["id"] for each in _items(match, "relatedVulnerabilities")]
        path = next((each["path"] for each in _items(artifact, "locations")), "")
        ids = [match["vulnerability"]["id"], *related]
        found = _reported("grype", ids, component, artifact.get("version"), _joined(root, path))
        source_name = next(iter(_items(artifact, "upstreams")), artifact)["name"]
        yield _installed(found, source_name, artifact.get("type") in ("rpm", "deb", "apk", "alpm", "portage"))


def _trivy(report: _Json) -> Iterator[Reported]:
    if report["SchemaVersion"] != 2:
        raise Malformed("only version 2 of Trivy's report can be read")
    is_folder = report.get("ArtifactType") in ("filesystem", "repository")
    root = report.get("ArtifactName", "") if is_folder else ""
    for result in _items(report, "Results"):
        source_names = {each.get("Name"): each.get("SrcName") for each in _items(result, "Packages")}
        modified = _items(result, "ExperimentalModifiedFindings")
        ignored = [each["Finding"] for each in modified if each["Type"] == "vulnerability"]
        for each in _items(result, "Vulnerabilities") + ignored:
            purl = (each.get("PkgIdentifier") or {}).get("PURL")
            component = _component(purl, each["PkgName"], result.get("Type"))
            ids = [each["VulnerabilityID"], *_items(each, "VendorIDs")]
            path = _joined(root, each.get("PkgPath") or result["Target"])
            found = _reported("trivy", ids, component, each.get("InstalledVersion"), path)
            yield _installed(
                found, source_names.get(each["PkgName"]) or each["PkgName"], result.get("Class") == "os-pkgs"
            )


def _osv_scanner(report: _Json) -> Iterator[Reported]:
    # A record is repeated for each package that it affects.
    records: dict[str, Entry] = {}
    for result in _items(report, "results"):
        for found in _items(result, "packages", required=True):
            package = found["package"]
            component = Component(
                _text(package.get("name") or package["commit"]), package.get("ecosystem") or None
            )
            for record in _items(found, "vulnerabilities"):
                advisory = parse_osv(record)
                entry = Entry.of(advisory)
                ids, path = [advisory.id, *advisory.aliases], result["source"]["path"]
                entry = records.setdefault(entry.digest, entry)
                one = _reported("osv-scanner", ids, component, package.get("version"), path, entry)
                yield _installed(one, component.name, result["source"].get("type") == "os")


def _reported(
    scanner: str,
    ids: Sequence[str],
    component: Component,
    version: str | None,
    path: str,
    record: Entry | None = None,
) -> Reported:
    first, *others = map(_text, ids)
    version = _text(version) if version else None
    if version and component == GO_STANDARD_LIBRARY:
        version = version.removeprefix("go")
    version = osv_version(version, component.ecosystem)
    return Reported(scanner, first, tuple(others), component, version, path.replace("\\", "/"), record)


def _installed(found: Reported, source_name: str, is_installed: bool) -> Reported:
    return replace(found, installed_from=_text(source_name)) if is_installed else found


def _component(purl: str | None, name: str, kind: str | None) -> Component:
    parsed = Component.parse(purl) if purl else None
    # A Go package URL is in lower case, and may have the major version as its subpath.
    if parsed and parsed.ecosystem and parsed.ecosystem != "Go":
        return parsed
    return Component(_text(name), (parsed and parsed.ecosystem) or _ECOSYSTEMS.get(kind or ""))


def _joined(root: str, path: str) -> str:
    if not root:
        return path
    # The artifact may be the file itself.
    return (
        root
        if f"/{root}".endswith(f"/{path}")
        else posixpath.normpath(posixpath.join(root, path.lstrip("/")))
    )


def _items(parent: _Json, key: str, *, required: bool = False) -> list[Any]:
    """Go writes an empty list as null, or leaves it out."""
    items = parent[key] if required else parent.get(key)
    if not isinstance(items, list | None):
        raise Malformed(f"`{key}` is not a list")
    return items or []


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError
    return value.strip().encode().decode()
