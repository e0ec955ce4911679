"""What to gather: first from the query, then for the gaps in what came back."""

from collections.abc import Iterable, Iterator, Sequence

from cve_agent.base.identifiers import CVE_ID
from cve_agent.triage.entry import mentions
from cve_agent.triage.state import Call, Tool, TriageState
from cve_agent.triage.sync import has_all_of_nvd

_OUTSIDE: frozenset[Tool] = frozenset(
    {"kev_check", "nvd_lookup", "nvd_search", "record_lookup", "epss_lookup", "dependency_scan"}
)
_NVD: frozenset[Tool] = frozenset({"nvd_lookup", "nvd_search"})
_Wish = tuple[Tool, Sequence[str]]


def first_calls(state: TriageState) -> list[Call]:
    """Feeds come before the store's tools, which then see what the feeds brought."""
    query = state.query
    wishes: list[_Wish] = [
        ("kev_check", ["catalogue"]),
        ("nvd_lookup", state.may_send(query.cves)),
        ("record_lookup", query.advisories),
        ("stored_dependency_scan" if state.offline else "dependency_scan", query.files),
        ("advisory_query", query.advisories),
    ]
    names = query.products or query.vendors
    if query.topic and query.words:
        wishes += [*_from_nvd(state, names or [query.topic]), ("knowledge_base_search", [query.topic])]
    elif query.topic:
        wishes += _all_about(state, names)
    return _new_calls(state, wishes)


def gap_calls(state: TriageState, searches: Sequence[str] = ()) -> list[Call]:
    """`searches` are further wordings of the query. An empty result ends the loop."""
    return _new_calls(state, [*_gaps(state), ("knowledge_base_search", searches)])


def epss_calls(state: TriageState) -> list[Call]:
    return _new_calls(state, [("epss_lookup", state.may_send(filter(CVE_ID.fullmatch, state.shortlist())))])


def _gaps(state: TriageState) -> Iterator[_Wish]:
    listed = state.may_send(filter(CVE_ID.fullmatch, dict.fromkeys([*state.query.cves, *state.shortlist()])))
    entries = state.context.store.entries(listed)
    incomplete = [
        cve
        for cve in listed
        if not (entry := entries.get(cve))
        or (
            not entry.withdrawn
            and None in (entry.facts.cvss, entry.facts.attack_vector, entry.facts.published)
        )
    ]
    yield "nvd_lookup", incomplete
    nvd_is_down = not state.failed.isdisjoint(_NVD)
    yield "record_lookup", [cve for cve in incomplete if nvd_is_down or ("nvd_lookup", cve) in state.asked]
    if "dependency_scan" in state.failed:
        yield "stored_dependency_scan", state.query.files
    if state.query.products and not state.query.topic:
        # "CVE-1 in curl" is about that CVE; "CVE-1 and curl" is also about a product that it does not affect.
        required = state.context.store.entries(state.required).values()
        texts = [entry.text(entry.names()) for entry in required]
        yield from _all_about(state, [name for name in state.query.products if not mentions(name, *texts)])


def _all_about(state: TriageState, names: Sequence[str]) -> list[_Wish]:
    # The newest CVEs have no product data yet, and are found only by their text.
    return [*_from_nvd(state, names), ("advisory_query", names), ("knowledge_base_search", names)]


def _from_nvd(state: TriageState, phrases: Sequence[str]) -> list[_Wish]:
    return [] if has_all_of_nvd(state.context.store) else [("nvd_search", phrases)]


def _new_calls(state: TriageState, wishes: Iterable[_Wish]) -> list[Call]:
    """Nothing is asked twice, and a service that has failed is left alone."""
    barred = set(state.failed) | (_OUTSIDE if state.offline else set())
    if barred & _NVD:
        barred |= _NVD
    return [
        Call(tool, new)
        for tool, subjects in wishes
        if tool not in barred and (new := tuple(item for item in subjects if (tool, item) not in state.asked))
    ]
