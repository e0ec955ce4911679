"""Whether the build takes its code from a vendor tree, and what a Go module's part of that tree lacks.

Each function gives a reason for doubt, or None.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from cve_agent.package.components.go_library import is_copied_into_go
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared

# Anything else may be a symbol, a file, a forge's page or another major version.
_PACKAGE = re.compile(
    r"(?!(-|v[0-9]+|blob|commits?|issues|pull|releases|security|tree|wiki)(/|$))[a-z0-9_/-]*"
)


def why_not_empty(inventory: Inventory, copy: Declared, packages: Sequence[str]) -> str | None:
    """Why the build may have code of a module for which modules.txt lists no package, or those packages."""
    if copy.kind != "vendored" or copy.packages != ():
        return f"{copy.file} does not show that none of its packages is vendored"
    if files := inventory.files_of(copy):
        return f"{files[0]} is there, although {copy.file} lists no package of the module"
    for package in (copy.component.name, *packages):
        if doubt := _why_unseen(inventory, copy, package):
            return doubt
    built = (entry for each, entry in inventory.listed if entry.binary_rpm and each.is_same(copy.component))
    return next((f"the SBOM finds the module in {entry.binary_rpm}" for entry in built), None)


def folder_of(package: str, module: str) -> str | None:
    """Where the module keeps the package; None if it is not the module's."""
    return package[len(module) + 1 :] if f"{package}/".lower().startswith(f"{module}/".lower()) else None


def has_package(inventory: Inventory, copy: Declared, folder: str) -> bool:
    """By modules.txt or by the files that are there."""
    return folder.lower() in {each.lower() for each in (*(copy.packages or ()), *_folders(inventory, copy))}


def why_maybe_vendored(
    inventory: Inventory, copy: Declared, package: str, symbols: Sequence[str] = ()
) -> str | None:
    """Why the copy may hold the code of that Go package. Without symbols, it stands for all below it too."""
    folder = folder_of(package, copy.component.name)
    if copy.kind != "vendored" or copy.packages is None:
        return f"{copy.file} does not show which packages of {copy.component.name} are built"
    if folder is None or not _PACKAGE.fullmatch(folder):
        return f"{package} is not known to be a package of {copy.component.name}"
    if has_package(inventory, copy, folder):
        return f"{package} is vendored"
    if not copy.version or copy.raised_to or not f"{copy.directory}".endswith(f"/{copy.component.name}"):
        return f"{copy.directory} holds a replacement or an edited module, whose layout may be another"
    return _why_unseen(inventory, copy, package) or next(
        _other_places(inventory, copy, folder, symbols), None
    )


def _why_unseen(inventory: Inventory, copy: Declared, package: str) -> str | None:
    source = inventory.source
    place = posixpath.join(f"{copy.directory}", folder_of(package, copy.component.name) or ".")
    if inventory.has_go_package(place):
        return f"{posixpath.normpath(place)} is there, as a link or as a part of another module"
    if is_copied_into_go(package):
        return f"the Go standard library has its own copy of {package}"
    return source.taint(copy.file) or source.taint(f"{place}/any.go") or inventory.building.why_unused(copy)


def _folders(inventory: Inventory, copy: Declared) -> set[str]:
    files = (path.removeprefix(f"{copy.directory}/") for path in inventory.files_of(copy))
    return {posixpath.dirname(path) for path in files if path.endswith(".go")}


def _other_places(inventory: Inventory, copy: Declared, folder: str, symbols: Sequence[str]) -> Iterator[str]:
    """Another release may keep the package's code under another path."""
    source, last = inventory.source, posixpath.basename(folder)
    present = _folders(inventory, copy)
    for each in sorted({*(copy.packages or ()), *present}):
        is_related = not folder or each.startswith(f"{folder}/") or folder.startswith(f"{each}/")
        if (each and posixpath.basename(each) == last) or (is_related and not symbols):
            yield f"{posixpath.join(f'{copy.directory}', each)} is vendored, and may hold that code"
        if each not in present:
            yield f"{copy.file} lists packages of the module whose files are not there"
    definition = _definition_of(symbols)
    for path in (path for path in inventory.files_of(copy) if path.endswith(".go")):
        inner = path.removeprefix(f"{copy.directory}/").removesuffix(".go")
        file = source.file(path)
        if inner == folder or (definition and file and definition.search(file.read())):
            yield f"{path} may hold that code"


def _definition_of(symbols: Sequence[str]) -> re.Pattern[bytes] | None:
    """Many packages export a `Parse`, so such names count only where the advisory gives no others."""
    rare = [each for each in symbols if "." in each or not each[:1].isupper()]
    forms = [
        (rf"\((?:\w+ )?\*?{re.escape(owner)}(?:\[[^]]*\])?\) " if owner else "") + re.escape(name)
        for owner, _, name in (each.rpartition(".") for each in rare or symbols)
    ]
    return re.compile(rf"\nfunc (?:{'|'.join(forms)})[(\[]".encode()) if forms else None
