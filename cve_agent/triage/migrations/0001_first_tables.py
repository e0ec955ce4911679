"""Create the knowledge base."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "entries",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("cve", sa.Text, nullable=False, unique=True),
        sa.Column("cvss", sa.Double),
        sa.Column("attack_vector", sa.Text),
        sa.Column("published", sa.Date),
        sa.Column("exploited_since", sa.Date, index=True),
        sa.Column("withdrawn", sa.Boolean, nullable=False),
        sa.Column("embedded", sa.Boolean, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("advisories", sa.Text, nullable=False),
    )
    op.create_table(
        "names",
        sa.Column("entry_id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Index("ix_names_name", "name", "kind"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "chunks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("entry_id", sa.Integer, nullable=False, index=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "epss",
        sa.Column("cve", sa.Text, primary_key=True),
        sa.Column("epss", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "state", sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text, nullable=False)
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE words USING fts5(text, content=entries, content_rowid=id,"
            " tokenize='porter unicode61 remove_diacritics 0', detail=none, columnsize=0)"
        )
    else:
        # Punctuation goes first, or a path or host name would be indexed as one word.
        op.execute(
            "ALTER TABLE entries ADD COLUMN words tsvector GENERATED ALWAYS AS"
            " (strip(to_tsvector('english', regexp_replace(text, '[[:punct:]]+', ' ', 'g')))) STORED"
        )
        op.execute("CREATE INDEX ix_entries_words ON entries USING gin (words)")
