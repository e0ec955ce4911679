"""Hybrid search: keyword and semantic matches, re-ranked by severity, recency and exploit status."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Literal

import sqlalchemy as sa

from cve_agent.base.errors import AgentError, CollectionError, InputError
from cve_agent.base.extras import needs_extra
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.schema import Record
from cve_agent.result import Priority
from cve_agent.triage import keywords, tables
from cve_agent.triage.embargo import Tracker, may_leave, no_tracker
from cve_agent.triage.embedding.interface import Embedder
from cve_agent.triage.embedding.loading import load_embedder
from cve_agent.triage.finding import Finding, findings
from cve_agent.triage.query import advisory_ids, checked_text, without_ids
from cve_agent.triage.settings import SearchMode, TriageSettings
from cve_agent.triage.store import Store

if TYPE_CHECKING:
    from cve_agent.triage.embedding.index import VectorIndex

_OVERFETCH = 2
_KEYWORD_SHARE = 0.6
_RELEVANCE_WEIGHT = 0.8
_URGENCY_WEIGHTS = {"cvss_normalised": 0.08, "exploit_known": 0.07, "recency": 0.05}
# Something is always nearest. Below this cosine it is unrelated.
_MIN_SIMILARITY = 0.25
_entries = tables.entries.c


class Hit(Finding):
    score: float
    relevance: float


class SearchReport(Record):
    schema_version: Literal[1] = 1
    query: str
    mode: SearchMode
    """What was used, which is `keyword` when semantic search is not ready."""
    results: list[Hit]
    absent_words: list[str]
    """The words of the query that no entry has."""
    notes: list[str]


class Searcher:
    """Loads the embedding model at the first search that can use it, and never downloads it."""

    def __init__(
        self,
        store: Store,
        settings: TriageSettings,
        *,
        tracker: Tracker = no_tracker,
        offline: bool = False,
        embedder: Embedder | None = None,
    ) -> None:
        self._store = store
        self._settings = settings
        self._tracker = tracker
        self._offline = offline
        self._embedder = embedder
        self._index: VectorIndex | None = None

    def search(self, text: str, limit: int = 10, mode: SearchMode = "hybrid") -> SearchReport:
        text = checked_text(text)
        exact, notes = self._exact(text)
        words = without_ids(text)
        relevance: dict[str, float] = {}
        absent: list[str] = []
        if keywords.query_words(words):
            if self._settings.embedding.provider == "none" and mode == "hybrid":
                mode = "keyword"
            count = limit * _OVERFETCH
            lexical, absent = ({}, []) if mode == "semantic" else self._lexical(words, count)
            relevance, mode = self._relevance(text, lexical, count, mode, notes)
        relevance |= dict.fromkeys(exact, 1.0)
        scores = {
            cve: _score(relevance[cve], item) for cve, item in self._store.priorities(relevance).items()
        }
        best = [*exact, *sorted(scores.keys() - exact, key=lambda cve: (-scores[cve], cve))][:limit]
        hits = [
            Hit(
                **dict(finding),
                score=round(scores[finding.cve], 4),
                relevance=round(relevance[finding.cve], 4),
            )
            for finding in findings(self._store, best)
        ]
        if hits and (warning := self._store.kev_warning()):
            notes.append(warning)
        return SearchReport(query=text, mode=mode, results=hits, absent_words=absent, notes=notes)

    def _exact(self, text: str) -> tuple[list[str], list[str]]:
        known = self._store.entries(cve_ids(text))
        found = {cve: [cve] if cve in known else [] for cve in cve_ids(text)}
        found |= {alias: self._store.aliased(alias) for alias in advisory_ids(text)}
        notes = [f"{name} is not in the knowledge base" for name, cves in found.items() if not cves]
        return list(dict.fromkeys(cve for cves in found.values() for cve in cves)), notes

    def _lexical(self, words: str, count: int) -> tuple[dict[int, float], list[str]]:
        with self._store.database.read() as connection:
            matches = keywords.match(connection, words, count)
        texts = self._column(_entries.text, matches.ids)
        return _scaled(matches.scores(texts, self._names(texts))), matches.absent

    def _relevance(
        self, text: str, lexical: Mapping[int, float], count: int, mode: SearchMode, notes: list[str]
    ) -> tuple[dict[str, float], SearchMode]:
        similar: dict[int, float] = {}
        chosen = set(sorted(lexical, key=lexical.__getitem__, reverse=True)[:count])
        if mode != "keyword":
            try:
                similar = self._similar(text, count, chosen, notes)
            except AgentError as error:
                if mode == "semantic":
                    raise
                notes.append(f"keywords only: {error}")
                mode = "keyword"
        near = _scaled({key: max(0, cosine - _MIN_SIMILARITY) for key, cosine in similar.items()})
        cves = self._column(_entries.cve, chosen.union(key for key in near if near[key]))
        share = _KEYWORD_SHARE if mode == "hybrid" else float(mode == "keyword")
        # An entry that is not embedded yet is judged on its words alone.
        return {
            cve: share * lexical.get(key, 0) + (1 - share) * near.get(key, lexical.get(key, 0))
            for key, cve in cves.items()
        }, mode

    def _similar(self, text: str, count: int, also: set[int], notes: list[str]) -> dict[int, float]:
        remote = self._settings.embedding.provider == "openai"
        if remote and (self._offline or not may_leave(cve_ids(text), self._settings, self._tracker)):
            raise InputError(
                "the embedding server is not asked when offline or about a CVE that may be embargoed"
            )
        embedder, index = self._semantic_parts()
        vector = embedder.query(without_ids(text))
        if len(vector) != index.space.dimensions:
            raise CollectionError(
                "the embedding model has changed; `sync` or `ingest` embeds the store again"
            )
        with self._store.database.read() as connection:
            if connection.scalar(sa.select(_entries.id).where(_entries.embedded == sa.false()).limit(1)):
                notes.append("some entries are not embedded yet, and are found by keyword only")
        return index.similarities(vector, also.union(index.nearest(vector, count)))

    def _semantic_parts(self) -> "tuple[Embedder, VectorIndex]":
        if self._settings.embedding.provider == "none":
            raise InputError("triage.embedding.provider is none")
        with needs_extra("semantic search"):
            from cve_agent.triage.embedding.index import VectorIndex, VectorSpace
        space = self._store.state("vectors", VectorSpace)
        if space is None:
            raise InputError("nothing is embedded yet; `sync` and `ingest` do that")
        self._embedder = self._embedder or load_embedder(self._settings.embedding, download=False)
        if self._embedder.identity != space.identity:
            raise InputError("the embedding model has changed; `sync` or `ingest` embeds the store again")
        if self._index is None or self._index.space != space:
            self._index = VectorIndex(self._store, space)
        return self._embedder, self._index

    def _column(self, column: sa.ColumnElement[str], ids: Collection[int]) -> dict[int, str]:
        query = sa.select(_entries.id, column).where(_entries.id.in_(list(ids)), ~_entries.withdrawn)
        with self._store.database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def _names(self, ids: Collection[int]) -> dict[int, str]:
        names = tables.names.c
        query = sa.select(names.entry_id, names.name, names.kind).where(names.entry_id.in_(list(ids)))
        found: defaultdict[int, list[str]] = defaultdict(list)
        with self._store.database.read() as connection:
            for entry_id, name, kind in connection.execute(query):
                if kind != "alias":
                    found[entry_id].append(name)
        return {entry_id: " ".join(listed) for entry_id, listed in found.items()}


def _scaled(scores: Mapping[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _score(relevance: float, priority: Priority) -> float:
    urgency: float = sum(weight * getattr(priority, term) for term, weight in _URGENCY_WEIGHTS.items())
    return _RELEVANCE_WEIGHT * relevance + urgency
