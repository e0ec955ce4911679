"""Create the store."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ticket_results",
        sa.Column("tracker", sa.Text, primary_key=True),
        sa.Column("ticket", sa.Text, primary_key=True),
        sa.Column("queued", sa.Boolean, nullable=False),
        sa.Column("failure", sa.Text),
        sa.Column("document", sa.Text),
    )
    for table, key in (("group_branches", "package"), ("submissions", "branch")):
        op.create_table(
            table,
            sa.Column("tracker", sa.Text, primary_key=True),
            sa.Column(key, sa.Text, primary_key=True),
            sa.Column("document", sa.Text, nullable=False),
        )
