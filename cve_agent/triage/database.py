"""Connections to the knowledge base: SQLite in its folder, or PostgreSQL by URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from pydantic import SecretStr

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.triage import tables
from cve_agent.triage.extras import needs_extra
from cve_agent.triage.settings import DATABASE_FILE

# Not Alembic's default name, which Prefect's tables may have taken in a shared database.
_VERSION_TABLE = "knowledge_version"
_WRITER_LOCK = 0x435645
# One file is one transaction, and a large one takes minutes.
_SQLITE_WAIT_SECONDS = 600
_SQLITE_CACHE_KIB = 64 * 1024


class Database:
    """Creates and migrates the tables when needed. One writer works at a time; readers never wait."""

    def __init__(self, folder: Path, url: SecretStr | None) -> None:
        self._where = "TRIAGE_DATABASE_URL" if url else str(folder / DATABASE_FILE)
        self._engine = _engine(_address(folder, url))
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if self._revision() != tables.REVISION:
                with FileLock(folder / "migration.lock"):
                    self._migrate()
        except OSError as error:
            raise InputError(f"{folder} cannot hold the knowledge base: {error.strerror}") from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0][:200]
            raise CollectionError(f"the knowledge base at {self._where} cannot be used: {cause}") from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Commits everything, or nothing if the block raises or the process dies."""
        with self.read() as connection:
            if is_sqlite(connection):
                connection.exec_driver_sql(f"PRAGMA cache_size = -{_SQLITE_CACHE_KIB}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITER_LOCK)))
            yield connection
            connection.commit()

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table(_VERSION_TABLE):
                return None
            return connection.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar()

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        with self.read() as connection:
            if is_sqlite(connection):
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            config = Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
            config.set_main_option("script_location", "cve_agent.triage:migrations")
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise InputError(
                    f"the knowledge base at {self._where} was written by a newer release; upgrade this one"
                ) from None


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _address(folder: Path, url: SecretStr | None) -> sa.URL:
    if url is None:
        return sa.URL.create("sqlite", database=str(folder / DATABASE_FILE))
    refusal = InputError("TRIAGE_DATABASE_URL must look like postgresql://user:password@host/database")
    try:
        address = sa.make_url(url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise refusal from None
    # An unescaped @ would put part of the password into the host name, and so into error messages.
    if address.drivername.partition("+")[0] not in ("postgresql", "postgres") or "@" in (address.host or ""):
        raise refusal
    return address.set(drivername="postgresql+psycopg")


def _engine(address: sa.URL) -> sa.Engine:
    if address.drivername == "sqlite":
        return sa.create_engine(address, hide_parameters=True, connect_args={"timeout": _SQLITE_WAIT_SECONDS})
    with needs_extra("PostgreSQL"):
        return sa.create_engine(
            address, hide_parameters=True, pool_pre_ping=True, connect_args={"connect_timeout": 10}
        )
