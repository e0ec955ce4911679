"""One tracker's rows in the store. Every method raises CollectionError if the database fails."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import sqlalchemy as sa
from pydantic import SecretStr, ValidationError

from cve_agent.base.batches import batches
from cve_agent.base.database import Database
from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Record, describe
from cve_agent.base.scratch import data_dir
from cve_agent.services.forges.fix import Adaptation
from cve_agent.services.store import tables
from cve_agent.services.store.rows import (
    Failure,
    GroupBranch,
    GroupChange,
    HandedBack,
    History,
    Reviews,
    StoredResult,
    StoredReview,
    Submission,
    TicketRows,
    TicketState,
    VexSeries,
)

R = TypeVar("R", bound=Record)
# A result holds whole files, so few are read at once.
_PAGE = 100


class TicketStore:
    def __init__(self, tracker: str, url: SecretStr | None) -> None:
        self._tracker = tracker
        self.database = Database(tables.SCHEMA, data_dir("store"), url)

    def turn(self, names: Iterable[str]) -> AbstractContextManager[None]:
        """Waits until no process that uses this store holds any of these names."""
        return self.database.locked(f"{self._tracker}-{name}" for name in names)

    def result(self, key: str) -> StoredResult | None:
        return self._read(tables.results, key, StoredResult)

    def keep_result(self, key: str, stored: StoredResult) -> None:
        self._write(tables.results, key, stored, queued=True)

    def keep_failure(self, key: str, failure: Failure) -> None:
        """It stands until a result is kept. An earlier result stays, for the next run to reuse."""
        table, values = tables.results, {"failure": failure, "queued": True}
        with self.database.write() as connection:
            if not connection.execute(
                sa.update(table).where(self._among(table, [key])).values(values)
            ).rowcount:
                connection.execute(sa.insert(table).values(tracker=self._tracker, ticket=key, **values))

    def failures(self) -> dict[str, Failure]:
        """The queued tickets whose latest run ended without a result."""
        rows = tables.results.c
        failed = sa.select(rows.ticket, rows.failure).where(
            rows.tracker == self._tracker, rows.queued, rows.failure.is_not(None)
        )
        with self.database.read() as connection:
            return {row.ticket: row.failure for row in connection.execute(failed)}

    def queued(self) -> set[str]:
        """The tickets that have had a run, and have not been seen to leave the queue."""
        rows = tables.results.c
        with self.database.read() as connection:
            return set(
                connection.scalars(sa.select(rows.ticket).where(rows.tracker == self._tracker, rows.queued))
            )

    def has_row(self, key: str) -> bool:
        with self.database.read() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(self._among(tables.results, [key])))))

    def mark_left(self, key: str) -> None:
        with self.database.write() as connection:
            connection.execute(
                sa.update(tables.results).where(self._among(tables.results, [key])).values(queued=False)
            )

    def forget(self, key: str) -> bool:
        """Erases all but its reviews and history. Returns whether there was a result or a failure."""
        groups = tables.group_changes
        names_it = groups.c.document.contains(f'"{key}"', autoescape=True)
        with self.database.write() as connection:
            connection.execute(sa.delete(groups).where(groups.c.tracker == self._tracker, names_it))
            self._delete(connection, key, tables.adaptations, tables.states)
            return self._delete(connection, key, tables.results)

    def forget_history(self, key: str) -> None:
        with self.database.write() as connection:
            self._delete(connection, key, tables.histories)

    def forget_reviews(self, key: str) -> None:
        with self.database.write() as connection:
            self._delete(connection, key, tables.reviews)

    def rows(self, keys: Sequence[str]) -> Iterator[TicketRows]:
        """In the order of the keys."""
        for page in batches(keys, _PAGE):
            with self.database.read() as connection:
                results = self._page(connection, tables.results, page, StoredResult)
                states = self._page(connection, tables.states, page, TicketState)
                reviews = self._page(connection, tables.reviews, page, Reviews)
                columns = tables.results.c
                is_failed = self._among(tables.results, page), columns.failure.is_not(None)
                failed = set(connection.scalars(sa.select(columns.ticket).where(*is_failed)))
            for key in page:
                state, decided = states.get(key) or TicketState(), reviews.get(key) or Reviews()
                yield TicketRows(key, results.get(key), key in failed, state, decided.entries)

    def state(self, key: str) -> TicketState:
        return self._read(tables.states, key, TicketState) or TicketState()

    def keep_state(self, key: str, **changes: object) -> None:
        self._update(tables.states, key, TicketState(), lambda state: state.model_copy(update=changes))

    def reviews(self, key: str) -> tuple[StoredReview, ...]:
        return (self._read(tables.reviews, key, Reviews) or Reviews()).entries

    def reviewed(self) -> list[str]:
        return self._keys(tables.reviews)

    def keep_reviews(self, reviews: dict[str, StoredReview]) -> None:
        """All or none, since one decision can be about a whole group."""
        with self.database.write() as connection:
            before = self._page(connection, tables.reviews, list(reviews), Reviews)
            for key, review in reviews.items():
                entries = (*before.get(key, Reviews()).entries, review)
                self._put(connection, tables.reviews, key, Reviews(entries=entries))

    def histories(self) -> Iterator[tuple[str, History, tuple[StoredReview, ...]]]:
        for page in batches(self._keys(tables.histories), _PAGE):
            with self.database.read() as connection:
                histories = self._page(connection, tables.histories, page, History)
                reviews = self._page(connection, tables.reviews, page, Reviews)
            yield from ((key, each, reviews.get(key, Reviews()).entries) for key, each in histories.items())

    def update_history(self, key: str, change: Callable[[History], History]) -> None:
        self._update(tables.histories, key, History(), change)

    def group_change(self, lane: str) -> GroupChange | None:
        return self._read(tables.group_changes, lane, GroupChange)

    def keep_group_change(self, lane: str, change: GroupChange) -> None:
        self._write(tables.group_changes, lane, change)

    def update_vex_series(self, first: VexSeries, change: Callable[[VexSeries], VexSeries]) -> VexSeries:
        return self._update(tables.vex_series, "all", first, change)

    def adaptation(self, key: str) -> Adaptation | None:
        row = self._read(tables.adaptations, key, HandedBack)
        return row.adaptation if row else None

    def keep_adaptation(self, key: str, adaptation: Adaptation) -> None:
        self._write(tables.adaptations, key, HandedBack(adaptation=adaptation))

    def branch(self, lane: str) -> GroupBranch | None:
        """`lane` is the package's name, with `@stream` where streams are configured."""
        return self._read(tables.branches, lane, GroupBranch)

    def keep_branch(self, lane: str, branch: GroupBranch) -> None:
        self._write(tables.branches, lane, branch)

    def forget_branch(self, lane: str) -> None:
        with self.database.write() as connection:
            self._delete(connection, lane, tables.branches)

    def submission(self, branch: str) -> Submission | None:
        return self._read(tables.submissions, branch, Submission)

    def keep_submission(self, branch: str, submission: Submission) -> None:
        self._write(tables.submissions, branch, submission)

    def _among(self, table: sa.Table, keys: Sequence[str]) -> sa.ColumnElement[bool]:
        tracker, name = table.primary_key
        return sa.and_(tracker == self._tracker, name.in_(keys))

    def _keys(self, table: sa.Table) -> list[str]:
        tracker, name = table.primary_key
        with self.database.read() as connection:
            return list(connection.scalars(sa.select(name).where(tracker == self._tracker).order_by(name)))

    def _page(
        self, connection: sa.Connection, table: sa.Table, keys: Sequence[str], kind: type[R]
    ) -> dict[str, R]:
        (_, name), rows = table.primary_key, {}
        wanted = sa.select(name, table.c.document).where(
            self._among(table, keys), table.c.document.is_not(None)
        )
        for key, document in connection.execute(wanted).all():
            try:
                rows[key] = kind.model_validate_json(document)
            except ValidationError as error:
                raise CollectionError(f"the store's row for {key} is damaged: {describe(error)}") from None
        return rows

    def _read(self, table: sa.Table, key: str, kind: type[R]) -> R | None:
        with self.database.read() as connection:
            return self._page(connection, table, [key], kind).get(key)

    def _write(self, table: sa.Table, key: str, row: Record, **more: object) -> None:
        with self.database.write() as connection:
            self._put(connection, table, key, row, **more)

    def _update(self, table: sa.Table, key: str, empty: R, change: Callable[[R], R]) -> R:
        with self.database.write() as connection:
            old = self._page(connection, table, [key], type(empty)).get(key, empty)
            if (new := change(old)) != old:
                self._put(connection, table, key, new)
        return new

    def _put(self, connection: sa.Connection, table: sa.Table, key: str, row: Record, **more: object) -> None:
        tracker, name = (column.name for column in table.primary_key)
        self._delete(connection, key, table)
        values = {tracker: self._tracker, name: key, "document": row.model_dump_json(), **more}
        connection.execute(sa.insert(table).values(values))

    def _delete(self, connection: sa.Connection, key: str, *places: sa.Table) -> bool:
        deletions = (sa.delete(table).where(self._among(table, [key])) for table in places)
        return sum(connection.execute(deletion).rowcount for deletion in deletions) > 0
