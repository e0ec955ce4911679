"""Puts the agent's blocks, limits and crash automation on a Prefect server. Safe to repeat."""

import hashlib
import logging
from datetime import timedelta

from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound
from prefect.variables import Variable
from pydantic import SecretStr

from blocks.base import ServiceBlock
from blocks.services import Services
from blocks.setup import BLOCK_TYPES
from cve_agent.settings import Settings
from deployments.connection import HEARTBEAT_SECONDS
from tasks.limits import ensure_limits
from tasks.runs import WATCHED_TAG

log = logging.getLogger(f"cve_agent.{__name__}")
DEFAULT_BLOCKS = "default"
_AUTOMATION = "cve-agent: mark silent runs as crashed"
_MISSED_HEARTBEATS = 3


def register(services: Services, name: str) -> None:
    variable = f"cve-agent-blocks-{name}"
    before: object = Variable.get(variable, default={})
    assert isinstance(before, dict)
    now: dict[str, str] = {}
    for block_type in BLOCK_TYPES:
        given = block_type.from_files(services.settings, services.credentials)
        # A section that was removed from the file is a change; a secret that this shell lacks is not.
        now |= {
            field: _digest(value)
            for field, value in given.values().items()
            if value is not None or field in Settings.model_fields
        }
        _save(given, name, changed={field for field in now if now[field] != before.get(field)})
    Variable.set(variable, {**before, **now}, overwrite=True)
    ensure_limits(services.settings.limits)
    _watch_heartbeats()


def _save(given: ServiceBlock, name: str, changed: set[str]) -> None:
    """An edit made in the UI stands until the file or the environment changes that same field."""
    block_type = type(given)
    with get_client(sync_client=True) as client:
        try:
            saved = client.read_block_document_by_name(name, block_type.get_block_type_slug()).data
        except ObjectNotFound:
            given.save(name)
            return
    if updates := {field: value for field, value in given.values().items() if field in changed}:
        block_type(**{**saved, **updates}).save(name, overwrite=True)
        log.info("updated %s in the %s block", ", ".join(updates), block_type.get_block_type_name())


def _digest(value: object) -> str:
    """Long enough to notice a change, and too short to confirm a guess at a secret."""
    text = value.get_secret_value() if isinstance(value, SecretStr) else repr(value)
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def _watch_heartbeats() -> None:
    """A run whose process or worker was killed cannot report its own end."""
    ends = ("Completed", "Failed", "Crashed", "Cancelled", "TimedOut")
    automation = AutomationCore(
        name=_AUTOMATION,
        trigger=EventTrigger(
            match={"prefect.resource.id": "prefect.flow-run.*"},
            match_related={
                "prefect.resource.role": "tag",
                "prefect.resource.id": f"prefect.tag.{WATCHED_TAG}",
            },
            after={"prefect.flow-run.heartbeat"},
            expect={"prefect.flow-run.heartbeat", *(f"prefect.flow-run.{end}" for end in ends)},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=timedelta(seconds=_MISSED_HEARTBEATS * HEARTBEAT_SECONDS),
        ),
        actions=[
            ChangeFlowRunState(state=StateType.CRASHED, message="Its process stopped sending heartbeats.")
        ],
    )
    with get_client(sync_client=True) as client:
        if not client.read_automations_by_name(_AUTOMATION):
            client.create_automation(automation)
