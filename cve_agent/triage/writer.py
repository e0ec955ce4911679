"""Changes to the knowledge base, all inside one transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, TypeAdapter

from cve_agent.base.batches import batches
from cve_agent.base.database import is_sqlite
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.epss import EpssScore
from cve_agent.triage import tables
from cve_agent.triage.entry import Entry, plain_name
from cve_agent.triage.progress import Counts

State = TypeVar("State", bound=BaseModel)
ADVISORIES = TypeAdapter(list[Advisory])
# For each entry, its advisories by source and id.
_Held = dict[str, dict[tuple[str, str], Advisory]]


def entry_keys(advisory: Advisory) -> tuple[str, ...]:
    return advisory.cves or (advisory.id,)


def read_state(connection: sa.Connection, name: str, shape: type[State]) -> State | None:
    value = connection.scalar(sa.select(tables.state.c.value).where(tables.state.c.name == name))
    return None if value is None else shape.model_validate_json(value)


class Writer:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def put(self, advisories: Iterable[Advisory]) -> Counts:
        """Keep each advisory, unless the store has it already or has a later version of it."""
        return sum(map(self._put_batch, batches(advisories)), Counts())

    def in_kev(self, by: date) -> set[str]:
        """The CVEs with a KEV entry that was added by that day."""
        query = sa.select(tables.entries.c.cve).where(tables.entries.c.exploited_since <= by)
        return {
            cve
            for batch in batches(list(self.connection.scalars(query)))
            for cve, advisories in self._load(batch)[1].items()
            if ("kev", cve) in advisories
        }

    def delist(self, cves: Iterable[str]) -> None:
        """Forget these KEV entries, and NVD's copy of their dates."""
        for batch in batches(cves):
            rows, held = self._load(batch)
            for cve, advisories in held.items():
                del advisories["kev", cve]
                if copy := advisories.get(("nvd", cve)):
                    advisories["nvd", cve] = copy.model_copy(update={"exploited_since": None})
            self._save(held, rows)

    def put_epss(self, scores: Sequence[EpssScore]) -> Counts:
        table, new = tables.epss, {score.cve: score.epss for score in scores}
        for cve, old in self.connection.execute(table.select().where(table.c.cve.in_(new))):
            if new[cve] == old:
                del new[cve]
        self.connection.execute(table.delete().where(table.c.cve.in_(new)))
        self._insert(table, [{"cve": cve, "epss": epss} for cve, epss in new.items()])
        return Counts(fetched=len(scores), ingested=len(new), deduplicated=len(scores) - len(new))

    def set_state(self, name: str, value: BaseModel) -> None:
        self.connection.execute(tables.state.delete().where(tables.state.c.name == name))
        self._insert(tables.state, [{"name": name, "value": value.model_dump_json()}])

    def _put_batch(self, batch: Sequence[Advisory]) -> Counts:
        homes = self._homes([item.id for item in batch if item.source == "osv"])
        rows, held = self._load({key for item in batch for key in entry_keys(item)}.union(*homes.values()))
        changed: _Held = {}
        ingested = 0
        for item in batch:
            slot, keys = (item.source, item.id), entry_keys(item)
            places = homes.get(item.id, set()) if item.source == "osv" else set()
            places.update(keys)
            stored = {key: held.setdefault(key, {}).get(slot) for key in sorted(places)}
            if any(old and _is_older(item, old) for old in stored.values()):
                continue
            # An OSV advisory that has gained or lost a CVE id leaves the entry that it was in.
            stale = [key for key, old in stored.items() if old != (item if key in keys else None)]
            for key in stale:
                if key in keys:
                    held[key][slot] = item
                else:
                    del held[key][slot]
                changed[key] = held[key]
            ingested += bool(stale)
        self._save(changed, rows)
        return Counts(fetched=len(batch), ingested=ingested, deduplicated=len(batch) - ingested)

    def _homes(self, ids: Sequence[str]) -> dict[str, set[str]]:
        """For each OSV id, the entries that may hold its advisory."""
        names, entries = tables.names.c, tables.entries.c
        query = sa.select(names.name, entries.cve).join(tables.entries, names.entry_id == entries.id)
        homes, spelled = {name: {name} for name in ids}, {plain_name(name): name for name in ids}
        if ids:
            for name, cve in self.connection.execute(
                query.where(names.name.in_(spelled), names.kind == "alias")
            ):
                homes[spelled[name]].add(cve)
        return homes

    def _load(self, keys: Collection[str]) -> tuple[dict[str, Any], _Held]:
        column = tables.entries.c
        query = sa.select(column.id, column.cve, column.text, column.embedded, column.advisories)
        rows = {
            row.cve: row
            for batch in batches(keys)
            for row in self.connection.execute(query.where(column.cve.in_(batch)))
        }
        held: _Held = {
            cve: {(item.source, item.id): item for item in ADVISORIES.validate_json(row.advisories)}
            for cve, row in rows.items()
        }
        return rows, held

    def _save(self, changed: _Held, stored: Mapping[str, Any]) -> None:
        last_id = self.connection.scalar(sa.select(sa.func.max(tables.entries.c.id))) or 0
        rows: list[dict[str, Any]] = []
        names: list[dict[str, Any]] = []
        for cve, advisories in changed.items():
            if not advisories:
                continue
            entry, old = Entry(cve, advisories.values()), stored.get(cve)
            last_id += old is None
            entry_id = old.id if old else last_id
            entry_names = entry.names()
            text = entry.text(entry_names)
            rows.append(_row(entry, entry_id, text, embedded=bool(old and old.embedded and old.text == text)))
            names += ({"entry_id": entry_id, "kind": kind, "name": name} for kind, name in entry_names)
        still_embedded = {row["id"] for row in rows if row["embedded"]}
        for batch in batches(stored[cve] for cve in changed if cve in stored):
            self._remove({row.id: row.text for row in batch}, still_embedded)
        self._insert(tables.entries, rows)
        self._insert(tables.names, names)
        self._index("INSERT INTO words(rowid, text) VALUES (?, ?)", {row["id"]: row["text"] for row in rows})

    def _remove(self, texts: Mapping[int, str], still_embedded: set[int]) -> None:
        self._index("INSERT INTO words(words, rowid, text) VALUES ('delete', ?, ?)", texts)
        for column, ids in (
            (tables.entries.c.id, texts.keys()),
            (tables.names.c.entry_id, texts.keys()),
            (tables.chunks.c.entry_id, texts.keys() - still_embedded),
        ):
            self.connection.execute(sa.delete(column.table).where(column.in_(list(ids))))

    def _insert(self, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(table.insert(), rows)

    def _index(self, statement: str, texts: Mapping[int, str]) -> None:
        # PostgreSQL keeps its index itself. In SQLite a trigger, or ids out of order, would flush it per row.
        if texts and is_sqlite(self.connection):
            self.connection.exec_driver_sql(statement, sorted(texts.items()))


def _is_older(new: Advisory, old: Advisory) -> bool:
    return bool(new.modified and old.modified and new.modified < old.modified)


def _row(entry: Entry, entry_id: int, text: str, *, embedded: bool) -> dict[str, Any]:
    facts = entry.facts
    return {
        "id": entry_id,
        "cve": entry.cve,
        "cvss": facts.cvss,
        "attack_vector": facts.attack_vector,
        "published": facts.published,
        "exploited_since": facts.exploited_since,
        "withdrawn": entry.withdrawn,
        "embedded": embedded,
        "text": text,
        "advisories": ADVISORIES.dump_json(entry.advisories, exclude_defaults=True).decode(),
    }
