"""What code can tell of the components that the CVE names, before the model is asked."""

import re
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.investigation.claims.flaw import Component
from cve_agent.decisions.investigation.claims.versions import predates
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import Claim, Observation, Support
from cve_agent.decisions.investigation.tools import package_files, source
from cve_agent.decisions.investigation.tools.sboms import sbom_supports
from cve_agent.package.roles import role_of
from cve_agent.package.sbom.index import BUILD_ENVIRONMENT, MAX_MATCHES, Matches
from cve_agent.package.spec.plan import Dependency
from cve_agent.services.model.interface import Json

MAX_COMPONENTS = 5
_MAX_PATHS = 10
# A Release of this kind marks code from after the Version.
_SNAPSHOT = re.compile(r"git|svn|hg|snap|[0-9]{8}")
_COMPILED_IN = re.compile(r"-static\b|^\(?(?:golang|crate|npm|rust|nodejs)[(-]")
_FEATURE_SWITCH = re.compile(r"^--(?:dis|en)able-|CONFIG_")
_MINIFIED = re.compile(rb"(?m)^.{1000}")


def _sbom_matches(inquiry: Inquiry, component: Component) -> Matches:
    sbom = inquiry.case.sbom
    answers = [sbom.search(query) for query in component.sbom_queries] if sbom else []
    found = list(dict.fromkeys(hit for answer in answers for hit in answer.components))
    truncated = len(found) > MAX_MATCHES or any(answer.truncated for answer in answers)
    return Matches(components=found[:MAX_MATCHES], truncated=truncated)


def sbom_hits(inquiry: Inquiry, component: Component) -> Observation:
    sbom = inquiry.case.sbom
    if sbom is None:
        raise Unsupported("this package has no SBOM")
    matches = _sbom_matches(inquiry, component)
    rules_out = {}
    if any(map(sbom.may_ship, component.sbom_queries)):
        rules_out[Claim.COMPONENT_ABSENT] = f"the SBOM has a match for {component.name} that may ship"
    copies = [hit for hit in matches.components if hit.binary_presence == "unknown" and hit.version]
    if component.is_foreign and len({hit.version for hit in copies}) > 1:
        rules_out[Claim.FIXED] = f"the SBOM lists several versions of {component.name}"
    return Observation(
        "sbom",
        {"component": component.name, **matches.model_dump(), "is_built_nvr": inquiry.sbom_is_built},
        "partial" if matches.truncated else "success" if matches.components else "empty",
        {"components_count": len(matches.components), "sbom_nvr": sbom.nvr},
        sbom_supports(inquiry, matches),
        rules_out,
    )


def _dependencies(inquiry: Inquiry, component: Component) -> dict[str, list[Dependency]]:
    found: dict[str, list[Dependency]] = {"bundled": [], "requires": [], "build_requires": []}
    for build in inquiry.source.spec.builds:
        bundled = tuple(item for item in build.provides if item.name.startswith("bundled("))
        for tag, items in zip(found, (bundled, build.requires, build.build_requires), strict=True):
            found[tag] += [item for item in items if component.named_in(item.name)]
    return {tag: list(dict.fromkeys(items)) for tag, items in found.items()}


def spec_hits(inquiry: Inquiry, component: Component) -> Observation:
    found = _dependencies(inquiry, component)
    result: Json = {
        tag: [f"{item.name} {item.constraint}".strip()[:200] for item in items[:MAX_MATCHES]]
        for tag, items in found.items()
    }
    provenance, count = inquiry.provenance(), sum(map(len, found.values()))
    rules_out = {Claim.COMPONENT_ABSENT: f"the spec bundles or requires {component.name}"} if count else {}
    if len({item.constraint for item in found["bundled"]}) > 1:
        rules_out[Claim.FIXED] = f"the spec bundles several versions of {component.name}"
    return Observation(
        "spec",
        {"component": component.name, **result, "provenance": provenance},
        "success" if count else "empty",
        {"matches_count": count, **provenance},
        [Support(Claim.AFFECTED)] if found["bundled"] else [],
        rules_out,
    )


