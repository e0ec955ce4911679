"""Connections to one of our databases: SQLite in a folder, or PostgreSQL by URL."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from pydantic import SecretStr

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.extras import needs_extra

# For a commit or a read that meets another. Writers wait for their turn without a limit.
_SQLITE_WAIT_SECONDS = 600
# Most writers take turns within this, which is not worth a line.
_QUIET_SECONDS = 1.0
_POLL_SECONDS = 0.1
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    title: str
    file: str
    url_variable: str
    migrations: Path
    revision: str
    """The newest of the migrations, so that a database which has it opens without Alembic."""
    version_table: str
    """Not Alembic's default name, which Prefect's tables may have taken in a shared database."""
    writer_lock: int
    pragmas: tuple[str, ...]
    """For each SQLite connection that writes."""


class Database:
    """Creates and migrates the tables when needed. One writer works at a time."""

    def __init__(self, schema: Schema, folder: Path, url: SecretStr | None) -> None:
        self._schema, self._folder = schema, folder
        self._where = f"{schema.title} at {schema.url_variable if url else folder / schema.file}"
        self._engine = _engine(_address(schema, folder, url))
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if url is None and not (folder / schema.file).exists():
                (folder / schema.file).touch(mode=0o600)
            if self._revision() != schema.revision:
                with FileLock(folder / "migration.lock", mode=0o600):
                    self._migrate()
        except OSError as error:
            raise InputError(f"{folder} cannot hold {schema.title}: {error.strerror}") from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0][:200]
            raise CollectionError(f"{self._where} cannot be used: {cause}") from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Commits everything, or nothing if the block raises or the process dies."""
        with self.read() as connection:
            self._await_turn(connection)
            yield connection
            connection.commit()

    @contextmanager
    def locked(self, names: Iterable[str]) -> Iterator[None]:
        """Held across transactions, on every machine that shares the database, until the process dies."""
        with ExitStack() as held:
            connection = held.enter_context(self.read())
            for name in sorted(set(names)):
                if is_sqlite(connection):
                    held.enter_context(FileLock(self._folder / f"{name}.lock", mode=0o600))
                else:
                    # They end with this connection's transaction.
                    connection.execute(
                        sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(name, 0)))
                    )
            yield

    def _await_turn(self, connection: sa.Connection) -> None:
        """The waiting is done here, since no signal reaches a wait inside SQLite."""
        started, has_said = time.monotonic(), False
        while not self._begin(connection):
            waited = time.monotonic() - started
            if waited >= _QUIET_SECONDS and not has_said:
                log.warning("waiting for another run that writes to %s", self._where)
                has_said = True
            time.sleep(min(waited + 0.001, _POLL_SECONDS))

    def _begin(self, connection: sa.Connection) -> bool:
        """Become the writer, unless there is one."""
        if not is_sqlite(connection):
            lock = sa.func.pg_try_advisory_xact_lock(self._schema.writer_lock)
            return bool(connection.scalar(sa.select(lock)))
        connection.exec_driver_sql("PRAGMA busy_timeout = 0").close()
        try:
            for pragma in self._schema.pragmas:
                connection.exec_driver_sql(f"PRAGMA {pragma}").close()
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        finally:
            if not connection.invalidated:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_WAIT_SECONDS * 1000}").close()
        return True

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table(self._schema.version_table):
                return None
            return connection.exec_driver_sql(
                f"SELECT version_num FROM {self._schema.version_table}"
            ).scalar()

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.write() as connection:
            config = Config(
                attributes={"connection": connection, "version_table": self._schema.version_table}
            )
            config.set_main_option("script_location", "cve_agent.base:migrations")
            config.set_main_option("path_separator", "newline")
            config.set_main_option("version_locations", str(self._schema.migrations).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise InputError(f"{self._where} was written by a newer release; upgrade this one") from None


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _address(schema: Schema, folder: Path, url: SecretStr | None) -> sa.URL:
    if url is None:
        return sa.URL.create("sqlite", database=str(folder / schema.file))
    refusal = InputError(f"{schema.url_variable} must look like postgresql://user:password@host/database")
    try:
        address = sa.make_url(url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise refusal from None
    # An unescaped @ would put part of the password into the host name, and so into error messages.
    if address.drivername.partition("+")[0] not in ("postgresql", "postgres") or "@" in (address.host or ""):
        raise refusal
    return address.set(drivername="postgresql+psycopg")


def _engine(address: sa.URL) -> sa.Engine:
    # Each lock keeps a connection while its holder needs another, so the pool has no limit.
    engine = partial(sa.create_engine, address, hide_parameters=True, max_overflow=-1)
    if address.drivername == "sqlite":
        return engine(connect_args={"timeout": _SQLITE_WAIT_SECONDS})
    with needs_extra("PostgreSQL"):
        return engine(pool_pre_ping=True, connect_args={"connect_timeout": 10})
