"""The knowledge base's tables. The full-text index differs by database, so only the migrations have it."""

from pathlib import Path

import sqlalchemy as sa

from cve_agent.base.database import Schema
from cve_agent.triage.settings import DATABASE_FILE

SCHEMA = Schema(
    title="the knowledge base",
    file=DATABASE_FILE,
    url_variable="TRIAGE_DATABASE_URL",
    migrations=Path(__file__).with_name("migrations"),
    revision="0003",
    version_table="knowledge_version",
    writer_lock=0x435645,
    # With a write-ahead log, readers never wait.
    pragmas=("journal_mode = WAL", "cache_size = -65536"),
)
metadata = sa.MetaData()

entries = sa.Table(
    "entries",
    metadata,
    # Dense and ascending, which keyword search relies on to estimate how common a word is.
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("cve", sa.Text, nullable=False, unique=True),
    sa.Column("cvss", sa.Double),
    sa.Column("attack_vector", sa.Text),
    sa.Column("published", sa.Date),
    sa.Column("exploited_since", sa.Date, index=True),
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    sa.Column("embedded", sa.Boolean, nullable=False, index=True),
    sa.Column("text", sa.Text, nullable=False),
    # A JSON list with each source's latest word. The columns above are derived from it.
    sa.Column("advisories", sa.Text, nullable=False),
)
names = sa.Table(
    "names",
    metadata,
    sa.Column("entry_id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Index("ix_names_name", "name", "kind"),
    sqlite_with_rowid=False,
)
chunks = sa.Table(
    "chunks",
    metadata,
    # Never reused, so a key left in the vector index cannot point at another text.
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("entry_id", sa.Integer, nullable=False, index=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
epss = sa.Table(
    "epss",
    metadata,
    sa.Column("cve", sa.Text, primary_key=True),
    sa.Column("epss", sa.Double, nullable=False),
    sqlite_with_rowid=False,
)
state = sa.Table(
    "state",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
