"""Keep people's decisions, what they were shown, and what VEX has stated."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    keys = {
        "ticket_states": "ticket",
        "reviews": "ticket",
        "ticket_histories": "ticket",
        "group_changes": "lane",
        "vex_series": "name",
    }
    for name, key in keys.items():
        op.create_table(
            name,
            sa.Column("tracker", sa.Text, primary_key=True),
            sa.Column(key, sa.Text, primary_key=True),
            sa.Column("document", sa.Text, nullable=False),
        )
