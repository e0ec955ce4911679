"""The checks of `doctor`. Each returns what it found, or raises an error that names the fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from blocks.jira import JiraBlock
from blocks.services import Services
from blocks.tree import Tree
from blocks.workqueue import WorkqueueBlock
from cve_agent.base.errors import AgentError, CollectionError, Unsupported
from cve_agent.base.http import Http
from cve_agent.base.process import run_program
from cve_agent.decisions import patch_refs
from cve_agent.decisions.facts import subject_in
from cve_agent.package.patches.programs import gnu_patch
from cve_agent.package.spec.packager import packager_of
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.forges.fix import is_url
from cve_agent.services.packaging.commits import open_clone
from cve_agent.services.packaging.git_remote import GitRemote
from cve_agent.services.packaging.layout import NAME
from cve_agent.services.tickets.ticket import Embargoed
from deployments.connection import connected, is_configured


class Missing(AgentError):
    """Something optional is not set up, and the message says what is lost without it."""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str]
    remedy: str


def checks(services: Services) -> Iterator[Check]:
    yield Check("patch", _patch, "Install GNU patch; on macOS, `brew install gpatch`.")
    yield Check("git", partial(_version, "git"), "Install git.")
    if services.workspace:
        yield Check("workspace", partial(_workspace, services), "Mend the file that the message names.")
    else:
        yield Check(
            "jira", partial(_jira, services), "Set jira.url, JIRA_TOKEN and, for Jira Cloud, JIRA_USER."
        )
        yield Check(
            "fast path",
            partial(_authors, services),
            "Add the analysis job's account to jira.analysis_authors.",
        )
    trees = services.trees()
    for tree in trees:
        yield from _checks_of(tree, services)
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


def _workspace(services: Services) -> str:
    queue, faults = services.tickets.queue(), []
    unplaced: list[str] = []
    for entry in queue:
        try:
            ticket = services.tickets.ticket(entry.key)
            local = [name for name in ticket.fixes if not is_url(name)]
            patch_refs.fetch(local, services.workspace, services.forges)
            view = services.for_subject(subject := subject_in(ticket))
            if refusal := view.place(subject).refusal:
                unplaced += [f"{entry.key}: {refusal}"] if entry.standing == "eligible" else []
            elif entry.package:
                view.builds.builds(entry.package)
                if entry.standing == "eligible" and not view.packaging.state(entry.package):
                    if near := view.tree.near_match(entry.package):
                        raise Unsupported(f"the packaging has only {near}")
                    with view.packaging.checkout(entry.package):
                        pass
        except Unsupported as absence:
            faults.append(f"{entry.key} names {entry.package}, and {absence}")
        except Embargoed:
            continue
        except CollectionError as error:
            faults.append(str(error))
    if faults:
        raise CollectionError("; ".join(dict.fromkeys(faults)))
    if unplaced:
        raise Missing("; ".join(unplaced))
    return f"{len(queue)} tickets can be read"


def _jira(services: Services) -> str:
    api = JiraBlock.from_files(services.settings, services.credentials).client()
    account = api.myself
    # Jira leaves an unknown field out of its answers, so a wrong embargo field would look like no embargo.
    listed = api.call("GET", "/field")
    known = {field.get("id") for field in listed if isinstance(field, dict)}
    if unknown := [name for name, field in services.settings.jira.fields if field not in known]:
        raise CollectionError(f"this Jira lacks the fields set in jira.fields for: {', '.join(unknown)}")
    return f"signed in as {account}"


def _authors(services: Services) -> str:
    if not services.settings.jira.analysis_authors:
        raise Missing("jira.analysis_authors is not set, so no ticket takes the fast path")
    return f"analysis by {', '.join(services.settings.jira.analysis_authors)} is trusted"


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
    services.model.text("Answer in one word.", "Say OK.")
    return f"{services.settings.model.name} answers"


def _github(services: Services) -> str:
    if not services.credentials.github_token:
        raise Missing("no token, so GitHub allows 60 API calls an hour")
    return "a token is set"


def _prefect() -> str:
    if not is_configured():
        return "no server is configured, so commands start a temporary one"
    with connected(None):
        return "the configured server answers"
