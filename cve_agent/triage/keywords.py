"""Keyword matching: the database names a bounded set of candidates, and BM25 ranks them here.

A database's own ranking visits every entry with a common word, so it slows down as the store grows, and
SQLite's and PostgreSQL's differ.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
import Stemmer

from cve_agent.base.database import is_sqlite
from cve_agent.triage import tables
from cve_agent.triage.entry import EXPLOITED_WORD, WORD

_MATCHES_PER_PROBE = 500
_CANDIDATES = 150
_MAX_TERMS = 24
# Length counts for less than is usual: an entry is long because several sources describe it, as happens
# to the important ones.
_K1, _B = 1.2, 0.2
STOP_WORDS = frozenset(
    WORD.findall(
        "a about all an and any are as at be been being by can could do does for from has have how i if in"
        " into is it its me my of on or our should that the their them there these this through to us via"
        " was we what when which who with would you"
    )
)
_ABBREVIATIONS = {
    "csrf": "cross site request forgery",
    "dos": "denial service",
    "lpe": "privilege escalation",
    "oob": "out bounds",
    "rce": "remote code execution",
    "sqli": "sql injection",
    "ssrf": "server side request forgery",
    "uaf": "use after free",
    "xss": "cross site scripting",
    "xxe": "xml external entity",
}
_SQLITE_PROBE = sa.text("SELECT rowid FROM words WHERE words MATCH :words ORDER BY rowid DESC LIMIT :limit")
_POSTGRESQL_PROBE = sa.text(
    "SELECT id FROM entries WHERE words @@ plainto_tsquery('english', :words) ORDER BY id DESC LIMIT :limit"
)


@dataclass(frozen=True)
class KeywordMatches:
    ids: list[int]
    rarity: dict[str, float]
    """The inverse document frequency of each word of the query that some entry has."""
    absent: list[str]

    def scores(self, texts: Mapping[int, str], names: Mapping[int, str]) -> dict[int, float]:
        """`names` has the products and vendors of the entries that list any."""
        stemmer = Stemmer.Stemmer("porter")
        weights = dict(zip(stemmer.stemWords(list(self.rarity)), self.rarity.values(), strict=True))
        documents = {key: stemmer.stemWords(WORD.findall(text.lower())) for key, text in texts.items()}
        # The right product with another flaw is a better answer than the same flaw in another product.
        named = {key: set(stemmer.stemWords(text.split())) for key, text in names.items()}
        for stem in weights:
            as_name = [stem in named[key] for key in named if stem in documents.get(key, ())]
            weights[stem] *= 1 + sum(as_name) / max(1, len(as_name))
        usual_length = max(1, sum(map(len, documents.values()))) / max(1, len(documents))
        scores = {}
        for key, words in documents.items():
            length = len(words) - (words[-1:] == [EXPLOITED_WORD])
            damping = _K1 * (1 - _B + _B * length / usual_length)
            counts = ((weight, words.count(stem)) for stem, weight in weights.items())
            scores[key] = sum(weight * count / (count + damping) for weight, count in counts)
        return scores


def query_words(text: str) -> list[str]:
    return [word for word in WORD.findall(text.lower()) if word not in STOP_WORDS]


def match(connection: sa.Connection, text: str, wanted: int) -> KeywordMatches:
    typed = list(dict.fromkeys(query_words(text)))[:_MAX_TERMS]
    words = dict.fromkeys(
        [*typed, *(part for word in typed for part in _ABBREVIATIONS.get(word, "").split())]
    )
    total = connection.scalar(sa.select(sa.func.max(tables.entries.c.id))) or 0
    found = {word: ids for word in words if (ids := _probe(connection, [word]))}
    absent = []
    for word in (word for word in typed if word not in found and word not in _ABBREVIATIONS):
        if respelled := {
            name: ids for name in _package_spellings(word) if (ids := _probe(connection, [name]))
        }:
            found |= respelled
        else:
            absent.append(word)
    rarity = {word: _rarity(ids, total) for word, ids in found.items()}
    probes = [([word], ids) for word, ids in found.items()]
    if any(len(ids) == _MATCHES_PER_PROBE for ids in found.values()):
        probes += _combinations(connection, sorted(rarity, key=rarity.__getitem__, reverse=True))
    has: defaultdict[int, set[str]] = defaultdict(set)
    for probe, ids in probes:
        for entry_id in ids:
            has[entry_id].update(probe)
    # Being exploited only settles ties.
    weight = {EXPLOITED_WORD: 0.001, **rarity}.__getitem__
    best = heapq.nlargest(
        max(wanted, _CANDIDATES), has, key=lambda key: (math.fsum(map(weight, has[key])), key)
    )
    return KeywordMatches(best, rarity, absent)


def _package_spellings(word: str) -> list[str]:
    """People say webp for libwebp, and log4j for log4j2."""
    return [] if word[-1].isdigit() else [f"lib{word}", *(f"{word}{major}" for major in range(1, 10))]


def _combinations(
    connection: sa.Connection, rarest_first: list[str]
) -> list[tuple[list[str], Sequence[int]]]:
    """A common word's own probe sees only its latest entries. Older ones are reached with other words."""
    probes = []
    for length in range(1, len(rarest_first) + 1):
        words = rarest_first[:length]
        ids = _probe(connection, words)
        if not ids:
            break
        probes.append((words, ids))
        if len(ids) == _MATCHES_PER_PROBE:
            probes.append(([*words, EXPLOITED_WORD], _probe(connection, [*words, EXPLOITED_WORD])))
    return probes


def _probe(connection: sa.Connection, words: Sequence[str]) -> Sequence[int]:
    """The most recently added entries that have all the words."""
    query = _SQLITE_PROBE if is_sqlite(connection) else _POSTGRESQL_PROBE
    quoted = " ".join(f'"{word}"' for word in words)
    return connection.scalars(query, {"words": quoted, "limit": _MATCHES_PER_PROBE}).all()


def _rarity(ids: Sequence[int], total: int) -> float:
    # A full probe is a sample: the word is taken to be as common in the older entries as in the latest.
    count = (
        len(ids) * total / max(len(ids), total - ids[-1] + 1) if len(ids) == _MATCHES_PER_PROBE else len(ids)
    )
    return math.log(1 + (max(0, total - count) + 0.5) / (count + 0.5))
