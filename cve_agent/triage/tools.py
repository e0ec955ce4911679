"""The gather step's tools. Each adds to the store or the state, can be repeated, and says what it got."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from cve_agent.base.component import Component
from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import CVE_ID
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.cve_records import fetch_cve_record
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.epss import fetch_epss
from cve_agent.services.feeds.osv import Osv
from cve_agent.services.feeds.ranges import covers
from cve_agent.triage.entry import mentions
from cve_agent.triage.keywords import query_words
from cve_agent.triage.query import advisory_ids
from cve_agent.triage.state import Call, Tool, TriageState
from cve_agent.triage.sync import kev_is_cached, sync_kev
from cve_agent.triage.writer import entry_keys

# Priority, not relevance, orders the report, so a weak match could otherwise end up on top.
_MIN_RELEVANCE = 0.6
_Subjects = Sequence[str]


def run_tool(state: TriageState, call: Call) -> str:
    return _TOOLS[call.tool](state, call.subjects)


def _kev_check(state: TriageState, _: _Subjects) -> str:
    return "cached" if kev_is_cached(state.context.store) else str(sync_kev(state.context))


def _nvd_lookup(state: TriageState, cves: _Subjects) -> str:
    return str(state.context.store.put(state.context.nvd.lookup(cves)))


def _nvd_search(state: TriageState, phrases: _Subjects) -> str:
    return str(
        state.context.store.put([item for words in phrases for item in state.context.nvd.search(words)])
    )


def _record_lookup(state: TriageState, ids: _Subjects) -> str:
    """For what NVD has not scored: the CVE record, then OSV. An outage of one does not hide the other."""
    feeds, store = state.context.feeds, state.context.store
    osv, fetched = Osv(feeds), 0
    missing = list(ids)
    failure: CollectionError | None = None

    def cve_record(name: str) -> list[Advisory]:
        record = fetch_cve_record(feeds, name) if CVE_ID.fullmatch(name) else None
        return [record] if record else []

    for fetch in (cve_record, osv.with_aliases):
        try:
            for name in list(missing):
                if advisories := fetch(_as_osv_spells(name)):
                    fetched += store.put(advisories).fetched
                    if any(advisory.cvss for advisory in advisories):
                        missing.remove(name)
        except CollectionError as error:
            failure = error
    if failure and missing:
        raise failure
    return f"{fetched} records for {len(ids)} ids"


def _as_osv_spells(name: str) -> str:
    return f"GHSA{name[4:].lower()}" if name.upper().startswith("GHSA") else name.upper()


def _epss_lookup(state: TriageState, cves: _Subjects) -> str:
    scores = fetch_epss(state.context.feeds, cves)
    with state.context.store.writing() as writer:
        return str(writer.put_epss(scores))


def _dependency_scan(state: TriageState, files: _Subjects) -> str:
    osv = Osv(state.context.feeds)
    advisories: dict[str, Advisory] = {}
    for file in files:
        hits = osv.affecting(state.manifests[file].dependencies)
        for name in {name for names in hits.values() for name in names} - advisories.keys():
            # A hit whose record is gone is still a hit.
            advisories[name] = osv.get(name) or Advisory(source="osv", id=name)
        state.context.store.put(list(advisories.values()))
        for dependency, names in hits.items():
            for advisory in (advisories[name] for name in names):
                if not advisory.withdrawn:
                    state.require(advisory, _in_file(dependency, file))
    return f"{len(advisories)} advisories"


def _stored_dependency_scan(state: TriageState, files: _Subjects) -> str:
    store, hits = state.context.store, set[tuple[str, Dependency]]()
    held = store.ecosystems()
    for file in files:
        dependencies = state.manifests[file].dependencies
        state.unchecked += (each for each in dependencies if each.ecosystem not in held)
        about = defaultdict(list)
        for advisory in store.advisories_about(each.component for each in dependencies):
            for key in {Component(item.product or "", item.ecosystem).key for item in advisory.affected}:
                about[key].append(advisory)
        for dependency in dependencies:
            for advisory in about[dependency.component.key]:
                answers = {covers(item, dependency) for item in advisory.affected}
                if answers - {False}:
                    doubt = "" if True in answers else ", if its version is affected"
                    state.require(advisory, _in_file(dependency, file) + doubt)
                    hits.update((key, dependency) for key in entry_keys(advisory))
    state.notes.append("dependencies were compared only with the records in the store, which may not be all")
    return f"{len(hits)} matches"


def _in_file(dependency: Dependency, file: str) -> str:
    return f"{dependency} in {Path(file).name}"


def _advisory_query(state: TriageState, names: _Subjects) -> str:
    """The store's entries by advisory id, product or vendor."""
    store, before = state.context.store, len(state.found)
    for name in names:
        if advisory_ids(name):
            for advisory in store.advisories_named([name]):
                state.require(advisory, f"named as {name}")
        elif name in state.query.products:
            state.add(store.named("product", name), f"product {name}")
        else:
            state.add(store.named("vendor", name), f"vendor {name}")
    return f"{len(state.found) - before} more entries"


def _knowledge_base_search(state: TriageState, phrases: _Subjects) -> str:
    before = len(state.found)
    names = state.query.products or state.query.vendors
    for phrase in phrases:
        report = state.searcher.search(phrase, 2 * state.limit)
        state.notes += report.notes
        state.absent_words.update(set(report.absent_words).intersection(state.query.topic.split()))
        if set(report.absent_words).issuperset(query_words(phrase)):
            # Likely a product without CVEs. What is nearest in meaning would be another product's.
            continue
        hits = [
            hit
            for hit in report.results
            if any(mentions(name, hit.title, hit.description, *hit.products) for name in names)
        ] or report.results
        best = max((hit.relevance for hit in hits), default=0)
        state.add(
            (hit.cve for hit in hits if hit.relevance >= _MIN_RELEVANCE * best), f"search for {phrase!r}"
        )
    return f"{len(state.found) - before} more entries"


_TOOLS: dict[Tool, Callable[[TriageState, _Subjects], str]] = {
    "kev_check": _kev_check,
    "nvd_lookup": _nvd_lookup,
    "nvd_search": _nvd_search,
    "record_lookup": _record_lookup,
    "epss_lookup": _epss_lookup,
    "dependency_scan": _dependency_scan,
    "stored_dependency_scan": _stored_dependency_scan,
    "advisory_query": _advisory_query,
    "knowledge_base_search": _knowledge_base_search,
}
