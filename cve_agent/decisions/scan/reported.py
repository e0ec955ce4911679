"""What another scanner's finding is about: copies that the package holds, or a component that it lacks."""

from collections.abc import Iterator
from dataclasses import replace

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.package.components.contents import Contents
from cve_agent.package.components.findings import Findings
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.components.names import Names
from cve_agent.package.components.search import search


def copies_meant(inventory: Inventory, reported: Declared, *, in_binary: bool) -> list[Declared]:
    """Empty only for a component that was read in a manifest, and that the package does not list."""
    own = [each for each in inventory.copies if each.component.key == reported.component.key]
    exact = [each for each in own if reported.version in (None, *each.versions)]
    if in_binary:
        # The program holds it, whatever a manifest says.
        built = [each for each in exact if each.kind != "locked" and each.packages != ()]
        return built or [reported]
    if exact:
        return [each for each in own if each in exact or not each.version]
    # A manifest may ask for another version than the one that is vendored, but so may another project's.
    apart = own and _named_apart(inventory, reported)
    return [*own, replace(reported, file=apart, kind="locked")] if apart else own


def _named_apart(inventory: Inventory, reported: Declared) -> str | None:
    """A lock file that the inventory leaves out, and that may be where the scanner read this version."""
    if reported.component == GO_STANDARD_LIBRARY:
        return None
    return inventory.other_lock_file_with(reported.component.name, f"{reported.version}")


def why_not_absent(contents: Contents, component: Component) -> str | None:
    """Raises Unsupported and CollectionError."""
    return next(_doubts(contents, component), None)


def _doubts(contents: Contents, component: Component) -> Iterator[str]:
    ecosystem = component.ecosystem
    vendored = [each for each in contents.copies if each.component.ecosystem == ecosystem]
    # Only modules.txt lists all that a build can use.
    trees = {each.file: each for each in vendored if each.kind == "vendored" and each.packages is not None}
    if not trees:
        yield "no vendor/modules.txt lists what the build uses"
    yield from contents.gaps
    yield from filter(None, map(contents.building.why_unused, trees.values()))
    names = Names(component.purl())
    found = Findings(names, contents)
    if found.is_package or names.is_go_itself or not names.is_usable:
        yield f"{component.name} may be the package itself, or its toolchain"
    yield from (f"the package holds {each}" for each in found.copies())
    yield from (f"it is named in {each}" for each in found.declarations())
    yield from found.presence_doubts()
    searched = search(contents, [names])
    yield from searched.blind_spots
    # go.sum also has the checksums of modules that no package is taken from.
    mentions = searched.mentions[names].files
    yield from (f"it is named in {path}" for path in mentions if not path.endswith(("go.sum", "go.work.sum")))
