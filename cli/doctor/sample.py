"""Follows one package through every service that its ticket would need."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from blocks.services import Services
from cli.doctor.check import Check, Missing
from cve_agent.base.errors import AgentError, CollectionError, Unsupported
from cve_agent.decisions.origin import origin_of
from cve_agent.decisions.streams import Lane
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.upstream.address import checked_remote
from cve_agent.remedies.upstream.cache import kept_history
from cve_agent.services.builds.interface import latest
from cve_agent.services.forges.links import commit_link

_COMMITS = 5


def first_lane(services: Services, package: str | None) -> Lane | None:
    """That of the package in the default stream, or else of the first ticket that has one."""
    if package:
        return services.streams.lane(package, None) or Lane(package, next(iter(services.streams.known), None))
    try:
        queue = sorted(services.tickets.queue(), key=lambda entry: entry.standing != "eligible")
    except AgentError:
        return None  # The tracker's own check reports it.
    lanes = (services.streams.lane(entry.package, entry.stream) for entry in queue)
    return next(filter(None, lanes), None)


def checks(services: Services, lane: Lane | None) -> Iterator[Check]:
    if lane is None:
        yield Check("package", _no_package, "Name one with --package.")
        return

    def on_it(step: Callable[[Services, str], str]) -> Callable[[], str]:
        return lambda: step(services.for_lane(lane), lane.package)

    credentials, in_workspace = services.credentials, services.workspace
    yield Check("package", on_it(_source), "Check the packaging's layout, and packaging.lookaside_url.")
    remedy = (
        "Check builds.yaml, and put the source RPM in srpms/."
        if in_workspace
        else "Check `pulp` or `builds`."
    )
    yield Check("build", on_it(_build), remedy)
    yield Check("sbom", on_it(_sbom), "Put it in sboms/." if in_workspace else "Check pulp.sbom_path.")
    is_public = not (services.settings.forges.hosts or credentials.github_token or credentials.gitlab_token)
    remedy = "Check forges.upstreams, forges.hosts, GITHUB_TOKEN and GITLAB_TOKEN."
    yield Check("upstream", on_it(_upstream), remedy, is_optional=is_public)


def _no_package() -> str:
    raise Missing("no ticket names one, so no archive, build, SBOM or forge was read")


@contextmanager
def _opened(view: Services, package: str) -> Iterator[PackageSource]:
    try:
        with (
            view.packaging.checkout(package) as checkout,
            PackageSource(checkout, view.settings.build, view.settings.source) as source,
        ):
            yield source
    except Unsupported as reason:
        # A limit of this package, and no fault of the set-up.
        raise Missing(f"{package}: {reason}") from None


def _source(view: Services, package: str) -> str:
    with _opened(view, package) as source:
        return f"{package} {source.spec.builds[0].version} unpacks to {len(source.paths())} files"


def _build(view: Services, package: str) -> str:
    if not view.builds.has_builds:
        return "none are on record, so results speak of the packaging"
    if (build := latest(view.builds.builds(package))) is None:
        raise Missing(f"no source RPM of {package} is listed")
    if (header := view.builds.source_rpm(build)) is None:
        raise Missing(f"{build.nvr} is listed, but its header cannot be read, so only dates can be compared")
    return f"the header of {build.nvr} lists {len(header.digests)} files"


def _sbom(view: Services, package: str) -> str:
    if not (sboms := view.builds.sboms(package)):
        raise Missing(f"{package} has none, so no bundled component can be shown to be absent")
    sbom = SbomIndex(view.builds.read_sbom(sboms[-1]))
    return f"that of {sbom.nvr or package} lists {len(sbom)} components"


def _upstream(view: Services, package: str) -> str:
    """A few commits by git, and the newest as a patch and through the forge's API."""
    settings = view.settings
    if "history" not in settings.discovery.sources:
        return "not read, as discovery.sources lacks `history`"
    with _opened(view, package) as source:
        known = origin_of(source, settings.forges).upstream.repositories
        home = next((repository for repository in known if repository.forge), None)
        if not (home and home.forge):
            raise Unsupported("no repository of it is known on an allowed forge")
        shallow = settings.discovery.model_copy(update={"history_depth": _COMMITS, "cache_minutes": 0})
        with kept_history(checked_remote(home.url, settings.forges), shallow) as history:
            newest = history.query("rev-list", "-1", "--no-merges", "refs/remotes/default") or b""
        link = commit_link(home.url, home.forge, newest.decode().strip())
        view.forges.fixes([link])
    # Only these two say through their API which branches hold a commit.
    if home.forge in ("github", "gitlab") and (taken := view.forges.taken(link)).answer != "yes":
        raise CollectionError(f"the API of {link.host} does not confirm {link.url}: {taken.detail}")
    return f"{link.url} was fetched"
