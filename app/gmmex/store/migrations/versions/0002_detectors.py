"""A model may have a detector, and may be one of a set that was trained for every category."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("models", sa.Column("detector", sa.Text))
    op.add_column("models", sa.Column("set_name", sa.Text))
