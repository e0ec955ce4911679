"""The model's investigation, with a task run for each of its model calls and tool calls."""

import logging
from functools import partial
from typing import Any

from cve_agent.decisions.investigation import case as inquiry
from cve_agent.decisions.investigation.run import investigate
from cve_agent.decisions.investigation.steps import Step
from cve_agent.decisions.origin import upstream_of
from cve_agent.services.model.client import ModelClient
from tasks.case import Case
from tasks.fixes import Fetched
from tasks.limits import model_slot
from tasks.step import run_step

log = logging.getLogger(f"cve_agent.{__name__}")


def ask_model(
    case: Case, model: ModelClient, fetched: Fetched | None, obstacle: str | None
) -> inquiry.Finding:
    """`obstacle` is why code set aside the commits that were named or found."""
    services = case.services
    known = None
    if fetched:
        known = inquiry.KnownFix(fetched.origin, fetched.links, fetched.fixes, fetched.incomplete)
    question = inquiry.Case(
        facts=case.facts(),
        settings=case.settings,
        builds=services.builds,
        forges=services.forges,
        source=lambda: case.source,
        upstream=lambda: upstream_of(case.source, case.settings.forges),
        sbom=case.sbom,
        known_fix=known,
        fix_obstacle=obstacle,
        advisories=case.advisories,
    )
    try:
        finding = investigate(question, model, partial(_as_task, case))
    except inquiry.InvestigationAborted as aborted:
        case.records += aborted.records
        aborted.step = "investigate"
        raise
    case.records += finding.records
    return finding


def _as_task(case: Case, step: Step[Any]) -> None:
    work = partial(_call_model, case, step) if step.kind == "model" else step.run
    run_step(step.name.replace("_", "-"), work)


def _call_model(case: Case, step: Step[Any]) -> None:
    budget = case.services.budget
    with model_slot(case.settings.limits):
        budget.check()
        report = step.run()
        budget.charge(report.usage)
    case.usage += report.usage
    details = ", ".join(f"{name}: {value}" for name, value in report.details.items())
    log.info("%s cost $%.4f; %s", step.name, report.usage.cost_usd, details)
