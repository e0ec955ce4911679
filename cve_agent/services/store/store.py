"""One tracker's rows in the store. Every method raises CollectionError if the database fails."""

from typing import TypeVar

import sqlalchemy as sa
from pydantic import SecretStr, ValidationError

from cve_agent.base.database import Database
from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Record, describe
from cve_agent.base.scratch import data_dir
from cve_agent.services.forges.fix import Adaptation
from cve_agent.services.store import tables
from cve_agent.services.store.rows import Failure, GroupBranch, HandedBack, StoredResult, Submission

R = TypeVar("R", bound=Record)


class TicketStore:
    def __init__(self, tracker: str, url: SecretStr | None) -> None:
        self._tracker = tracker
        self.database = Database(tables.SCHEMA, data_dir("store"), url)

    def result(self, key: str) -> StoredResult | None:
        return self._read(tables.results, key, StoredResult)

    def keep_result(self, key: str, stored: StoredResult) -> None:
        self._write(tables.results, key, stored, queued=True)

    def keep_failure(self, key: str, failure: Failure) -> None:
        """It stands until a result is kept. An earlier result stays, for the next run to reuse."""
        table, values = tables.results, {"failure": failure, "queued": True}
        with self.database.write() as connection:
            if not connection.execute(sa.update(table).where(self._is(table, key)).values(values)).rowcount:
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

    def mark_left(self, key: str) -> None:
        with self.database.write() as connection:
            connection.execute(
                sa.update(tables.results).where(self._is(tables.results, key)).values(queued=False)
            )

    def forget(self, key: str) -> bool:
        """Whether there was a row. The other tables hold only keys and digests."""
        with self.database.write() as connection:
            connection.execute(sa.delete(tables.adaptations).where(self._is(tables.adaptations, key)))
            return bool(
                connection.execute(sa.delete(tables.results).where(self._is(tables.results, key))).rowcount
            )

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
            connection.execute(sa.delete(tables.branches).where(self._is(tables.branches, lane)))

    def submission(self, branch: str) -> Submission | None:
        return self._read(tables.submissions, branch, Submission)

    def keep_submission(self, branch: str, submission: Submission) -> None:
        self._write(tables.submissions, branch, submission)

    def _is(self, table: sa.Table, key: str) -> sa.ColumnElement[bool]:
        tracker, name = table.primary_key
        return sa.and_(tracker == self._tracker, name == key)

    def _read(self, table: sa.Table, key: str, kind: type[R]) -> R | None:
        with self.database.read() as connection:
            document = connection.scalar(sa.select(table.c.document).where(self._is(table, key)))
        try:
            return None if document is None else kind.model_validate_json(document)
        except ValidationError as error:
            raise CollectionError(f"the store's row for {key} is damaged: {describe(error)}") from None

    def _write(self, table: sa.Table, key: str, row: Record, **more: object) -> None:
        tracker, name = (column.name for column in table.primary_key)
        values = {tracker: self._tracker, name: key, "document": row.model_dump_json(), **more}
        with self.database.write() as connection:
            connection.execute(sa.delete(table).where(self._is(table, key)))
            connection.execute(sa.insert(table).values(values))
