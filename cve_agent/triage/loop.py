"""Parse the query, gather, assess, gather again for the gaps, prioritise, report."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.wording import first_of
from cve_agent.services.feeds.dependencies import is_dependency_file
from cve_agent.triage import advice
from cve_agent.triage.assess import epss_calls, first_calls, gap_calls
from cve_agent.triage.context import Context
from cve_agent.triage.finding import Finding, findings
from cve_agent.triage.manifests import read_manifest
from cve_agent.triage.progress import Steps
from cve_agent.triage.query import Query, bare_name, parse_query
from cve_agent.triage.report import ToolRecord, TriageReport, summary
from cve_agent.triage.search import Searcher
from cve_agent.triage.settings import DEFAULT_FINDINGS
from cve_agent.triage.state import Call, TriageState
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
    state = steps("parse_query", partial(_open_case, context, text, files, offline, limit))
    if state.query.topic and not state.query.products:
        state.query = _consult(state, steps, "parse_query", advice.with_names, state.query) or state.query
    calls, rounds = first_calls(state), 0
    records: list[ToolRecord] = []
    while rounds < MAX_ROUNDS and (calls or not rounds):
        rounds += 1
        records += [_gather(state, steps, call, rounds) for call in calls]
        may_go_on = rounds < MAX_ROUNDS and state.query.topic
        searches = _about_findings(state, steps, "assess", advice.further_searches) if may_go_on else None
        calls = steps("assess", partial(gap_calls, state, searches or ()))
    state.notes += (
        f"{MAX_ROUNDS} rounds left no time for {call.tool} of {_some(call.subjects)}" for call in calls
    )
    records += [_gather(state, steps, call, rounds) for call in epss_calls(state)]
    ranked = steps("scoring", partial(_prioritise, state))
    reading = _about_findings(state, steps, "report", advice.summarise) if ranked else None
    return steps("report", partial(_report, state, ranked, reading, rounds, records))


def _open_case(context: Context, text: str, files: Sequence[Path], offline: bool, limit: int) -> TriageState:
    query = parse_query(text, files, context.store)
    if not (query.topic or query.cves or query.advisories or query.files):
        raise InputError("the query names no CVE id, product, flaw or dependency file")
    embargo = not offline and not context.embargoed.isdisjoint(query.cves)
    # The words beside an embargoed id may describe it, so all of such a query stays here.
    offline = offline or embargo
    state = TriageState(
        context=context,
        searcher=Searcher(context.store, context.settings, tracker=context.tracker, offline=offline),
        query=query,
        manifests={
            file: read_manifest(Path(file), partial(context.open_package, offline=offline))
            for file in query.files
        },
        offline=offline,
        limit=limit,
        model=None if offline else context.model,
    )
    state.add(query.cves, "named in the query", required=True)
    if embargo:
        state.notes.append("the query names an embargoed CVE, so only the store was used")
    state.notes += _unused_parts(query)
    return state


def _unused_parts(query: Query) -> Iterator[str]:
    """A part of the question that is passed over in silence would read as "nothing found for it"."""
    if query.versions:
        yield f"findings are not narrowed to version {_some(query.versions)}; to do that, give a lock file"
    if unused := [] if query.topic else [*query.words, *([] if query.products else query.vendors)]:
        yield f"beside ids or files, only known products are searched for, so not: {_some(unused)}"
    for word in query.text.split():
        if is_dependency_file(name := bare_name(word)):
            yield f"{name[:200]} was not scanned: no such file was given"


def _gather(state: TriageState, steps: Steps, call: Call, round_number: int) -> ToolRecord:
    state.begin(call)
    try:
        detail = steps(call.tool, partial(run_tool, state, call))
    except CollectionError as error:
        state.failed.add(call.tool)
        state.notes.append(f"{call.tool} failed: {error}")
        log.warning("round %d, %s: %s", round_number, call.tool, error)
        return ToolRecord(round=round_number, tool=call.tool, outcome="failure", detail=str(error))
    log.info("round %d, %s: %s", round_number, call.tool, detail)
    return ToolRecord(round=round_number, tool=call.tool, outcome="success", detail=detail)


def _consult(
    state: TriageState, steps: Steps, step: str, ask: Callable[..., T], *arguments: object
) -> T | None:
    """The model's answer, or None: the report is complete without it."""
    if state.model is None:
        return None
    try:
        return steps(f"model {step}", partial(ask, state.model, *arguments))
    except (CollectionError, Unsupported) as error:
        state.notes.append(f"the model did not help with {step}: {error}")
        if isinstance(error, CollectionError):
            state.model = None
        return None


