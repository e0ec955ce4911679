"""Stacks the fixes of one package's tickets into one change."""

from contextlib import ExitStack
from typing import Self

from blocks.services import Services
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.verdicts import in_group, left_out_of_group
from cve_agent.remedies.backport.outcome import Outcome, Prepared, Request
from cve_agent.remedies.backport.prepare import prepare_group
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult, Verdict
from cve_agent.services.tickets.ticket import Embargoed
from tasks.case import Case
from tasks.collect import find_build, find_packaging, read_ticket
from tasks.failures import embargoed, failure
from tasks.fixes import fetch_patches, request_for
from tasks.step import run_step


class Stack:
    """A context manager. Whatever goes wrong with one ticket leaves the others in the change."""

    def __init__(self, services: Services, members: list[TicketOutcome]) -> None:
        self._services = services
        self._outcomes = {member.ticket: member for member in members}
        self._open: list[str] = []
        self._sandboxes = ExitStack()
        self.package_state: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandboxes.close()

    def prepare(self) -> None:
        cases = [self._sandboxes.enter_context(Case(self._services, key)) for key in self._outcomes]
        asked = [(case, request) for case in cases if (request := self._request(case))]
        if not asked:
            return
        lead, requests = asked[0][0], [request for _, request in asked]
        find_packaging(lead)
        self.package_state = lead.package_state
        group = run_step("stack-backports", lambda: prepare_group(lead.source, requests))
        for (case, _), outcome in zip(asked, group.outcomes, strict=True):
            self._place(case.key, outcome)

    @property
    def outcomes(self) -> list[TicketOutcome]:
        return list(self._outcomes.values())

    @property
    def open_results(self) -> list[InvestigationResult]:
        return [result for key in self._open if (result := self._outcomes[key].result)]

    @property
    def included(self) -> list[InvestigationResult]:
        return [result for result in self.open_results if result.file_actions]

    @property
    def left_out(self) -> list[str]:
        return [
            f"{result.ticket}: {result.summary}" for result in self.open_results if not result.file_actions
        ]

    def _request(self, case: Case) -> Request | None:
        result = self._result(case.key)
        assert result.backport
        try:
            read_ticket(case)
            if case.ticket.closed:
                raise Unsupported("the ticket is closed")
            find_build(case)
            self._open.append(case.key)
            # A fix that was declined alone may fit after another, but only an affected package takes it.
            if result.status is Verdict.NEEDS_CHANGE or (result.backport.head_start and not case.claim.doubt):
                return request_for(case, fetch_patches(case, result.backport.commits))
        except Embargoed:
            self._outcomes[case.key] = embargoed(case.key)
        except Unsupported as refusal:
            self._revise(case.key, left_out_of_group(result, str(refusal)))
        except CollectionError as error:
            self._outcomes[case.key] = failure(case, error)
        return None

    def _place(self, key: str, outcome: Outcome) -> None:
        result = self._result(key)
        if isinstance(outcome, Prepared):
            self._revise(key, in_group(result, outcome))
        else:
            self._revise(key, left_out_of_group(result, outcome.summary))

    def _result(self, key: str) -> InvestigationResult:
        result = self._outcomes[key].result
        assert result
        return result

    def _revise(self, key: str, result: InvestigationResult) -> None:
        self._outcomes[key] = TicketOutcome(ticket=key, result=result)
