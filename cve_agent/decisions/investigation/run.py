"""The loop: code's own checks, at most five model calls with tools, then one without."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.decisions.investigation import prompt
from cve_agent.decisions.investigation.answer import Answer
from cve_agent.decisions.investigation.checks import checks
from cve_agent.decisions.investigation.grounding import ground, needs_human
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import Observation, refusal
from cve_agent.decisions.investigation.question import Finding, InvestigationAborted, Question
from cve_agent.decisions.investigation.steps import Hook, Step, StepReport, T
from cve_agent.decisions.investigation.ticket_facts import observations_in, ticket_facts
from cve_agent.decisions.investigation.tools.probe import partial_details
from cve_agent.decisions.investigation.tools.registry import DECLARATIONS, TOOLS
from cve_agent.result import CollectionRecord, EvidenceKind, ModelUsage
from cve_agent.services.model.client import ModelClient, final_text
from cve_agent.services.model.interface import Exchange, Json, Reply, Request, ToolCall
from cve_agent.services.model.schemas import UnusableReply, read_json

MAX_TOOL_TURNS = 5
MAX_CALLS_PER_TURN = 8
log = logging.getLogger(__name__)


def investigate(question: Question, client: ModelClient, hook: Hook = Step.run) -> Finding:
    """Every model call and tool call goes through `hook`. Raises InvestigationAborted if one fails."""
    run = _Run(Inquiry(question), client, hook)
    try:
        finding = ground(run.inquiry, run.converse())
    except UnusableReply as reason:
        finding = needs_human(f"The investigation reached no verdict: {reason}.")
    except CollectionError as error:
        raise InvestigationAborted(error, run.records, run.usage) from None
    return replace(finding, records=tuple(run.records), usage=run.usage)


class _Run:
    def __init__(self, inquiry: Inquiry, client: ModelClient, hook: Hook) -> None:
        self.inquiry = inquiry
        self.records: list[CollectionRecord] = []
        self.usage = ModelUsage()
        self._client = client
        self._hook = hook
        self._calls: list[Json] = []

    def converse(self) -> Answer:
        facts = ticket_facts(self.inquiry.question)
        self.inquiry.observations.update(observations_in(facts))
        checked = [
            {"check": name, **self._observe(f"C{number}", name, kind, work)}
            for number, (name, kind, work) in enumerate(checks(self.inquiry), 1)
        ]
        opening = prompt.opening(facts, checked)
        history: list[Exchange] = []
        for turn in range(1, MAX_TOOL_TURNS + 1):
            reply = self._ask(f"model_turn_{turn}", Request(prompt.SYSTEM, opening, history, DECLARATIONS))
            if reply.finish == "malformed":
                continue
            if reply.finish == "complete" and reply.calls:
                history.append(Exchange(reply, [self._call(n, call) for n, call in enumerate(reply.calls)]))
                continue
            if reply.finish == "blocked":
                return _answer(reply)
            with suppress(UnusableReply):
                return _answer(reply)
            break
        last = Request(prompt.SYSTEM, prompt.closing(opening, self._calls), schema=prompt.ANSWER_SCHEMA)
        return _answer(self._ask("model_answer", last))

    def _ask(self, name: str, request: Request) -> Reply:
        reply = self._perform(Step("model", name, partial(self._client.send, request), _model_report))
        self.usage += reply.usage
        return reply

    def _call(self, position: int, call: ToolCall) -> Json:
        if position >= MAX_CALLS_PER_TURN:
            return {"error": f"only {MAX_CALLS_PER_TURN} calls are run in one turn"}
        if (tool := TOOLS.get(call.name)) is None:
            return {"error": "there is no such tool", "retryable": False}
        work = partial(tool.call, self.inquiry, call.arguments)
        result = self._observe(f"T{len(self._calls) + 1}", call.name, tool.kind, work)
        self._calls.append({"tool": call.name, "arguments": call.arguments, "result": result})
        return result

    def _observe(self, ref: str, name: str, kind: EvidenceKind, work: Callable[[], Observation]) -> Json:
        observation = self._perform(Step("tool", name, partial(_attempt, kind, work), _tool_report))
        self.inquiry.observations[ref] = observation
        report = _tool_report(observation)
        provenance = {key: value for key, value in report.details.items() if key not in ("error", "keys")}
        self.records.append(
            CollectionRecord(
                step=name,
                outcome=report.outcome,
                detail=report.details.get("error", ""),
                provenance={"ref": ref, **provenance},
            )
        )
        log.info("%s %s: %s %s", ref, name, report.outcome, report.details)
        return {"ref": ref, **observation.result}

    def _perform(self, step: Step[T]) -> T:
        try:
            self._hook(step)
        except CollectionError as error:
            partial_result = partial_details(error)
            self.records.append(
                CollectionRecord(
                    step=step.name,
                    outcome="partial" if partial_result else "failure",
                    retryable=error.retryable,
                    detail=str(error),
                    provenance=partial_result,
                )
            )
            raise
        return step.value()


def _attempt(kind: EvidenceKind, work: Callable[[], Observation]) -> Observation:
    try:
        return work()
    except Unsupported as reason:
        return refusal(kind, str(reason)[:500])


def _answer(reply: Reply) -> Answer:
    return read_json(final_text(reply), Answer)


def _model_report(reply: Reply) -> StepReport:
    names = [call.name if call.name in TOOLS else "(unknown)" for call in reply.calls[:MAX_CALLS_PER_TURN]]
    return StepReport(
        outcome="success" if reply.finish == "complete" else "limitation",
        details={"finish": reply.reason, "tool_calls": ", ".join(names) or "none"},
        usage=reply.usage,
    )


def _tool_report(observation: Observation) -> StepReport:
    details = {**observation.details, "error": observation.result.get("error")}
    shown = {key: str(value)[:500] for key, value in details.items() if value is not None}
    return StepReport(outcome=observation.outcome, details={"keys": ", ".join(observation.result), **shown})