def _about_findings(state: TriageState, steps: Steps, step: str, ask: Callable[..., T]) -> T | None:
    if state.model is None:
        return None
    ranked = _prioritise(state)
    public = set(state.may_send(finding.cve for finding in ranked))
    shown = [
        item
        for item in ranked
        if item.cve in public and state.context.embargoed.isdisjoint(cve_ids(item.title))
    ]
    return _consult(state, steps, step, ask, state.query, shown)


def _prioritise(state: TriageState) -> list[Finding]:
    listed = findings(state.context.store, state.shortlist())
    rejected = {item.cve for item in listed if item.withdrawn}
    # A live advisory still describes a flaw when every CVE id that it cites was rejected, as duplicates are.
    standing = {cves[0]: name for name, cves in state.cited.items() if cves and rejected.issuperset(cves)}
    for cve, name in standing.items():
        state.add([cve], f"{name} stands although this id was rejected")
    return [
        item.model_copy(update={"matched": state.found[item.cve], "withdrawn": False})
        for item in listed
        if item.cve in standing or not item.withdrawn
    ]


def _report(
    state: TriageState,
    ranked: list[Finding],
    reading: str | None,
    rounds: int,
    records: list[ToolRecord],
) -> TriageReport:
    store, query = state.context.store, state.query
    required = store.entries(state.required)
    omitted = len(state.found) - len(state.required.union(state.shortlist()))
    not_found = [
        *(cve for cve in query.cves if cve not in required),
        *(name for name in query.advisories if not store.advisories_named([name])),
    ]
    not_scanned = [reason for manifest in state.manifests.values() for reason in manifest.skipped]
    unchecked = [
        f"{each}: no OSV advisories for {each.ecosystem} have been ingested"
        for each in dict.fromkeys(state.unchecked)
    ]
    empty = [
        Path(file).name for file, held in state.manifests.items() if not (held.dependencies or held.skipped)
    ]
    gaps = [
        *([f"{_some(empty)} lists no dependency"] if empty else []),
        *([f"{_some(sorted(state.failed))} failed"] if state.failed else []),
        *([f"no record of {_some(not_found)} was found"] if not_found else []),
        *([f"no entry mentions {_some(sorted(state.absent_words))}"] if state.absent_words else []),
        *([f"{len(not_scanned)} of the dependencies could not be scanned"] if not_scanned else []),
    ]
    return TriageReport(
        query=query,
        offline=state.offline,
        summary=summary(
            ranked,
            omitted,
            gaps,
            sorted({each.ecosystem for each in state.unchecked}),
            has_empty_file=bool(empty),
        ),
        model_summary=reading,
        findings=ranked,
        omitted=omitted,
        not_found=not_found,
        rejected=sorted(cve for cve, entry in required.items() if entry.withdrawn),
        not_scanned=[*(f"{name}: lists no dependency" for name in empty), *unchecked, *not_scanned],
        notes=list(dict.fromkeys(filter(None, [*state.notes, store.kev_warning()]))),
        rounds=rounds,
        tools=records,
        model_usage=state.context.model_usage,
    )


def _some(names: Sequence[str]) -> str:
    return first_of(names, 3)
