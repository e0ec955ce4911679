"""The model's investigation: one task, since the source lives in memory, and one below it for each call."""

import logging
from contextlib import suppress
from functools import cache, partial
from typing import Any

from prefect import Task, task

from blocks.services import current_services
from cve_agent.base.errors import Unsupported
from cve_agent.decisions import patch_refs
from cve_agent.decisions.facts import Facts
from cve_agent.decisions.investigation import run
from cve_agent.decisions.investigation.question import Finding, Question
from cve_agent.decisions.investigation.steps import Step
from cve_agent.decisions.origin import Origin
from cve_agent.decisions.proof import Inspection
from cve_agent.decisions.vetting import VettedFix
from cve_agent.services.feeds.advisory import Advisory
from tasks.limits import model_slot
from tasks.package import SbomRef, sbom_of, source_of
from tasks.policy import separate_steps, step

log = logging.getLogger(f"cve_agent.{__name__}")


@task(**step("investigate", retried=False))
def investigate(
    facts: Facts, origin: Origin, found: Inspection, sbom: SbomRef | None, advisories: list[Advisory]
) -> Finding:
    services, source = current_services(), None
    assert services.model
    with suppress(Unsupported):
        source = source_of(facts.revision)
    refs = found.fix.patches if isinstance(found.fix, VettedFix) else ()
    question = Question(
        facts=facts,
        origin=origin,
        found=found,
        patches=patch_refs.load(refs, services.workspace, services.forges),
        advisories=advisories,
        source=source,
        sbom=sbom_of(sbom),
        settings=services.settings.investigation,
        builds=services.builds,
        forges=services.forges,
        discovery=services.discovery,
        discovery_settings=services.settings.discovery,
    )
    with separate_steps():
        return run.investigate(question, services.model, partial(_as_task, facts.ticket.key))


@task(**step("call-model"))
def call_model(key: str, call: Step[Any]) -> None:
    services = current_services()
    with model_slot(services.settings.limits):
        services.budget.check()
        # An embargo may begin between two calls, or while this one waited for its slot.
        services.require_public(key)
        report = call.run()
        services.budget.charge(report.usage)
    details = ", ".join(f"{name}: {value}" for name, value in report.details.items())
    log.info("%s cost $%.4f; %s", call.name, report.usage.cost_usd, details)


@task(**step("call-tool"))
def call_tool(_key: str, call: Step[Any]) -> None:
    current_services()
    call.run()


def _as_task(key: str, call: Step[Any]) -> None:
    _named(call.kind, call.name.replace("_", "-"))(key, call)


@cache
def _named(kind: str, name: str) -> Task[[str, Step[Any]], None]:
    return (call_model if kind == "model" else call_tool).with_options(task_run_name=name)
