"""The store's tables. Each row belongs to one tracker or workspace, so a demo never meets real tickets."""

from pathlib import Path

import sqlalchemy as sa

from cve_agent.base.database import Schema

SCHEMA = Schema(
    title="the store",
    file="store.sqlite",
    url_variable="STORE_DATABASE_URL",
    migrations=Path(__file__).with_name("migrations"),
    revision="0002",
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
adaptations = sa.Table(
    "adaptations",
    metadata,
    sa.Column("tracker", sa.Text, primary_key=True),
    sa.Column("ticket", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)
branches = sa.Table(
    "group_branches",
    metadata,
    sa.Column("tracker", sa.Text, primary_key=True),
    sa.Column("package", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)
submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("tracker", sa.Text, primary_key=True),
    sa.Column("branch", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)
