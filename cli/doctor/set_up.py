"""The order of the checks, and those of the programs, stores and destinations."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from blocks.services import Services
from blocks.tree import Tree
from blocks.workqueue import WorkqueueBlock
from cli.doctor import feeds, sample, tracker
from cli.doctor.check import Check, Missing
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.http import Http
from cve_agent.base.process import run_program
from cve_agent.package.patches.programs import gnu_patch
from cve_agent.package.spec.packager import packager_of
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.model.interface import Request, ToolDeclaration
from cve_agent.services.packaging.commits import open_clone
from cve_agent.services.packaging.git_remote import GitRemote
from cve_agent.services.packaging.layout import NAME
from deployments.connection import connected, is_configured


def checks(services: Services, package: str | None) -> Iterator[Check]:
    yield Check("patch", _patch, "Install GNU patch; on macOS, `brew install gpatch`.")
    yield Check("git", partial(_version, "git"), "Install git.")
    yield from tracker.checks(services)
    trees = services.trees()
    for tree in trees:
        yield from _checks_of(tree, services)
    lane = sample.first_lane(services, package)
    yield from sample.checks(services, lane)
    yield from feeds.checks(services, lane.package if lane else None)
    if queued := [
        tree for tree in trees if not (services.workspace or tree.settings.packaging.is_for_branches)
    ]:
        remedy = "Set WORKQUEUE_SERVICE_URL and a WORKQUEUE_SERVICE_TOKEN that may submit `mr` work."
        yield Check("workqueue", partial(_workqueue, services, queued), remedy)
    remedy = "Set `model`, and for Gemini GOOGLE_CLOUD_PROJECT or GOOGLE_API_KEY."
    yield Check("model", partial(_model, services), remedy)
    yield Check("github", partial(_github, services), "Set GITHUB_TOKEN; it needs no permissions.")
    yield Check("store", partial(_store, services), "Check the data folder, or STORE_DATABASE_URL.")
    yield Check("prefect", _prefect, "Start that server, or unset PREFECT_API_URL.")


def _checks_of(tree: Tree, services: Services) -> Iterator[Check]:
    settings, suffix = tree.settings, f" {tree.stream}" if tree.stream else ""
    if tree.pulp:
        yield Check(f"pulp{suffix}", partial(_pulp, tree.pulp), "Check pulp.url.")
    elif settings.builds.names_store or not services.workspace:
        yield Check(f"builds{suffix}", partial(_builds, tree), "Check builds.repodata or builds.folder.")
    if tree.stream or settings.packaging.path or not services.workspace:
        remedy = "Check packaging.url or packaging.path, and the branch."
        yield Check(f"packaging{suffix}", partial(_packaging, tree), remedy)
    if settings.packaging.is_for_branches:
        remedy = "Name a git checkout in packaging.path, or set packaging.destination: workqueue."
        yield Check(f"branches{suffix}", partial(_branches, tree), remedy)


def _store(services: Services) -> str:
    return f"{len(services.store.queued())} open tickets have a result"


def _version(program: str) -> str:
    return (
        run_program([program, "--version"], cwd=Path.cwd()).stdout.decode(errors="replace").partition("\n")[0]
    )


def _patch() -> str:
    version = _version(gnu_patch())
    if "GNU" not in version:
        raise Unsupported(f"{version} is not GNU patch")
    return version


def _pulp(pulp: PulpSettings) -> str:
    Http().get(f"{pulp.url}/{re.sub(r'[^/]*{letter}.*', '', pulp.source_path)}")
    return f"{pulp.url} answers"


def _builds(tree: Tree) -> str:
    if not tree.settings.builds.names_store:
        raise Missing("none are configured, so a clear speaks of the packaging and names no build")
    # Any name makes the store read its whole list.
    tree.builds(lambda _: None).builds("rpm")
    return "the list of builds can be read"


def _packaging(tree: Tree) -> str:
    tree.require(submit_mr=False)
    settings = tree.settings.packaging
    if NAME in (place := str(tree.work_trees.root) if tree.work_trees else settings.url):
        raise Missing(f"{place} is another for each package, so only a ticket's run can check it")
    if tree.work_trees is None:
        head = GitRemote(settings.url, settings.remote_branch).head()
        return f"{settings.remote_branch} is at {head.decode()[:12]}"
    with open_clone(tree.work_trees.root, {}, settings.branch) as clone:
        if clone:
            return f"{settings.branch or 'the work tree'} of {place} is at {clone.head().decode()[:12]}"
    if checkouts := tree.work_trees.nested():
        return f"{place} holds {len(checkouts)} checkouts"
    if settings.branch:
        raise CollectionError(f"{place} is not the top of a git repository, so it has no {settings.branch}")
    return f"{place} is a folder"


def _branches(tree: Tree) -> str:
    first = next(iter(tree.repositories()), None)
    return f"--submit-mr commits as {packager_of(tree.settings.build, first)}"


def _workqueue(services: Services, trees: list[Tree]) -> str:
    if not (services.settings.workqueue.url or services.credentials.workqueue_service_token):
        raise Missing("not set up, so --submit-mr cannot be used")
    for tree in trees:
        tree.workqueue()
    WorkqueueBlock.from_files(services.settings, services.credentials).client().whoami()
    return "the token is accepted"


def _model(services: Services) -> str:
    if services.model is None or services.settings.model is None:
        raise Missing("none is configured, so tickets that need judgement go to a person")
    # With a tool, as in a run: some servers take plain text and refuse tools.
    tool = ToolDeclaration("ready", "Says that you are ready.", {"type": "object", "properties": {}})
    reply = services.model.send(Request("Be brief.", "Call the tool.", tools=[tool]))
    if reply.finish != "complete" or not reply.calls:
        raise Missing(f"{services.settings.model.name} answers, but did not call a tool ({reply.reason})")
    return f"{services.settings.model.name} answers, and calls tools"


def _github(services: Services) -> str:
    if not services.credentials.github_token:
        raise Missing("no token, so GitHub allows 60 API calls an hour")
    return "a token is set"


def _prefect() -> str:
    if not is_configured():
        return "no server is configured, so commands start a temporary one"
    with connected(None):
        return "the configured server answers"
