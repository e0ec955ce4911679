"""The dependencies of what `triage` is given: a lock file, an SBOM or a package's directory."""

from collections.abc import Callable
from pathlib import Path

from cve_agent.base.component import OSV_ECOSYSTEMS
from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.source.package import PackageSource
from cve_agent.services.feeds.dependencies import MAX_BYTES, Dependency, Manifest, parse_dependencies


def read_manifest(path: Path, open_package: Callable[[Path], PackageSource]) -> Manifest:
    """Raises InputError."""
    try:
        if path.is_dir():
            if not any(path.glob("*.spec")):
                raise InputError(f"{path} holds no spec; give a package's directory, a lock file or an SBOM")
            with open_package(path) as source:
                return _of_package(Inventory(source))
        with path.open("rb") as file:
            return parse_dependencies(path.name, file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except Unsupported as error:
        raise InputError(str(error)) from None


def _of_package(inventory: Inventory) -> Manifest:
    try:
        copies, skipped = inventory.copies, list(inventory.gaps)
    except (Unsupported, CollectionError) as error:
        copies, skipped = inventory.bundled, [f"the source cannot be prepared: {error}"]
    dependencies = []
    for copy in copies:
        name, ecosystem = copy.component.name, copy.component.ecosystem
        if ecosystem is None or ecosystem not in OSV_ECOSYSTEMS.values():
            skipped.append(f"{name}: is of no ecosystem that is looked up")
        elif copy.version is None:
            skipped.append(f"{name}: {copy.file} gives it no released version")
        else:
            dependencies.append(Dependency(ecosystem=ecosystem, name=name, version=copy.version))
    return Manifest(dependencies=list(dict.fromkeys(dependencies)), skipped=list(dict.fromkeys(skipped)))
