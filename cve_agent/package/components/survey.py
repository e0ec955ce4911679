"""What a package holds of a component, and whether that proves it absent or outside the affected ranges."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from cve_agent.base.errors import Unsupported
from cve_agent.base.schema import Record
from cve_agent.base.versions import Range, parse_ranges
from cve_agent.package.components.contents import Contents
from cve_agent.package.components.copies import Copy, shares_major
from cve_agent.package.components.findings import Findings
from cve_agent.package.components.lines import why_line_is_left_out
from cve_agent.package.components.names import Names
from cve_agent.package.components.search import Search, search
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource

__all__ = ["Copy", "Survey", "survey", "surveys"]
_MAX_TRACES = 5


class Survey(Record):
    name: str
    is_package: bool = False
    """It is the package itself."""
    copies: list[Copy] = []
    ships: bool = False
    """It is shown to ship, by the SBOM or by `bundled()`. False shows nothing."""
    traces: list[str] = []
    """A few places that name it."""
    blind_spot: str | None = None
    """Why the survey may have missed something. It blocks both proofs."""
    presence_doubt: str | None = None
    """Why it may be built in although nothing names it."""
    version_doubt: str | None = None
    """Why `copies` may not describe all of its code that ships."""
    package_doubt: str | None = "it is not a Go package of a vendored module"
    """Why it is not shown to be a Go package that every copy of its module is vendored without."""
    carrier: str | None = None
    """For a whole golang.org/x module: how the package uses the standard library's copy of a part of it."""
    bundles: list[Copy] = []
    """For the package itself: the other projects in it, whose ranges a ticket may give under its name."""

    def why_not_absent(self) -> str | None:
        """None if the component is proved absent."""
        if self.is_package:
            return f"{self.name} is the package itself"
        if self.copies:
            return f"the package holds {self.name}: {self.copies[0]}"
        if self.traces:
            return f"{self.name} is named in {', '.join(self.traces)}"
        return self.presence_doubt or self.blind_spot or self.why_in_go_itself()

    def why_in_go_itself(self) -> str | None:
        return self.carrier and (
            f"the Go standard library has its own copy of a part of {self.name}, {self.carrier},"
            " and nothing shows that the flaw is in another part"
        )

    def why_not_left_out(self) -> str | None:
        """None if it is proved to be a Go package that is not vendored, although its module is."""
        return self.package_doubt or self.version_doubt or self.blind_spot

    def why_not_outside(self, ranges: Sequence[str]) -> str | None:
        """None if every copy is proved to be outside every range. `ranges` are `Affected:` values."""
        affected: list[Range] = []
        for text in ranges:
            if (branches := parse_ranges(text)) is None:
                return f"the affected range `{text[:200]}` is not understood"
            affected += branches
        if not affected:
            return "no affected range is stated"
        if not self.copies:
            return self.blind_spot or f"no copy of {self.name} with a version was found"
        if reason := next(filter(None, (copy.why_not_outside(affected) for copy in self.copies)), None):
            return f"{self.name}: {reason}"
        doubt = self.version_doubt or self.blind_spot or self.why_in_go_itself()
        return doubt or self._about_a_bundle(affected) or self._line_left_out(affected)

    def _line_left_out(self, affected: list[Range]) -> str | None:
        for copy in self.copies:
            if reason := why_line_is_left_out(copy.version or "", affected, copy.ecosystem):
                return f"{self.name}: {copy} {reason}"
        return None

    def _about_a_bundle(self, affected: list[Range]) -> str | None:
        fits_package = shares_major(self.copies[0].version or "", affected)
        for bundle in self.bundles:
            version = bundle.version or ""
            # Among hundreds of modules, some always share the package's major version.
            fits_better = not fits_package or (not bundle.ecosystem and shares_major(version, affected))
            if fits_better and any(each.holds(version, bundle.ecosystem) is not False for each in affected):
                return f"the affected range may be that of the bundled {bundle.where}, not of {self.name}"
        return None


def survey(
    name: str, package: str, source: PackageSource, sbom: SbomIndex | None, built_nvr: str | None
) -> Survey:
    return surveys([name], package, source, sbom, built_nvr)[0]


def surveys(
    names: Sequence[str], package: str, source: PackageSource, sbom: SbomIndex | None, built_nvr: str | None
) -> list[Survey]:
    """One for each name as a ticket gives it, from one pass over the source. Raises CollectionError."""
    contents = Contents(package, source, sbom, built_nvr)
    found = [Findings(Names(name), contents) for name in names]
    try:
        foreign = [each.names for each in found if not each.is_package]
        searched = search(contents, foreign) if foreign else None
        return [_survey(name, each, searched) for name, each in zip(names, found, strict=True)]
    except Unsupported as error:
        reason = f"the source cannot be prepared: {error}"
        return [_unprepared(name, each, reason) for name, each in zip(names, found, strict=True)]


def _survey(name: str, found: Findings, searched: Search | None) -> Survey:
    if found.is_package or searched is None:
        return Survey(
            name=name,
            is_package=True,
            copies=[found.own_copy(), *found.copies()],
            ships=found.ships(),
            version_doubt=next(found.own_version_doubts(), None),
            bundles=found.bundles(),
        )
    mentions = searched.mentions[found.names]
    copies = found.copies()
    surveyed = Survey(
        name=name,
        copies=copies,
        ships=found.ships(),
        traces=list(dict.fromkeys([*found.declarations(), *mentions.files]))[:_MAX_TRACES],
        blind_spot=next(chain(found.blind_spots(), searched.blind_spots), None),
        carrier=mentions.carrier,
        presence_doubt=next(found.presence_doubts(), None),
        version_doubt=next(found.version_doubts(mentions), None) if copies else None,
    )
    if not copies:
        return surveyed
    return surveyed.model_copy(update={"package_doubt": next(found.package_doubts(mentions), None)})


def _unprepared(name: str, found: Findings, reason: str) -> Survey:
    """What the SBOM and the spec show still counts against a clear."""
    is_package, ships = found.names.component.is_package(found.contents.package, ""), False
    with suppress(Unsupported):
        ships = found.ships()
    return Survey(name=name, is_package=is_package, ships=ships, blind_spot=reason)
