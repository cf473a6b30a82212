"""Decisions on matches, a model's proposals, and each category's colour and way of searching."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _boxes(name: str, owners: dict[str, str], *columns: sa.Column) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        *(
            sa.Column(key, sa.Integer, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, index=True)
            for key, table in owners.items()
        ),
        *(sa.Column(corner, sa.Float, nullable=False) for corner in ("x0", "y0", "x1", "y1")),
        *columns,
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    op.add_column("objects", sa.Column("imported_in", sa.Text))
    op.execute(
        "UPDATE objects SET imported_in = (SELECT name FROM categories WHERE id = category_id) "
        "WHERE imported_as IS NOT NULL AND imported_as != 'null'"
    )
    op.add_column("categories", sa.Column("colour", sa.Text))
    op.add_column("categories", sa.Column("reach", sa.JSON))
    _boxes(
        "decisions",
        {"image_id": "images"},
        sa.Column("exemplar_id", sa.Integer, nullable=False, index=True),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("mirrored", sa.Boolean, nullable=False),
        sa.Column("angle", sa.Float, nullable=False),
    )
    _boxes(
        "proposals",
        {"image_id": "images", "category_id": "categories"},
        sa.Column("score", sa.Float, nullable=False),
        sa.Column("keypoints", sa.JSON, nullable=False),
    )
