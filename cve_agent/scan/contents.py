"""What a scan keeps of a package's inventory, and which parts of that no advisory was held against."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from cve_agent.base.component import GO_STANDARD_LIBRARY, OSV_ECOSYSTEMS, Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.nvr import Nvr
from cve_agent.base.schema import Record
from cve_agent.decisions.scan.judge import lookup_keys, subjects
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.product import readable_product
from cve_agent.reporting.scan_report import Omission, ScannedComponent
from cve_agent.result import Product
from cve_agent.scan.catalog import Subjects
from cve_agent.services.feeds.dependencies import Dependency

_NO_TOOLCHAIN = "Go's standard library: only the build's SBOM could tell which version is compiled in"


class Contents(Record):
    nvr: str | None
    product: Product | None
    components: list[ScannedComponent]
    ecosystems: list[str | None]
    """Of each of the components."""
    subjects: Subjects
    releases: list[tuple[str, str, str]]
    """The ecosystems, names and versions that OSV can be asked about."""
    gaps: list[str]
    lacks_toolchain: bool

    @property
    def dependencies(self) -> list[Dependency]:
        return [
            Dependency(ecosystem=kind, name=name, version=version) for kind, name, version in self.releases
        ]

    def omissions(
        self, covered: Collection[str], asked_osv: bool
    ) -> Iterator[tuple[Omission, str, list[str]]]:
        """With the reason and the package URLs. `covered` are the ecosystems of the local advisories."""
        yield from (("inventory", gap, []) for gap in self.gaps)
        left: dict[tuple[Omission, str], list[str]] = {}
        for each, ecosystem in zip(self.components, self.ecosystems, strict=True):
            is_in_osv = asked_osv and ecosystem in OSV_ECOSYSTEMS.values()
            if ecosystem is None:
                reason = "components of no ecosystem, which an advisory may list under another name"
                left.setdefault(("no_ecosystem", reason), []).append(each.purl)
            elif ecosystem not in covered and not (is_in_osv and each.version):
                reason = f"{ecosystem} components: the sources hold no advisories for {ecosystem}"
                if is_in_osv:
                    reason = f"{ecosystem} components of an unknown version, which OSV is not asked about"
                left.setdefault(("ecosystem", reason), []).append(each.purl)
        yield from ((kind, reason, list(dict.fromkeys(purls))) for (kind, reason), purls in left.items())
        if self.lacks_toolchain:
            yield "standard_library", _NO_TOOLCHAIN, [GO_STANDARD_LIBRARY.purl()]


def contents_of(inventory: Inventory) -> Contents:
    copies, nvr = inventory.copies, None
    with suppress(Unsupported):
        nvr = inventory.source.nvr
    names = [(copy, name) for copy in copies for name in subjects(copy)]
    inner = (
        Component(f"{copy.component.name}/{each}", "Go")
        for copy in copies
        for each in copy.packages or ()
        if each
    )
    is_go = any(copy.component.ecosystem == "Go" for copy in copies) or "go.mod" in inventory.source.paths()
    # A distribution builds with its own Go, whichever toolchain go.mod asks for.
    toolchains = (each for each in copies if each.component == GO_STANDARD_LIBRARY and each.kind != "locked")
    return Contents(
        nvr=nvr and str(nvr),
        product=readable_product(inventory.source),
        components=[
            ScannedComponent(
                purl=each.purl, version=each.version, directory=each.directory, found_in=each.file
            )
            for each in copies
        ],
        ecosystems=[copy.component.ecosystem for copy in copies],
        subjects=Subjects(
            keys=sorted({key for copy in copies for key in lookup_keys(copy)}),
            components=list(dict.fromkeys([*(name for _, name in names), *inner])),
        ),
        releases=sorted(
            {
                (name.ecosystem, name.name, copy.version)
                for copy, name in names
                if copy.version and name.ecosystem and name.ecosystem in OSV_ECOSYSTEMS.values()
            }
        ),
        gaps=[*inventory.gaps, *_other_build(inventory, nvr), *_from_elsewhere(inventory)],
        lacks_toolchain=is_go and not any(each.version for each in toolchains),
    )


def _other_build(inventory: Inventory, nvr: Nvr | None) -> Iterator[str]:
    described = Nvr.parse(inventory.sbom.nvr or "") if inventory.sbom else None
    if described and (
        described != nvr if nvr else described.version != inventory.source.spec.builds[0].version
    ):
        yield f"the SBOM describes {described}, which is not the spec's build"


def _from_elsewhere(inventory: Inventory) -> Iterator[str]:
    """A lock file's version may be outside every range, and the one that the build takes inside."""
    copies = [each for each in inventory.copies if each.component != GO_STANDARD_LIBRARY]
    held = {each.component.ecosystem for each in copies if each.kind != "locked"}
    asked = {each.component.ecosystem: each.file for each in copies if each.component.ecosystem not in held}
    for ecosystem, file in asked.items():
        yield f"the {ecosystem} code that is built: {file} only asks for versions, and none is bundled"
    yield from islice(inventory.building.compiled_in(None), 1)
