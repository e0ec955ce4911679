"""Drop the list of each entry's ecosystems. It cannot tell an ingested feed from a record that a lookup met.

Every advisory stays. An ecosystem counts as checked again once its feed is ingested again.
"""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_table("ecosystems")
