"""The state of one triage, which the tools add to and the assessment reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.dependencies import Dependency, Manifest
from cve_agent.services.model.client import ModelClient
from cve_agent.triage.context import Context
from cve_agent.triage.query import Query
from cve_agent.triage.search import Searcher
from cve_agent.triage.writer import entry_keys

Tool = Literal[
    "kev_check",
    "nvd_lookup",
    "nvd_search",
    "record_lookup",
    "epss_lookup",
    "dependency_scan",
    "stored_dependency_scan",
    "advisory_query",
    "knowledge_base_search",
]


@dataclass(frozen=True)
class Call:
    tool: Tool
    subjects: tuple[str, ...] = ()


@dataclass(repr=False)
class TriageState:
    context: Context
    searcher: Searcher
    query: Query
    manifests: Mapping[str, Manifest]
    offline: bool
    limit: int
    model: ModelClient | None
    found: dict[str, list[str]] = field(default_factory=dict)
    """Each candidate, with the reasons for listing it."""
    required: set[str] = field(default_factory=set)
    """Named in the query or hit by a dependency, so listed whatever the limit."""
    cited: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The OSV advisories that made a candidate required, each with its CVE ids."""
    unchecked: list[Dependency] = field(default_factory=list)
    """Those of an ecosystem of which no feed was ingested, when the store was all there was to ask."""
    asked: set[tuple[Tool, str]] = field(default_factory=set)
    failed: set[Tool] = field(default_factory=set)
    absent_words: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    _shortlist: list[str] | None = None

    def begin(self, call: Call) -> None:
        self.asked.update((call.tool, subject) for subject in call.subjects)
        # Only tools change the ranking, which takes a second for a product with 20,000 CVEs.
        self._shortlist = None

    def add(self, cves: Iterable[str], reason: str, *, required: bool = False) -> None:
        for cve in cves:
            if reason not in self.found.setdefault(cve, []):
                self.found[cve].append(reason)
            if required:
                self.required.add(cve)

    def require(self, advisory: Advisory, reason: str) -> None:
        self.add(entry_keys(advisory), reason, required=True)
        if advisory.source == "osv" and advisory.id not in advisory.cves:
            self.cited[advisory.id] = advisory.cves

    def shortlist(self) -> list[str]:
        """What the report would list now, most urgent first. EPSS, then the later id, settles a tie."""
        if self._shortlist is None:
            known = self.context.store.priorities(self.found)
            ranked = sorted(
                known, key=lambda cve: (known[cve].priority, known[cve].epss or 0, cve), reverse=True
            )
            chosen = self.required.union([cve for cve in ranked if cve not in self.required][: self.limit])
            self._shortlist = [cve for cve in ranked if cve in chosen]
        return self._shortlist

    def may_send(self, cves: Iterable[str]) -> list[str]:
        """The ids that may leave this machine. One known only from an ingested document may be a secret."""
        if self.offline:
            return []
        cves = list(cves)
        entries = self.context.store.entries(cves)
        public = {cve for cve, entry in entries.items() if entry.sources != ["document"]}
        allowed = public.union(self.query.cves, self.query.advisories) - self.context.embargoed
        return [cve for cve in cves if cve in allowed]
