"""Digests of everything that can change a ticket's answer."""

import hashlib
from functools import cache
from pathlib import Path

import cve_agent
from cve_agent.base.files import digest_of
from cve_agent.reporting.comment import is_recommendation
from cve_agent.services.tickets.ticket import Ticket
from cve_agent.settings import Settings

# These sections say how a run is carried out, or where its writes go.
_BESIDE_THE_ANSWER = {"workqueue", "retry", "limits", "triage"}
_DECIDING_CODE = ("cve_agent", "tasks", "flows")


def statements_digest(ticket: Ticket) -> str:
    """What people and the analysis job have said. The agent's own writes leave it unchanged."""
    comments = [(item.body, item.trusted) for item in ticket.comments if not is_recommendation(item)]
    stated = ticket.model_dump(include={"summary", "description", "affected_components", "affected", "fixes"})
    return digest_of(stated, comments)


def workflow_digest(ticket: Ticket) -> str:
    return digest_of(sorted(ticket.labels), ticket.status, ticket.resolution, ticket.fixed_in_build)


def method_digest(settings: Settings) -> str:
    """The settings, the model and the agent's own code, which includes the prompt."""
    return digest_of(settings.model_dump(mode="json", exclude=_BESIDE_THE_ANSWER), _code_digest())


@cache
def _code_digest() -> str:
    digest = hashlib.sha256()
    for folder in _DECIDING_CODE:
        for path in sorted((Path(cve_agent.__file__).parents[1] / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
