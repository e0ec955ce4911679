"""The Go, Rust and npm dependencies that a package vendors, and the files that pin them."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.base.http import MIB
from cve_agent.package.source.package import PackageSource, SourceFile
from cve_agent.services.feeds.dependencies import Dependency, parse_dependencies

# Lock files inside vendored code pin nothing, and neither do those of tests.
_PINNING_FILE = re.compile(
    r"(?!(?:.*/)?(?:vendor|node_modules|tests?|testdata|examples?)/)"
    r"(?:.*/)?(?:go\.mod|Cargo\.lock|package-lock\.json|npm-shrinkwrap\.json)"
    r"|(?:.*/)?vendor/modules\.txt"
)
_GO_MODULE = re.compile(r"(?m)^# (?:\S+ (?:\S+ )?=> )?(\S+) v(\S+)\r?$")
_BUNDLED = re.compile(r"bundled\((?:(golang|crate|npm)\((.+)\)|nodejs-(.+))\)")
_ECOSYSTEMS = {"golang": "Go", "crate": "crates.io", "npm": "npm"}
_GO_VENDOR_TOOLS = "go-vendor-tools.toml"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pin:
    dependency: Dependency
    file: str


def vendored_pins(source: PackageSource) -> list[Pin]:
    """A source that cannot be prepared leaves only the spec's `bundled()` lines. Raises CollectionError."""
    pins: list[Pin] = []
    with suppress(Unsupported):
        pins += _bundled(source)
        scan = source.scan(
            lambda path: _PINNING_FILE.fullmatch(path) is not None,
            max_bytes=48 * MIB,
            max_members=200,
            max_file_bytes=16 * MIB,
        )
        pins[:0] = [Pin(dependency, file.path) for file in scan.files for dependency in _locked(file)]
    if (source.checkout.directory / _GO_VENDOR_TOOLS).is_file():
        # The vendor archive is generated, so an override there is what makes an update last.
        modules = dict.fromkeys(pin.dependency for pin in pins if pin.dependency.ecosystem == "Go")
        pins += [Pin(module, _GO_VENDOR_TOOLS) for module in modules]
    return pins


def _locked(file: SourceFile) -> list[Dependency]:
    if file.path.endswith("modules.txt"):
        modules = _GO_MODULE.findall(file.data.decode(errors="replace"))
        return [Dependency(ecosystem="Go", name=name, version=version) for name, version in modules]
    try:
        return parse_dependencies(file.path, file.data).dependencies
    except Unsupported as error:
        log.warning("left out of the update advice: %s", error)
        return []


def _bundled(source: PackageSource) -> Iterator[Pin]:
    for provided in source.spec.builds[0].provides:
        match = _BUNDLED.fullmatch(provided.name)
        if match and provided.constraint.startswith("="):
            version = provided.constraint.lstrip("= v").replace("~", "-")
            ecosystem = _ECOSYSTEMS[match[1] or "npm"]
            yield Pin(
                Dependency(ecosystem=ecosystem, name=match[2] or match[3], version=version), source.spec_name
            )
