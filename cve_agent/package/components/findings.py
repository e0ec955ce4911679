"""The copies of one component among a package's contents, and each reason to doubt that they are all."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.nvr import Nvr
from cve_agent.package.components.building import COMPILED_IN
from cve_agent.package.components.contents import Contents
from cve_agent.package.components.copies import Copy
from cve_agent.package.components.inventory import listed_in
from cve_agent.package.components.manifests import Declared
from cve_agent.package.components.names import Names
from cve_agent.package.components.search import Mentions
from cve_agent.package.components.stated import is_among, stated_versions
from cve_agent.package.components.vendoring import folder_of, why_maybe_vendored
from cve_agent.package.sbom.spdx import Entry
from cve_agent.package.shipping.roles import Role

_SNAPSHOT_RELEASE = re.compile(
    r"git|svn|hg|cvs|bzr|snap|alpha|beta|pre|dev|rc|[0-9]{8}|\.[ab][0-9]", re.IGNORECASE
)
_SNAPSHOT_ARCHIVE = re.compile(
    r"(?<![0-9a-z])g?(?=[0-9]*[a-f])[0-9a-f]{7,40}(?![0-9a-z])|[0-9][-._~]?(alpha|beta|pre|rc)|snapshot",
    re.IGNORECASE,
)
_THIRD_PARTY = re.compile(r"(^|/)(_?vendor(ed)?|(third|3rd)[-_]?party|node_modules|bundled|deps|external)/")
_C_FILE = re.compile(r"\.(c|cc|cpp|h)$")
_CODE_FILE = re.compile(r"\.(c|cc|cpp|h|hpp|[cm]?js|py|pm|rb|php|lua)$")
_VERSION_IN_NAME = re.compile(r"[-_@]v?([0-9]+(?:\.[0-9]+)+)")


class Findings:
    def __init__(self, names: Names, contents: Contents) -> None:
        self.names = names
        self.contents = contents
        self._named = names.component

    @cached_property
    def is_package(self) -> bool:
        contents = self.contents
        if self._named.is_package(contents.package, contents.source.spec.builds[0].version):
            return True
        # A module below the package's own path has versions of its own.
        is_apart = any(self._named.is_same(each.component) for each in contents.locked.entries)
        return not is_apart and any(map(self._named.overlaps, contents.addresses))

    def ships(self) -> bool:
        sbom = self.contents.sbom
        listed = (entry for component, entry in self.contents.listed if self._is_copy(component))
        return bool(sbom and any(sbom.presence(entry) == "present" for entry in listed)) or bool(
            self._bundled
        )

    def own_copy(self) -> Copy:
        contents = self.contents
        packaged = Component.parse(contents.package)
        return Copy(
            where=f"Version in {contents.source.spec_name}",
            version=contents.source.spec.builds[0].version,
            ecosystem="CPAN" if packaged.ecosystem == "CPAN" else None,
            patched_by=contents.patch_to(""),
            # python-lz4 is not lz4, and a Go module's versions need not be those of its program.
            own_ranges=self._named.ecosystem == packaged.ecosystem,
        )

    def copies(self) -> list[Copy]:
        found = [(component, entry.version, listed_in(entry)) for component, entry in self._listed]
        found += [(each.component, each.version, _provided_in(each)) for each in self._bundled]
        found += [(each.component, each.version, each.file) for each in self._declared]
        found += [(each.component, each.raised_to, each.file) for each in self._declared if each.raised_to]
        # A folder such as expat-2.6.0 may be newer than a forgotten bundled() line.
        versioned = ((path, _VERSION_IN_NAME.search(posixpath.basename(path))) for path in self._loose)
        found += [(Component(path), version[1], path) for path, version in versioned if version]
        places = [*(each.directory for each in self._declared if each.directory), *self._loose]
        patch = next(filter(None, map(self.contents.patch_to, places or [""])), None) if found else None
        stated = {(_provided_in(each), each.version): self.stated_for(each) for each in self._bundled}
        copies = (
            Copy(
                where=where[:300],
                version=version and version[:100],
                ecosystem=component.ecosystem,
                patched_by=None if component == GO_STANDARD_LIBRARY else patch,
                # `crypto/ssh` looks like the standard library, but is short for a module numbered 0.x.
                own_ranges=component.go_major == self._named.go_major and component != GO_STANDARD_LIBRARY,
                stated=stated.get((where, version)),
            )
            for component, version, where in found
        )
        return list(dict.fromkeys(copies))

    def stated_for(self, provided: Declared) -> tuple[str, ...] | None:
        """The versions that the copy states; None if a manifest or the SBOM confirms the `bundled()` line."""
        known = [each.version for each in self._declared]
        known += [entry.version for _, entry in self._listed if entry.binary_rpm and entry.purl]
        if not provided.version or is_among(provided.version, list(filter(None, known))):
            return None
        return self._stated

    @cached_property
    def _stated(self) -> tuple[str, ...]:
        named = (_VERSION_IN_NAME.search(posixpath.basename(place)) for place in self._loose)
        inside = (each for place in self._loose for each in stated_versions(self.contents.source, place))
        return tuple(dict.fromkeys([*(version[1] for version in named if version), *inside]))

    def bundles(self) -> list[Copy]:
        found = [(each.component, each.version) for each in self.contents.bundled]
        shipped = ((component, entry) for component, entry in self.contents.listed if entry.binary_rpm)
        found += [(component, entry.version) for component, entry in shipped if not entry.is_rpm]
        by_version = {
            (version, component.ecosystem): Copy(
                where=component.name, version=version, ecosystem=component.ecosystem
            )
            for component, version in found
            if not self._is_copy(component)
            and component not in (GO_STANDARD_LIBRARY, *self.contents.addresses)
        }
        return list(by_version.values())

    def declarations(self) -> Iterator[str]:
        """The dependencies and SBOM entries that name it, copies or not."""
        contents = self.contents
        yield from (
            f"the spec's dependency on {name}"
            for name in filter(self.names.in_text, contents.building.required)
        )
        provided = (each.name for build in contents.source.spec.builds for each in build.provides)
        yield from (f"the spec's Provides: {name}" for name in filter(self.names.in_text, provided))
        for component, entry in contents.listed:
            if self.names.in_text(f"{entry.name} {component.name}"):
                yield f"the SBOM's {entry.name[:100]}"

    def blind_spots(self) -> Iterator[str]:
        contents, sbom = self.contents, self.contents.sbom
        if not self.names.is_usable:
            yield "the ticket's component is not a name that can be searched for"
        if not (sbom and contents.built_nvr and sbom.nvr == contents.built_nvr):
            yield "there is no SBOM of the build"
        elif not sbom.binaries_scanned:
            yield "the SBOM does not cover every binary RPM"
        yield from self._other_version_built()
        if self.names.is_copied_into_go and contents.has_go:
            yield f"the Go standard library has its own copy of {self._named.name}"
        yield from contents.building.compiled_in(self._named.ecosystem)

    def presence_doubts(self) -> Iterator[str]:
        contents, name = self.contents, self._named.name
        if self.names.may_be_go_itself and contents.has_go:
            yield f"{name} may be part of the Go standard library, which every Go program holds"
        wholes = [*map(Component.parse, (contents.package, *contents.building.required)), *contents.held]
        for whole in filter(self.names.may_be_part_of, wholes):
            yield f"{name} may be a part of {whole.name}"
        if Names(contents.package).in_text(name):
            yield f"{name} may be another name for {contents.package}"

    def version_doubts(self, mentions: Mentions) -> Iterator[str]:
        contents, name = self.contents, self._named.name
        is_vendored = any(each.directory for each in self._declared)
        if not (is_vendored or self._bundled or any(entry.binary_rpm for _, entry in self._listed)):
            yield f"only a lock file gives the version of {name}, and the build may use another"
        yield from self._revert()
        if self._is_go_itself:
            return
        yield from self._system_copy()
        yield from (f"{path} cannot be read, and may list another copy" for path in contents.locked.unread)
        for other in contents.held:
            if self.names.resembles(other) and not self._is_copy(other):
                yield f"{other.name} may be or hold another copy of {name}"
        # Each bundled() version that no manifest accounts for explains one place in the source.
        spare = {each.version for each in self._bundled} - {each.version for each in self._declared}
        if len(self._loose) > len(spare):
            yield f"the source may hold a copy of {name} with no known version: {', '.join(self._loose[:3])}"
        for path in mentions.generated:
            if not self._is_declared(path) and not path.startswith(tuple(self._loose)):
                yield f"{path} names {name}, and may hold or pull in another copy"

    def package_doubts(self, mentions: Mentions) -> Iterator[str]:
        """Why the package may be built with it, if it is a Go package of a vendored module."""
        contents, name = self.contents, self._named.name
        copies = [each for each in contents.copies if self._is_copy(each.component)]
        if self._named.ecosystem != "Go" or self.names.is_address or not copies:
            yield f"{name} is not a Go package of a vendored module"
        for copy in copies:
            if not folder_of(name, copy.component.name):
                yield f"the package holds {copy.component.name}"
            elif doubt := why_maybe_vendored(contents, copy, name):
                yield doubt
        yield from (f"{path} imports {name}" for path in mentions.importers)
        yield from contents.gaps

    def own_version_doubts(self) -> Iterator[str]:
        contents, build = self.contents, self.contents.source.spec.builds[0]
        yield from self._other_version_built()
        built = Nvr.parse(contents.built_nvr or "")
        for release in filter(None, (build.release, built.release if built else None)):
            if _SNAPSHOT_RELEASE.search(release):
                yield f"the Release {release} marks a snapshot or pre-release"
        for archive in filter(_SNAPSHOT_ARCHIVE.search, contents.source.archives[:1]):
            yield f"{archive} is a snapshot or pre-release, which Version does not describe"
        if contents.package.startswith("dotnet"):
            yield "a .NET package has the SDK's version, and advisories give the runtime's"
        if not self.own_copy().own_ranges:
            yield from self._system_copy()
        yield from self._revert()
        if len(self._loose) > len(self._bundled):
            yield f"{self._loose[0]} may be another copy of {self._named.name}, with no known version"

    def _other_version_built(self) -> Iterator[str]:
        built = Nvr.parse(self.contents.built_nvr or "")
        versions = {build.version for build in self.contents.source.spec.builds}
        if len(versions) > 1:
            yield "the spec's Version differs between architectures"
        if built and built.version not in versions:
            yield f"the spec is at version {versions.pop()}, and the build is {built}"

    def _revert(self) -> Iterator[str]:
        for patch in self.contents.downstream.reverts[:1]:
            yield f"{patch} reverts a change, which may be the fix"

    def _system_copy(self) -> Iterator[str]:
        for name in self.contents.building.required:
            inner = re.sub(r"^pkgconfig\(|^cmake\(|\([\w-]+-(32|64)\)$", "", name).removesuffix(")")
            is_rich = name.startswith("(") and self.names.in_text(name)
            if is_rich or any(self.names.resembles(Component.parse(each)) for each in (name, inner)):
                yield f"the spec depends on {name}, whose version is not known"
        for _, entry in self.contents.listed:
            is_linked_in = COMPILED_IN.match(entry.name) or entry.name.endswith("-static")
            if entry.in_buildroot and is_linked_in and self.names.in_text(entry.name):
                yield f"the build may compile in {entry.name} from its build environment"

    @cached_property
    def _is_go_itself(self) -> bool:
        return self.names.is_go_itself and self.contents.has_go

    def _is_copy(self, other: Component) -> bool:
        if other == GO_STANDARD_LIBRARY:
            return self.names.is_go_itself
        return self._named.overlaps(other)

    @cached_property
    def _listed(self) -> list[tuple[Component, Entry]]:
        # A subpackage that bears the component's name may carry the package's version.
        found = [
            (component, entry)
            for component, entry in self.contents.listed
            if self._is_copy(component) and not (entry.is_rpm or entry.is_build_tool)
        ]
        if self.is_package:
            # A scanner finds the package itself too, and cannot tell the version of a Go main module.
            return [
                (each, entry)
                for each, entry in found
                if entry.version and each not in self.contents.addresses
            ]
        return found

    @cached_property
    def _bundled(self) -> list[Declared]:
        return [each for each in self.contents.bundled if self._is_copy(each.component)]

    @cached_property
    def _declared(self) -> list[Declared]:
        found = [each for each in self.contents.declared if self._is_copy(each.component)]
        # The distribution builds with its own toolchain, whichever one go.mod asks for.
        found = [each for each in found if each.component != GO_STANDARD_LIBRARY]
        if self.is_package:
            return [each for each in found if each.version and _THIRD_PARTY.search(each.file)]
        return found

    def _is_declared(self, path: str) -> bool:
        return path.startswith(tuple(f"{each.directory}/" for each in self._declared if each.directory))

    @cached_property
    def _loose(self) -> list[str]:
        """The folders and files that bear its name, and that no manifest gives a version for."""
        places: dict[str, str] = {}
        for path in self.contents.source.paths() if not self._is_go_itself else ():
            if not self.names.in_text(path) or not _may_ship(path, self.contents.roles.of(path)):
                continue
            if self.is_package and not _THIRD_PARTY.search(path):
                continue
            # A binding often bears the name of the C library that it wraps and bundles.
            is_wrapped = not self._named.ecosystem and _C_FILE.search(path)
            if (is_wrapped or not self._is_declared(path)) and (place := self._place(path)):
                # expat.c and expat.h are one place, and so are jquery.js and jquery.min.js.
                version = _VERSION_IN_NAME.search(posixpath.basename(place))
                key = f"{posixpath.dirname(path)} {version and version[1]}" if place == path else place
                places.setdefault(key, place)
        return list(places.values())

    def _place(self, path: str) -> str | None:
        """The path up to the first folder or file that bears the name, which may span folders: x/net."""
        parts = path.split("/")
        names = [*parts[:-1], _CODE_FILE.sub("", parts[-1]) if _CODE_FILE.search(path) else ""]
        start = (
            path.count("/", 0, found.end()) if self.is_package and (found := _THIRD_PARTY.search(path)) else 0
        )
        for end in range(start, len(parts)):
            spans = ("-".join(names[max(end - width, 0) : end + 1]) for width in range(3))
            if names[end] and any(map(self.names.is_stem_of, spans)):
                return "/".join(parts[: end + 1])
        return None


def _may_ship(path: str, role: Role) -> bool:
    """A manual's scripts are installed with it. Type declarations hold no code."""
    return (role == "source" and "/@types/" not in path) or (role == "documentation" and path.endswith(".js"))


def _provided_in(provided: Declared) -> str:
    return f"bundled() in {provided.file}"