def surviving_copy(inquiry: Inquiry, component: Component, settings: list[Support]) -> str | None:
    """How a bundled component may still get into the build, although these settings name it."""
    found, sbom = _dependencies(inquiry, component), inquiry.case.sbom
    if sbom is not None and any(map(sbom.may_ship, component.sbom_queries)):
        return f"the SBOM has a match for {component.name} that may ship"
    if found["bundled"] or any(_COMPILED_IN.search(item.name) for item in found["build_requires"]):
        return f"the spec bundles {component.name} or compiles it in"
    files = [file for file in source.scan(inquiry).files if role_of(file.path) == "source"]
    switched_off = any(_FEATURE_SWITCH.search(setting.passage or "") for setting in settings)
    for file in files:
        # `--without-zlib` often means "use the bundled zlib".
        if component.named_in(file.path) and not switched_off:
            return f"the source holds {file.path}, which the build may use instead of the system's copy"
        if (
            file.path.endswith("js")
            and _MINIFIED.search(file.data)
            and component.pattern.search(file.data.lower())
        ):
            return f"the generated file {file.path} names {component.name}"
    return source.packed_archive(inquiry, inquiry.prepared().paths())


@dataclass(frozen=True)
class _Traces:
    paths: list[str]
    blind_spot: str | None


def _traces(inquiry: Inquiry, components: list[Component]) -> _Traces:
    packaging, complete = package_files.text_files(inquiry)
    scanned = source.scan(inquiry)
    paths = []
    for path, data in [*packaging.items(), *((file.path, file.data) for file in scanned.files)]:
        lowered = data.lower()
        if any(component.named_in(path) or component.pattern.search(lowered) for component in components):
            paths.append(path)
            if len(paths) == _MAX_PATHS:
                break
    blind = source.blind_spot(inquiry, scanned) if complete else "the packaging files are too large to search"
    return _Traces(paths, blind)


def component_scan(inquiry: Inquiry) -> Observation:
    """No single empty search shows absence. Three that agree, each without a blind spot, do."""
    sbom, components = inquiry.case.sbom, inquiry.flaw.components
    traces = _traces(inquiry, components)
    gap = traces.blind_spot
    if not (sbom and inquiry.sbom_is_built and sbom.binaries_scanned):
        gap = "there is no SBOM of the built NVR that covers its binary RPMs"
    elif any(_sbom_matches(inquiry, component).components for component in components):
        gap = "the SBOM has a match"
    absent = not (gap or traces.paths)
    provenance = inquiry.provenance()
    result = {
        "files_that_name_a_component": traces.paths,
        "absent_from_sbom_packaging_and_source": absent,
        "inconclusive_because": gap,
        "provenance": provenance,
    }
    supports = [Support(Claim.COMPONENT_ABSENT, cves=inquiry.flaw.cves)] if absent else []
    details = {"paths_count": len(traces.paths), "absent": absent, **provenance}
    return Observation("source", result, "partial" if traces.blind_spot else "success", details, supports)


def affected_ranges(inquiry: Inquiry) -> list[str]:
    return inquiry.flaw.analysis.values("affected") if inquiry.flaw.analysis else []


def version_check(inquiry: Inquiry, component: Component) -> Observation:
    """A bundled component is compared by its own versions, never by the package's."""
    ranges = affected_ranges(inquiry)
    bundled = _dependencies(inquiry, component)["bundled"]
    versions = {item.constraint.removeprefix("= ") for item in bundled}
    if component.is_package:
        versions.add(inquiry.source.nvr.version)
        about_a_part = inquiry.flaw.analysis and inquiry.flaw.analysis.is_about_bundled_code
        complete = not (about_a_part or _SNAPSHOT.search(inquiry.source.nvr.release))
    else:
        matches = _sbom_matches(inquiry, component)
        versions |= {hit.version or "" for hit in matches.components}
        exact = [hit for hit in matches.components if hit.name.lower() == component.name.lower()]
        # The buildroot's copy says nothing of one that is bundled.
        ours = any(hit.reason != BUILD_ENVIRONMENT for hit in exact)
        complete = ours and inquiry.sbom_is_built and not matches.truncated
    older = complete and all(predates(version, affected) for version in versions for affected in ranges)
    result = {"versions": sorted(versions), "affected": ranges, "all_older_than_the_flaw": older}
    supports = [Support(Claim.BELOW_RANGE)] if older else []
    return Observation("spec", result, "success", {"all_older_than_the_flaw": older}, supports)
