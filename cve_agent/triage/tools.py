"""The tools of the gather step. Each adds to the store or the case, can be repeated, and says what it got."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cve_agent.errors import CollectionError
from cve_agent.feeds.advisory import Advisory
from cve_agent.feeds.cve_records import fetch_cve_record
from cve_agent.feeds.dependencies import Dependency
from cve_agent.feeds.epss import fetch_epss
from cve_agent.feeds.osv import Osv
from cve_agent.identifiers import CVE_ID
from cve_agent.triage.case import Call, Case, Tool
from cve_agent.triage.entry import mentions, plain_name
from cve_agent.triage.keywords import query_words
from cve_agent.triage.query import advisory_ids
from cve_agent.triage.sync import kev_is_cached, sync_kev
from cve_agent.triage.versions import covers
from cve_agent.triage.writer import entry_keys

# Priority, not relevance, orders the report, so a weak match could otherwise end up on top.
_MIN_RELEVANCE = 0.6
_Subjects = Sequence[str]


def run_tool(case: Case, call: Call) -> str:
    return _TOOLS[call.tool](case, call.subjects)


def _kev_check(case: Case, _: _Subjects) -> str:
    return "cached" if kev_is_cached(case.context.store) else str(sync_kev(case.context))


def _nvd_lookup(case: Case, cves: _Subjects) -> str:
    return str(case.context.store.put(case.context.nvd.lookup(cves)))


def _nvd_search(case: Case, phrases: _Subjects) -> str:
    return str(case.context.store.put([item for words in phrases for item in case.context.nvd.search(words)]))


def _record_lookup(case: Case, ids: _Subjects) -> str:
    """For what NVD has not scored: the CVE record, then OSV. An outage of one does not hide the other."""
    feeds, store = case.context.settings.feeds, case.context.store
    osv, fetched = Osv(feeds), 0
    missing = list(ids)
    failure: CollectionError | None = None
    for fetch in (lambda name: fetch_cve_record(feeds, name) if CVE_ID.fullmatch(name) else None, osv.get):
        try:
            for name in list(missing):
                if advisory := fetch(_as_osv_spells(name)):
                    fetched += store.put([advisory]).fetched
                    if advisory.cvss:
                        missing.remove(name)
        except CollectionError as error:
            failure = error
    if failure and missing:
        raise failure
    return f"{fetched} records for {len(ids)} ids"


def _as_osv_spells(name: str) -> str:
    return f"GHSA{name[4:].lower()}" if name.upper().startswith("GHSA") else name.upper()


def _epss_lookup(case: Case, cves: _Subjects) -> str:
    scores = fetch_epss(case.context.settings.feeds, cves)
    with case.context.store.writing() as writer:
        return str(writer.put_epss(scores))


def _dependency_scan(case: Case, files: _Subjects) -> str:
    osv = Osv(case.context.settings.feeds)
    advisories: dict[str, Advisory] = {}
    for file in files:
        hits = osv.affecting(case.manifests[file].dependencies)
        for name in {name for names in hits.values() for name in names} - advisories.keys():
            # A hit whose record is gone is still a hit.
            advisories[name] = osv.get(name) or Advisory(source="osv", id=name)
        case.context.store.put(list(advisories.values()))
        for dependency, names in hits.items():
            for advisory in (advisories[name] for name in names):
                if not advisory.withdrawn:
                    case.add(entry_keys(advisory), _in_file(dependency, file), required=True)
    return f"{len(advisories)} advisories"


def _stored_dependency_scan(case: Case, files: _Subjects) -> str:
    store, hits = case.context.store, 0
    for file in files:
        for dependency in case.manifests[file].dependencies:
            for entry in store.entries(store.named("product", plain_name(dependency.name))).values():
                answers = {covers(item, dependency) for advisory in entry.live for item in advisory.affected}
                if answers - {False}:
                    doubt = "" if True in answers else ", if its version is affected"
                    case.add([entry.cve], _in_file(dependency, file) + doubt, required=True)
                    hits += 1
    case.notes.append(
        "dependencies were compared only with the OSV records in the store, which may not be all"
    )
    return f"{hits} matches"


def _in_file(dependency: Dependency, file: str) -> str:
    return f"{dependency} in {Path(file).name}"


def _advisory_query(case: Case, names: _Subjects) -> str:
    """The store's entries by advisory id, product or vendor."""
    store, before = case.context.store, len(case.found)
    for name in names:
        if advisory_ids(name):
            case.add(store.aliased(name), f"named as {name}", required=True)
        elif name in case.query.products:
            case.add(store.named("product", name), f"product {name}")
        else:
            case.add(store.named("vendor", name), f"vendor {name}")
    return f"{len(case.found) - before} more entries"


def _knowledge_base_search(case: Case, phrases: _Subjects) -> str:
    before = len(case.found)
    names = case.query.products or case.query.vendors
    for phrase in phrases:
        report = case.searcher.search(phrase, 2 * case.limit)
        case.notes += report.notes
        case.absent_words.update(set(report.absent_words).intersection(case.query.topic.split()))
        if set(report.absent_words).issuperset(query_words(phrase)):
            # Likely a product without CVEs. What is nearest in meaning would be another product's.
            continue
        hits = [
            hit
            for hit in report.results
            if any(mentions(name, hit.title, hit.description, *hit.products) for name in names)
        ] or report.results
        best = max((hit.relevance for hit in hits), default=0)
        case.add(
            (hit.cve for hit in hits if hit.relevance >= _MIN_RELEVANCE * best), f"search for {phrase!r}"
        )
    return f"{len(case.found) - before} more entries"


_TOOLS: dict[Tool, Callable[[Case, _Subjects], str]] = {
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
