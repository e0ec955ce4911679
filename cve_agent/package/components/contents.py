"""What a package's spec, manifests and SBOM say of it as a whole, read once for all the names of a ticket."""

import posixpath
import re
from functools import cached_property

from cve_agent.base.component import Component
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.own_name import published_by
from cve_agent.package.patches.diff import strip_path
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.shipping.files import PreparedFiles
from cve_agent.package.shipping.roles import Role, Roles
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.scripts import scripts_of

_BUILD_FILE = re.compile(
    r"(^|/)((GNU)?[Mm]akefile[^/]*|configure[^/]*|CMakeLists\.txt|meson\.build)$|\.(m4|cmake|pc\.in)$"
)
_GO_TOOLCHAIN = re.compile(r"golang|go-|gcc-go|compiler\(go")


class Contents(Inventory):
    """Each property may raise Unsupported."""

    def __init__(
        self, package: str, source: PackageSource, sbom: SbomIndex | None, built_nvr: str | None
    ) -> None:
        super().__init__(source, sbom)
        self.package = package
        self.built_nvr = built_nvr

    @cached_property
    def roles(self) -> Roles:
        return Roles(PreparedFiles(self.source), scripts_of(self.source.spec))

    def role_in_build_directory(self, path: str) -> Role:
        """For a path from the build directory, as those of steps and trees are."""
        inner = posixpath.relpath(f"/{path}", f"/{self.source.spec.builds[0].source_directory}")
        return self.roles.of(inner + "/" * path.endswith("/"))

    @cached_property
    def held(self) -> list[Component]:
        """Every component that the spec, a manifest or the SBOM places in the package."""
        found = [each.component for each in (*self.bundled, *self.declared)]
        found += [component for component, entry in self.listed if not entry.is_build_tool]
        return list(dict.fromkeys(found))

    @cached_property
    def addresses(self) -> list[Component]:
        """The import paths and the repository under which the package itself is known."""
        build, go_mod = self.source.spec.builds[0], self.source.read("go.mod")
        module = published_by(go_mod.path, go_mod.data) if go_mod else None
        texts = (
            build.go_import_path,
            build.forge_url,
            build.url,
            module.name if module else None,
        )
        return [each for each in map(Component.parse, filter(None, texts)) if each.ecosystem == "Go"]

    @cached_property
    def has_go(self) -> bool:
        return (
            any(path.endswith(".go") for path in self.source.paths())
            or any(map(_GO_TOOLCHAIN.match, self.building.required))
            or any((entry.purl or "").startswith("pkg:golang/") for _, entry in self.listed)
        )

    def patch_to(self, directory: str) -> str | None:
        """A downstream patch that changes code in a directory of this name, or anywhere for ""."""
        for step in self.downstream.steps:
            patch = self.source.files.patch(step.file)
            names = (file.new_path or file.old_path or "" for file in patch.files)
            paths = [f"{step.directory}/{strip_path(name, step.strip) or name}" for name in names]
            code = (
                path
                for path in paths
                if not _BUILD_FILE.search(path) and self.role_in_build_directory(path) == "source"
            )
            if patch.hides_diff or any(directory in path for path in code):
                return step.file
        return None
