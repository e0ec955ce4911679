"""Parse the query, gather, assess, gather again for the gaps, prioritise, report."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from cve_agent.errors import CollectionError, InputError, Unsupported
from cve_agent.feeds.dependencies import is_dependency_file
from cve_agent.identifiers import cve_ids
from cve_agent.triage import advice
from cve_agent.triage.assess import epss_calls, first_calls, gap_calls
from cve_agent.triage.case import Call, Case
from cve_agent.triage.context import Context
from cve_agent.triage.finding import Finding, findings
from cve_agent.triage.progress import Steps
from cve_agent.triage.query import Query, bare_name, parse_query, read_manifest
from cve_agent.triage.report import ToolRecord, TriageReport, summary
from cve_agent.triage.search import Searcher
from cve_agent.triage.settings import DEFAULT_FINDINGS
from cve_agent.triage.tools import run_tool

T = TypeVar("T")
MAX_ROUNDS = 3
log = logging.getLogger(__name__)


def triage(
    context: Context,
    text: str,
    steps: Steps,
    *,
    files: Sequence[Path] = (),
    offline: bool = False,
    limit: int = DEFAULT_FINDINGS,
) -> TriageReport:
    """A feed or model that fails becomes a note in the report. Raises InputError for a bad query or file."""
    case = steps("parse_query", partial(_open_case, context, text, files, offline, limit))
    if case.query.topic and not case.query.products:
        case.query = _consult(case, steps, "parse_query", advice.with_names, case.query) or case.query
    calls, rounds = first_calls(case), 0
    records: list[ToolRecord] = []
    while rounds < MAX_ROUNDS and (calls or not rounds):
        rounds += 1
        records += [_gather(case, steps, call, rounds) for call in calls]
        may_go_on = rounds < MAX_ROUNDS and case.query.topic
        searches = _about_findings(case, steps, "assess", advice.further_searches) if may_go_on else None
        calls = steps("assess", partial(gap_calls, case, searches or ()))
    case.notes += (
        f"{MAX_ROUNDS} rounds left no time for {call.tool} of {_some(call.subjects)}" for call in calls
    )
    records += [_gather(case, steps, call, rounds) for call in epss_calls(case)]
    ranked = steps("scoring", partial(_prioritise, case))
    reading = _about_findings(case, steps, "report", advice.summarise) if ranked else None
    return steps("report", partial(_report, case, ranked, reading, rounds, records))


def _open_case(context: Context, text: str, files: Sequence[Path], offline: bool, limit: int) -> Case:
    query = parse_query(text, files, context.store)
    if not (query.topic or query.cves or query.advisories or query.files):
        raise InputError("the query names no CVE id, product, flaw or dependency file")
    embargo = not context.embargoed.isdisjoint(query.cves)
    # The words beside an embargoed id may describe it, so all of such a query stays here.
    offline = offline or embargo
    case = Case(
        context=context,
        searcher=Searcher(context.store, context.settings.triage, offline=offline),
        query=query,
        manifests={file: read_manifest(Path(file)) for file in query.files},
        offline=offline,
        limit=limit,
        model=None if offline else context.model,
    )
    case.add(query.cves, "named in the query", required=True)
    if embargo:
        case.notes.append("the query names an embargoed CVE, so only the store was used")
    case.notes += _unused_parts(query)
    return case


def _unused_parts(query: Query) -> Iterator[str]:
    """A part of the question that is passed over in silence would read as "nothing found for it"."""
    if query.versions:
        yield f"findings are not narrowed to version {_some(query.versions)}; to do that, give a lock file"
    if unused := [] if query.topic else [*query.words, *([] if query.products else query.vendors)]:
        yield f"beside ids or files, only known products are searched for, so not: {_some(unused)}"
    for word in query.text.split():
        if is_dependency_file(name := bare_name(word)):
            yield f"{name[:200]} was not scanned: no such file was given"


def _gather(case: Case, steps: Steps, call: Call, round_number: int) -> ToolRecord:
    case.begin(call)
    try:
        detail = steps(call.tool, partial(run_tool, case, call))
    except CollectionError as error:
        case.failed.add(call.tool)
        case.notes.append(f"{call.tool} failed: {error}")
        log.warning("round %d, %s: %s", round_number, call.tool, error)
        return ToolRecord(round=round_number, tool=call.tool, outcome="failure", detail=str(error))
    log.info("round %d, %s: %s", round_number, call.tool, detail)
    return ToolRecord(round=round_number, tool=call.tool, outcome="success", detail=detail)


def _consult(case: Case, steps: Steps, step: str, ask: Callable[..., T], *arguments: object) -> T | None:
    """The model's answer, or None: the report is complete without it."""
    if case.model is None:
        return None
    try:
        return steps(f"model {step}", partial(ask, case.model, *arguments))
    except (CollectionError, Unsupported) as error:
        case.notes.append(f"the model did not help with {step}: {error}")
        if isinstance(error, CollectionError):
            case.model = None
        return None


def _about_findings(case: Case, steps: Steps, step: str, ask: Callable[..., T]) -> T | None:
    if case.model is None:
        return None
    ranked = _prioritise(case)
    public = set(case.may_send(finding.cve for finding in ranked))
    shown = [
        item
        for item in ranked
        if item.cve in public and case.context.embargoed.isdisjoint(cve_ids(item.title))
    ]
    return _consult(case, steps, step, ask, case.query, shown)


def _prioritise(case: Case) -> list[Finding]:
    listed = findings(case.context.store, case.shortlist())
    return [
        item.model_copy(update={"matched": case.found[item.cve]}) for item in listed if not item.withdrawn
    ]


def _report(
    case: Case,
    ranked: list[Finding],
    reading: str | None,
    rounds: int,
    records: list[ToolRecord],
) -> TriageReport:
    store, query = case.context.store, case.query
    required = store.entries(case.required)
    omitted = len(case.found) - len(case.required.union(case.shortlist()))
    not_found = [
        *(cve for cve in query.cves if cve not in required),
        *(name for name in query.advisories if not store.aliased(name)),
    ]
    not_scanned = [reason for manifest in case.manifests.values() for reason in manifest.skipped]
    empty = [
        Path(file).name for file, held in case.manifests.items() if not (held.dependencies or held.skipped)
    ]
    gaps = [
        *([f"{_some(empty)} lists no dependency"] if empty else []),
        *([f"{_some(sorted(case.failed))} failed"] if case.failed else []),
        *([f"no record of {_some(not_found)} was found"] if not_found else []),
        *([f"no entry mentions {_some(sorted(case.absent_words))}"] if case.absent_words else []),
        *([f"{len(not_scanned)} of the dependencies could not be scanned"] if not_scanned else []),
    ]
    return TriageReport(
        query=query,
        offline=case.offline,
        summary=summary(ranked, omitted, gaps),
        model_summary=reading,
        findings=ranked,
        omitted=omitted,
        not_found=not_found,
        rejected=sorted(cve for cve, entry in required.items() if entry.withdrawn),
        not_scanned=not_scanned,
        notes=list(dict.fromkeys(filter(None, [*case.notes, store.kev_warning()]))),
        rounds=rounds,
        tools=records,
        model_usage=case.context.model_usage,
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
