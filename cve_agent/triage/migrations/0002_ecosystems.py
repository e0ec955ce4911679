"""List each entry's ecosystems, so that a scan can tell which ones the store knows nothing of."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    table = op.create_table(
        "ecosystems",
        sa.Column("entry_id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sqlite_with_rowid=False,
    )
    query = sa.text("SELECT id, advisories FROM entries WHERE advisories LIKE :part")
    found = {
        (entry_id, affected["ecosystem"])
        for entry_id, advisories in op.get_bind().execute(query, {"part": '%"ecosystem":%'})
        for advisory in json.loads(advisories)
        for affected in advisory.get("affected", ())
        if affected.get("ecosystem") and not advisory.get("withdrawn")
    }
    op.bulk_insert(table, [{"entry_id": entry_id, "name": name} for entry_id, name in sorted(found)])
