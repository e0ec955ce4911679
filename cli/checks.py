"""The checks of `doctor`. Each returns what it found, or raises an error that names the fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from blocks.jira import JiraBlock
from blocks.services import Services
from blocks.workqueue import WorkqueueBlock
from cve_agent.base.errors import AgentError, CollectionError, Unsupported
from cve_agent.base.http import Http
from cve_agent.base.process import run_program
from cve_agent.decisions import patch_refs
from cve_agent.package.patches.programs import gnu_patch
from cve_agent.services.forges.fix import is_url
from cve_agent.services.packaging.git_remote import GitRemote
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
        yield Check("pulp", partial(_pulp, services), "Check pulp.url.")
        yield Check("packaging", partial(_packaging, services), "Check packaging.url and packaging.branch.")
        remedy = "Set WORKQUEUE_SERVICE_URL and a WORKQUEUE_SERVICE_TOKEN that may submit `mr` work."
        yield Check("workqueue", partial(_workqueue, services), remedy)
    remedy = "Set `model`, and for Gemini GOOGLE_CLOUD_PROJECT or GOOGLE_API_KEY."
    yield Check("model", partial(_model, services), remedy)
    yield Check("github", partial(_github, services), "Set GITHUB_TOKEN; it needs no permissions.")
    yield Check("store", partial(_store, services), "Check the data folder, or STORE_DATABASE_URL.")
    yield Check("prefect", _prefect, "Start that server, or unset PREFECT_API_URL.")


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
    for entry in queue:
        try:
            local = [name for name in services.tickets.ticket(entry.key).fixes if not is_url(name)]
            patch_refs.fetch(local, services.workspace, services.forges)
            if entry.package:
                services.builds.builds(entry.package)
                if entry.standing == "eligible" and not services.packaging.state(entry.package):
                    faults.append(f"{entry.key} names {entry.package}, and there is no rpms/{entry.package}")
        except Embargoed:
            continue
        except CollectionError as error:
            faults.append(str(error))
    if faults:
        raise CollectionError("; ".join(dict.fromkeys(faults)))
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


def _pulp(services: Services) -> str:
    pulp = services.settings.pulp
    Http().get(f"{pulp.url}/{re.sub(r'[^/]*{letter}.*', '', pulp.source_path)}")
    return f"{pulp.url} answers"


def _packaging(services: Services) -> str:
    settings = services.settings.packaging
    return f"{settings.branch} is at {GitRemote(settings.url, settings.branch).head().decode()[:12]}"


def _workqueue(services: Services) -> str:
    if not (services.settings.workqueue.url or services.credentials.workqueue_service_token):
        raise Missing("not set up, so --submit-mr cannot be used")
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
