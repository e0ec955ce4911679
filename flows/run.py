"""One ticket: collect, decide or recall, write."""

import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from pydantic import BaseModel, Field

from blocks.services import Services, open_services
from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import TICKET_KEY, ticket_key
from cve_agent.base.logs import log_scope, name_package
from cve_agent.decisions.budget import BudgetSpent
from cve_agent.decisions.options import Options
from cve_agent.reporting.sweep_report import TicketOutcome, Write
from cve_agent.reporting.work_item import work_item
from cve_agent.result import InvestigationResult
from cve_agent.services.tickets.ticket import Embargoed
from flows.analysis import judge, prepare_cited
from flows.boundary import failed, foreseeable
from flows.parameters import BlockName, ConfigFile, PostComment, SubmitMr, Workspace
from tasks.artifacts import publish_ticket
from tasks.cache import Entry, cache_of, recall
from tasks.case import Case
from tasks.collect import collect_identities, read_ticket
from tasks.failures import embargoed, failure
from tasks.limits import ticket_slot
from tasks.queue import with_priority
from tasks.runs import add_tag
from tasks.writes import PREPARATIONS, PackageChanged, TicketClosed, write_all

log = logging.getLogger(f"cve_agent.{__name__}")


class FromSweep(BaseModel):
    siblings: list[Annotated[str, Field(pattern=f"^{TICKET_KEY.pattern}$")]] = []
    grouped: bool = False


@flow(name="run", flow_run_name="{key}", persist_result=False)
@foreseeable
def run(
    key: Annotated[
        str,
        Field(
            description="The ticket: HUM-1234, 1234 or its browse URL.",
            pattern=r"^\s*(https?://\S+/browse/)?([A-Za-z][A-Za-z0-9_]*-)?[0-9]+([/?#]\S*)?\s*$",
        ),
    ],
    post_comment: PostComment = False,
    submit_mr: SubmitMr = False,
    refresh: Annotated[bool, Field(description="Decide again, even if a result is cached.")] = False,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
    from_sweep: Annotated[FromSweep | None, Field(description="Set by a sweep. Leave it empty.")] = None,
) -> TicketOutcome | State:
    """Decide one CVE ticket, and prepare its backport if one can be verified."""
    role = from_sweep or FromSweep()
    with open_services(config, workspace, blocks) as services:
        services.require(submit_mr=submit_mr)
        key = ticket_key(key, services.settings.jira.project)
        job = _Job(Options(post_comment, submit_mr, refresh, role.grouped), role.siblings)
        with log_scope(key), ticket_slot([key], services.settings.limits):
            outcome = _settle(services, key, job)
        outcome = outcome.model_copy(
            update={"cached": job.cached, "writes": job.written.get(key, []), "flow_run": flow_run.id}
        )
        publish_ticket(outcome, services.tracker_url)
    return failed(outcome, outcome.error) if outcome.error else outcome


@dataclass
class _Job:
    options: Options
    siblings: list[str]
    cached: bool = False
    written: dict[str, list[Write]] = field(default_factory=dict)


def _settle(services: Services, key: str, job: _Job, preparations: int = PREPARATIONS) -> TicketOutcome:
    with Case(services, key) as case:
        result = None
        try:
            read_ticket(case)
            add_tag(case.subject.package)
            name_package(case.subject.package)
            collect_identities(case)
            log.info("collected facts for %s", key)
            entry = _decide(case, job)
            result = with_priority(services, entry.result)
            log.info("%s%s", result.label, " (cached)" if job.cached else "")
            _write(case, entry, result, job)
        except Embargoed:
            return embargoed(key)
        except BudgetSpent as cap:
            result = case.result(f"The ticket needs the model, but {cap}.", "Sweep again; it stays eligible.")
        except TicketClosed as closed:
            log.warning(closed)
        except PackageChanged as change:
            if preparations == 1:
                return failure(case, change.as_failure(), result)
            log.warning("%s; preparing it again", change)
            return _settle(services, key, job, preparations - 1)
        except CollectionError as error:
            return failure(case, error, result)
    return TicketOutcome(ticket=key, result=result)


def _decide(case: Case, job: _Job) -> Entry:
    """The cache also lets a retried run go on from where it failed, without asking the model again."""
    cache, entry = cache_of(case.services), recall(case)
    if entry is None or (job.options.refresh and entry.flow_run != flow_run.id):
        result, cited = judge(case)
        result = result.revised(evidence_digest=case.evidence_digest)
        now = datetime.now(UTC)
        entry = Entry(
            fingerprint=case.fingerprint, result=result, unprepared=cited, stored=now, flow_run=flow_run.id
        )
        cache.write(case.key, entry)
    else:
        job.cached = not entry.unprepared
    if entry.unprepared:
        result = prepare_cited(case, entry.result, entry.unprepared)
        entry = entry.model_copy(update={"result": result, "unprepared": []})
        cache.write(case.key, entry)
    return entry


def _write(case: Case, entry: Entry, result: InvestigationResult, job: _Job) -> None:
    if job.options.leaves_to_group(result):
        return
    item = None
    if job.options.submit_mr and result.file_actions:
        item = work_item([result], case.settings.workqueue, siblings=job.siblings)
    write_all(
        case.services,
        [result],
        job.written,
        post_comment=job.options.post_comment,
        item=item,
        package_state=case.package_state,
    )
    if item:
        cache_of(case.services).write(case.key, entry.model_copy(update={"submitted": item.idempotency_key}))
