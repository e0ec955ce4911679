"""Searches this package's SBOM, and looks up another package in its own."""

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import EITHER_WAY, Observation, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.package.sbom.index import Matches, SbomIndex
from cve_agent.services.builds.interface import latest
from cve_agent.services.model.interface import Json


class Lookup(Section):
    package: text.Name
    """The name of a source package."""
    component: text.Name | None = None
    """What to look for in its SBOM, if not the package's own name."""


def search_sbom(inquiry: Inquiry, arguments: text.Query) -> Observation:
    """Find components in this package's SBOM by name or package URL. Only `present` shows that one ships."""
    if inquiry.question.sbom is None:
        raise Unsupported("this package has no SBOM")
    matches = inquiry.question.sbom.search(arguments.query)
    result = {
        **matches.model_dump(),
        "sbom_nvr": inquiry.question.sbom.nvr,
        "is_built_nvr": inquiry.sbom_is_built,
    }
    return _observed(result, matches, is_current=inquiry.sbom_is_built)


def lookup_shipped_package(inquiry: Inquiry, arguments: Lookup) -> Observation:
    """Look up another source package's latest build and SBOM. One of three package lookups."""
    inquiry.require_lookup_budget()
    if not PACKAGE_NAME.fullmatch(arguments.package):
        return refusal("sbom", "that is not a package name", final=False)
    store = inquiry.question.builds
    build, locations = latest(store.builds(arguments.package)), store.sboms(arguments.package)
    sbom = SbomIndex(store.read_sbom(locations[-1])) if locations else None
    inquiry.lookups_left -= 1
    none = Matches(components=[], truncated=False)
    matches = sbom.search(arguments.component or arguments.package) if sbom else none
    result = {
        **matches.model_dump(),
        "nvr": str(build.nvr) if build else None,
        "sbom_nvr": sbom.nvr if sbom else None,
        "sbom_url": locations[-1].url if locations else None,
    }
    if not matches.components:
        result["binary_presence"] = "unknown"
    return _observed(result, matches, is_current=bool(sbom and build and sbom.nvr == str(build.nvr)))


def _observed(result: Json, matches: Matches, *, is_current: bool) -> Observation:
    details = {key: result[key] for key in ("nvr", "sbom_nvr", "sbom_url") if result.get(key)}
    details["components_count"] = len(matches.components)
    # Scanners miss compiled-in and minified code, so only a hit that ships shows anything.
    ships = is_current and any(hit.binary_presence == "present" for hit in matches.components)
    outcome = text.outcome(result, bool(matches.components))
    return Observation("sbom", result, outcome, details, EITHER_WAY if ships else ())
