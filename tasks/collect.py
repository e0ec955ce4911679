"""The evidence steps that every ticket goes through. Each leaves a collection record."""

from cve_agent.package.sbom.index import SbomIndex
from cve_agent.services.builds.interface import latest
from tasks.case import Case
from tasks.step import step


def collect_identities(case: Case) -> None:
    """Which build, SBOM and packaging the ticket is about. Enough for the cache, and no large download."""
    if case.subject.package:
        find_build(case)
        find_sbom(case)
        find_packaging(case)


@step("read-ticket")
def read_ticket(case: Case) -> None:
    case.take(case.services.tickets.ticket(case.key))
    where = case.ticket.url or f"tickets/{case.key}.yaml"
    case.record("read-ticket", "success", "The ticket and its comments", url=where)


@step("find-build")
def find_build(case: Case) -> None:
    case.build = latest(case.services.builds.builds(case.package))
    if case.build:
        case.record("find-build", "success", str(case.build.nvr), source=case.build.source)
    else:
        case.record("find-build", "empty", f"No source build of {case.package} is known")


@step("find-sbom")
def find_sbom(case: Case) -> None:
    case.sbom_location = next(reversed(case.services.builds.sboms(case.package)), None)
    if case.sbom_location is None:
        case.record("find-sbom", "limitation", f"No SBOM of {case.package} is published")
    else:
        case.record("find-sbom", "success", "The newest SBOM", url=case.sbom_location.url)


@step("find-packaging")
def find_packaging(case: Case) -> None:
    case.package_state = case.services.packaging.state(case.package)
    if case.package_state:
        case.record("find-packaging", "success", f"rpms/{case.package}", digest=case.package_state)
    else:
        case.record("find-packaging", "empty", f"There is no directory rpms/{case.package}")


@step("read-sbom")
def read_sbom(case: Case) -> None:
    assert case.sbom_location
    case.sbom = sbom = SbomIndex(case.services.builds.read_sbom(case.sbom_location))
    where = case.sbom_location.url
    if sbom.nvr and case.built and sbom.nvr != str(case.built):
        case.record(
            "read-sbom", "partial", f"It describes {sbom.nvr}, not the latest build {case.built}", url=where
        )
    else:
        case.record("read-sbom", "success" if len(sbom) else "empty", f"{len(sbom)} components", url=where)
