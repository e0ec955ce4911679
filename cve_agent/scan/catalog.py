"""The advisories on this machine: files or the knowledge base. They stay JSON until a package needs them."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from cve_agent.base.component import Component
from cve_agent.base.errors import CollectionError, InputError, describe
from cve_agent.base.files import digest_of
from cve_agent.base.schema import Record
from cve_agent.decisions.scan.judge import index_keys
from cve_agent.scan import cache
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.advisory_files import read_advisories
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.unpacking import feed_paths

if TYPE_CHECKING:
    from cve_agent.triage.store import Store


class Entry(NamedTuple):
    digest: str
    cves: tuple[str, ...]
    text: str

    @classmethod
    def of(cls, advisory: Advisory) -> Entry:
        text = advisory.model_dump_json(exclude_defaults=True)
        return cls(hashlib.sha256(text.encode()).hexdigest()[:32], advisory.cves, text)

    def advisory(self, rejected: Collection[str] = ()) -> Advisory:
        """A rejected CVE id becomes an alias, so that the advisory stands under its own id."""
        advisory = _parsed(self.text)
        if not (dead := [cve for cve in self.cves if cve in rejected]):
            return advisory
        live = tuple(cve for cve in self.cves if cve not in dead)
        update = {"cves": live, "aliases": (*advisory.aliases, *dead), "withdrawn": advisory.id in dead}
        return advisory.model_copy(update=update)


class Subjects(Record):
    """What a package's advisories may be found under."""

    keys: list[str] = []
    components: list[Component] = []


class Catalog(Protocol):
    names: list[str]
    ecosystems: set[str]
    skips: Skips

    def about(self, subjects: Subjects) -> Iterable[Entry]: ...

    def named(self, ids: Sequence[str]) -> Iterable[Entry]: ...

    def rejected(self, cves: Collection[str]) -> set[str]: ...


class _Index(Record):
    entries: list[Entry]
    by_key: dict[str, list[int]]
    by_id: dict[str, list[int]]
    ecosystems: set[str]
    rejected: set[str]
    skips: Skips


class Files:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.names = list(map(str, paths))
        try:
            self._index = _cached_index(paths) if paths else _index((), Skips())
        except CollectionError as error:
            raise InputError(f"advisories: {error}") from None
        except OSError as error:
            raise InputError(f"advisories: {describe(error)}") from None
        self.ecosystems, self.skips = self._index.ecosystems, self._index.skips

    def about(self, subjects: Subjects) -> Iterable[Entry]:
        return self._entries(self._index.by_key, subjects.keys)

    def named(self, ids: Sequence[str]) -> Iterable[Entry]:
        return self._entries(self._index.by_id, map(str.upper, ids))

    def rejected(self, cves: Collection[str]) -> set[str]:
        return self._index.rejected.intersection(cves)

    def _entries(self, table: dict[str, list[int]], names: Iterable[str]) -> list[Entry]:
        return [self._index.entries[number] for name in names for number in table.get(name, ())]


class Knowledge:
    """Each question is asked once, as the packages of a tree share most of their components."""

    def __init__(self, store: Store) -> None:
        self.names, self.ecosystems = ["the knowledge base"], store.ecosystems()
        self._store, self.skips = store, Skips()
        self._about: dict[tuple[str | None, str], list[Entry]] = {}
        self._is_rejected: dict[str, bool] = {}

    def about(self, subjects: Subjects) -> Iterable[Entry]:
        if new := {each.key: each for each in subjects.components if each.key not in self._about}:
            found = self._store.advisories_about(new.values())
            self._about |= {key: [] for key in new}
            for advisory, entry in zip(found, map(Entry.of, found), strict=True):
                named = {Component(each.product or "", each.ecosystem).key for each in advisory.affected}
                for key in named & new.keys():
                    self._about[key].append(entry)
        return [entry for each in subjects.components for entry in self._about[each.key]]

    def named(self, ids: Sequence[str]) -> Iterable[Entry]:
        return map(Entry.of, self._store.advisories_named(ids))

    def rejected(self, cves: Collection[str]) -> set[str]:
        if new := set(cves) - self._is_rejected.keys():
            self._is_rejected |= dict.fromkeys(new, False) | dict.fromkeys(self._store.rejected(new), True)
        return set(filter(self._is_rejected.get, cves))


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Advisory:
    return Advisory.model_validate_json(text)


def _cached_index(paths: Sequence[Path]) -> _Index:
    def key() -> str:
        files = cache.files_digest(name for path in paths for name in feed_paths(path))
        return f"advisories-{digest_of(cache.method({}), paths, files)}"

    if (index := cache.recall(before := key(), _Index)) is None:
        skips = Skips()
        index = _index((advisory for path in paths for advisory in read_advisories(path, skips)), skips)
        if key() == before:
            cache.keep(before, index)
    else:
        for each in index.skips.listed:
            each.announce()
    return index


def _index(advisories: Iterable[Advisory], skips: Skips) -> _Index:
    index = _Index(entries=[], by_key={}, by_id={}, ecosystems=set(), rejected=set(), skips=skips)
    for advisory in advisories:
        if advisory.withdrawn:
            index.rejected.update(advisory.cves if advisory.is_rejection else ())
            continue
        for key in {key for each in advisory.affected for key in index_keys(each)}:
            index.by_key.setdefault(key, []).append(len(index.entries))
        for name in {name.upper() for name in (advisory.id, *advisory.cves, *advisory.aliases)}:
            index.by_id.setdefault(name, []).append(len(index.entries))
        index.ecosystems.update(advisory.ecosystems)
        index.entries.append(Entry.of(advisory))
    return index
