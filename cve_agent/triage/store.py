"""The knowledge base: what is known about each vulnerability, and how far each feed has been read."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import sqlalchemy as sa
from pydantic import SecretStr

from cve_agent.base.batches import batches
from cve_agent.base.component import Component
from cve_agent.base.database import Database
from cve_agent.base.errors import InputError
from cve_agent.base.schema import Record
from cve_agent.result import Priority
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.triage import tables
from cve_agent.triage.entry import Entry, Facts, NameKind, plain_name
from cve_agent.triage.progress import Counts
from cve_agent.triage.settings import DATABASE_FILE
from cve_agent.triage.writer import ADVISORIES, State, Writer, read_state

_entries = tables.entries.c
_FACTS = sa.select(
    _entries.cve, _entries.cvss, _entries.attack_vector, _entries.published, _entries.exploited_since
)
# CISA adds to the catalogue most weeks.
_KEV_STALE_AFTER = timedelta(days=7)


class KevState(Record):
    as_of: datetime
    """When the catalogue was fetched or, for one read from a file, the day of its last addition."""
    fetched: bool = False
    released: datetime | None = None
    """The date of the newest whole catalogue."""
    odd: frozenset[str] = frozenset()
    """CVEs that it has an entry for which cannot be read."""


class Coverage(Record):
    ecosystems: frozenset[str] = frozenset()
    """Those of the live OSV records in ingested files. What a lookup met says nothing of its ecosystem."""


class Store:
    def __init__(self, folder: Path, url: SecretStr | None = None, *, create: bool = True) -> None:
        if not (create or url or (folder / DATABASE_FILE).exists()):
            raise InputError(
                f"{folder} has no knowledge base; run `sync` or `ingest`, or give another data folder"
            )
        self.folder = folder
        self.database = Database(tables.SCHEMA, folder, url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with self.database.write() as connection:
            yield Writer(connection)

    def put(self, advisories: Sequence[Advisory]) -> Counts:
        with self.writing() as writer:
            return writer.put(advisories)

    def state(self, name: str, shape: type[State]) -> State | None:
        with self.database.read() as connection:
            return read_state(connection, name, shape)

    def entries(self, cves: Iterable[str]) -> dict[str, Entry]:
        query = sa.select(_entries.cve, _entries.advisories)
        with self.database.read() as connection:
            return {
                cve: Entry(cve, ADVISORIES.validate_json(advisories))
                for batch in batches(cves)
                for cve, advisories in connection.execute(query.where(_entries.cve.in_(batch)))
            }

    def priorities(self, cves: Iterable[str]) -> dict[str, Priority]:
        """As of today, for those that the store knows."""
        kev, today = self.state("kev", KevState), datetime.now(UTC).date()
        query = _FACTS.add_columns(tables.epss.c.epss).outerjoin(
            tables.epss, tables.epss.c.cve == _entries.cve
        )
        with self.database.read() as connection:
            return {
                row.cve: Facts(*row[:-1]).priority(
                    kev_loaded=kev is not None and row.cve not in kev.odd, today=today, epss=row.epss
                )
                for batch in batches(cves)
                for row in connection.execute(query.where(_entries.cve.in_(batch)))
            }

    def kev_warning(self) -> str | None:
        kev = self.state("kev", KevState)
        if kev is None:
            return "no KEV catalogue is loaded, so exploit status is unknown"
        if datetime.now(UTC) - kev.as_of > _KEV_STALE_AFTER:
            return f"the KEV catalogue is from {kev.as_of:%Y-%m-%d}; exploitation since then is not shown"
        return None

    def named(self, kind: NameKind, name: str) -> list[str]:
        """The entries with this product, vendor or alias, spelled by `plain_name`. None is withdrawn."""
        names = tables.names.c
        query = sa.select(_entries.cve).join(tables.names, names.entry_id == _entries.id)
        with self.database.read() as connection:
            return list(
                connection.scalars(query.where(names.name == name, names.kind == kind, ~_entries.withdrawn))
            )

    def aliased(self, advisory_id: str) -> list[str]:
        return self.named("alias", plain_name(advisory_id))

    def advisories_about(self, components: Iterable[Component]) -> list[Advisory]:
        """The live advisories that name one of them in its ecosystem, though their CVE id be rejected."""
        wanted = {each.key: each.name for each in components if each.ecosystem}
        return [
            advisory
            for advisory in _standing(self._entries_named("product", wanted.values()))
            if any(Component(each.product or "", each.ecosystem).key in wanted for each in advisory.affected)
        ]

    def advisories_named(self, ids: Iterable[str]) -> list[Advisory]:
        """The live advisories, of any source, that have one of these as their id, CVE id or alias."""
        wanted = {name.upper() for name in ids}
        entries = [*self.entries(wanted).values(), *self._entries_named("alias", wanted)]
        return [
            advisory
            for advisory in _standing(entries)
            if not wanted.isdisjoint(map(str.upper, (advisory.id, *advisory.cves, *advisory.aliases)))
        ]

    def ecosystems(self) -> set[str]:
        """Those that count as checked. The store need not have all of their advisories."""
        return set((self.state("coverage", Coverage) or Coverage()).ecosystems)

    def rejected(self, cves: Iterable[str]) -> set[str]:
        return {cve for cve, entry in self.entries(cves).items() if entry.rejected}

    def _entries_named(self, kind: NameKind, spellings: Iterable[str]) -> Iterator[Entry]:
        names = tables.names.c
        query = sa.select(_entries.cve).join(tables.names, names.entry_id == _entries.id)
        with self.database.read() as connection:
            cves = {
                cve
                for batch in batches(set(map(plain_name, spellings)))
                for cve in connection.scalars(query.where(names.name.in_(batch), names.kind == kind))
            }
        for batch in batches(sorted(cves)):
            yield from self.entries(batch).values()

    def known_names(self, kind: NameKind, candidates: Collection[str]) -> set[str]:
        names = tables.names.c
        query = sa.select(names.name).where(names.kind == kind).distinct()
        with self.database.read() as connection:
            return {
                name
                for batch in batches(candidates)
                for name in connection.scalars(query.where(names.name.in_(batch)))
            }


def _standing(entries: Iterable[Entry]) -> list[Advisory]:
    found = {(each.source, each.id): each for entry in entries for each in entry.standing}
    return [found[key] for key in sorted(found)]
