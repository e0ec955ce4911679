"""Resolved tickets: rewind each, investigate it afresh, and compare with what people decided."""

import logging
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from prefect import flow, task
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import Services, Stopped, current_services, open_services, using
from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.logs import log_scope, name_package
from cve_agent.decisions.facts import subject_in
from cve_agent.decisions.options import DEFAULT_WORKERS
from cve_agent.decisions.recall import has_other_code
from cve_agent.reporting.evaluation.baseline import compared, read_baseline
from cve_agent.reporting.evaluation.decision import (
    ENDINGS,
    disposition_of,
    is_end_of_life,
    route_by_review,
    route_of,
)
from cve_agent.reporting.evaluation.placing import placed
from cve_agent.reporting.evaluation.report import EvalReport, eval_report
from cve_agent.reporting.evaluation.rewind import Rewound, rewind
from cve_agent.reporting.evaluation.score import Exclusion, Score
from cve_agent.reporting.evaluation.ticket_list import distinct_keys, read_ticket_list
from cve_agent.result import InvestigationResult
from cve_agent.services.tickets.ticket import Embargoed
from flows.boundary import failed, foreseeable
from flows.decide import collect, decide, prepare_cited
from flows.dispatch import broken
from flows.parameters import BlockName, ConfigFile, Workers, Workspace
from tasks.collect import read_ticket, reread
from tasks.evaluation import find_fix_builds, find_reviewed, read_changelog, read_review, show_evaluation
from tasks.evaluation_past import Confined, with_keys_from_git
from tasks.fan_out import fan_out
from tasks.limits import ticket_slot
from tasks.policy import separate_steps, step

log = logging.getLogger(f"cve_agent.{__name__}")


@flow(name="eval", persist_result=False)
@foreseeable
def evaluate(
    file: Annotated[
        str | None, Field(description="A text file on the worker that names resolved tickets, one per line.")
    ] = None,
    tickets: Annotated[list[str] | None, Field(description="Tickets to score, besides the file's.")] = None,
    replay: Annotated[
        bool, Field(description="Also take the build, the SBOM and the packaging as they were at the cutoff.")
    ] = False,
    baseline: Annotated[
        str | None, Field(description="An earlier JSON report on the worker, to compare with.")
    ] = None,
    workers: Workers = DEFAULT_WORKERS,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
    reviewed: Annotated[
        bool, Field(description="Also score every ticket that has a reviewer's verdict or approval.")
    ] = False,
) -> EvalReport | State:
    """Score the agent against resolved tickets, as of the day that each was decided. It writes nothing."""
    with open_services(config, workspace, blocks) as services:
        services.require()
        project, model = services.settings.jira.project, services.model and services.settings.model
        listed = read_ticket_list(Path(file), project) if file else []
        keys = distinct_keys([*listed, *(tickets or []), *(find_reviewed() if reviewed else [])], project)
        if not keys:
            raise InputError(
                "no ticket has been reviewed"
                if reviewed
                else "no ticket is named; fill in `file` or `tickets`"
            )
        earlier = read_baseline(Path(baseline)) if baseline else None
        outcomes = fan_out(score_ticket, [{"key": key, "replay": replay} for key in keys], workers, "tickets")
        report = eval_report(outcomes, replay=replay, model=model.name if model else None)
        report = compared(report, earlier) if earlier else report
        show_evaluation(report)
    if errors := [score.ticket for score in report.failed]:
        return failed(report, f"{len(errors)} of {len(keys)} tickets failed: {', '.join(errors)}")
    return report


@task(**step("score-ticket", retried=False))
def score_ticket(key: str, replay: bool) -> Score | Exclusion:
    services = current_services()
    trial = _Trial(services, replay, key)
    with log_scope(key):
        try:
            with ticket_slot([], services.settings.limits), separate_steps():
                return trial.run()
        except Stopped:
            raise
        except Embargoed:
            return Exclusion(ticket=key, reason="it is embargoed, or was at the cutoff")
        except Exception as error:  # noqa: BLE001 - whatever ends one ticket must not stop the others
            message = str(broken(key, error).error)
            return trial.score.failed(error.report if isinstance(error, CollectionError) else message)


class _Trial:
    """One ticket. `score` keeps what is known so far, for the report of a ticket that fails."""

    def __init__(self, services: Services, replay: bool, key: str) -> None:
        self._services, self._replay, self._key = services, replay, key
        self.score = Score(ticket=key)

    def run(self) -> Score | Exclusion:
        services, key = self._services, self._key
        if (today := read_ticket(key)) is None:
            raise Embargoed(key)
        if is_end_of_life(today):
            return Exclusion(ticket=key, reason="it was closed as Won't Do for a package at its end of life")
        disposition, review = disposition_of(today), read_review(key)
        route = route_by_review(review) if review else None
        if disposition is None and not (route and route.verdict):
            raise Unsupported(
                "the ticket is neither resolved nor reviewed, so there is no decision to compare with"
            )
        if review and not (disposition or self._replay) and has_other_code(review.basis, reread(key).basis):
            return Exclusion(
                ticket=key, reason="its package has changed since the review, so it takes a replay"
            )
        self._note(expected_disposition=disposition or (route and route.verdict and ENDINGS[route.verdict]))
        decided = min(filter(None, [today.resolved, review.at if review else None]), default=None)
        past = rewind(
            today.model_copy(update={"resolved": decided}), read_changelog(key), services.tickets.embargo
        )
        # How the ticket was closed has the last word. Else a review knows the route better than dates do.
        if not (route and route.verdict and disposition in (None, ENDINGS[route.verdict])):
            # The builds that settled it are those of the stream that it has today.
            with using(services.for_subject(subject_in(today))) as view:
                route = route_of(today, past.cutoff, find_fix_builds if view.lane else lambda _: [])
        self._note(cutoff=past.cutoff, expected_route=route.verdict, route_reason=route.reason)
        self._investigate(with_keys_from_git(past, services) if self._replay else past)
        log.info("%s; people: %s", self.score.verdict, route.verdict or disposition)
        return self.score

    def _investigate(self, past: Rewound) -> None:
        subject = subject_in(past.ticket)
        name_package(subject.package)
        self._note(package=subject.package, cves=subject.cves, stream=subject.stream)
        services = Confined(self._services.for_subject(subject))
        self._note(stream=services.place(subject).stream or subject.stream)
        result = None
        with using(services), ExitStack() as resources:
            try:
                if self._replay and services.lane:
                    back = partial(services.go_back, past.cutoff, services.lane.package, resources)
                    services.settings.retry.call(back)
                decision = decide(facts := collect(past.ticket))
                result = (prepare_cited(facts, decision) if decision.cited else decision).result
                self.score = self.score.judged(result)
            except CollectionError as error:
                result = error.known if isinstance(error.known, InvestigationResult) else None
                raise
            finally:
                self.score = placed(self.score, services.facts, services.notes, past, result)

    def _note(self, **fields: object) -> None:
        self.score = self.score.model_copy(update=fields)
