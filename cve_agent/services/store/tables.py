"""The store's tables. Each row belongs to one tracker or workspace, so a demo never meets real tickets."""

from pathlib import Path

import sqlalchemy as sa

from cve_agent.base.database import Schema

SCHEMA = Schema(
    title="the store",
    file="store.sqlite",
    url_variable="STORE_DATABASE_URL",
    migrations=Path(__file__).with_name("migrations"),
    revision="0003",
    version_table="store_version",
    writer_lock=0x435646,
    # What is deleted for an embargo must leave the file too, so there is no write-ahead log either.
    pragmas=("secure_delete = ON",),
)
metadata = sa.MetaData()

results = sa.Table(
    "ticket_results",
    metadata,
    sa.Column("tracker", sa.Text, primary_key=True),
    sa.Column("ticket", sa.Text, primary_key=True),
    # False once a sweep has seen that the ticket left the queue without an embargo.
    sa.Column("queued", sa.Boolean, nullable=False),
    # Set while the ticket's latest run has ended without a result.
    sa.Column("failure", sa.Text),
    # A ticket that never got a result has a row too, by which an embargo finds its pages.
    sa.Column("document", sa.Text),
)


def _documents(name: str, key: str) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("tracker", sa.Text, primary_key=True),
        sa.Column(key, sa.Text, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )


adaptations = _documents("adaptations", "ticket")
branches = _documents("group_branches", "package")
submissions = _documents("submissions", "branch")
states = _documents("ticket_states", "ticket")
reviews = _documents("reviews", "ticket")
histories = _documents("ticket_histories", "ticket")
group_changes = _documents("group_changes", "lane")
vex_series = _documents("vex_series", "name")
