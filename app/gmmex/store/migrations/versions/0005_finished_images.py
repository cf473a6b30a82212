"""Imported labels finish an image, and what a label file says about ids and keypoints is kept."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("ALTER TABLE images RENAME COLUMN reviewed TO finished")
    op.execute(
        "UPDATE images SET finished = 1 "
        "WHERE id IN (SELECT image_id FROM objects WHERE imported_as IS NOT NULL AND imported_as != 'null')"
    )
    for table in ("images", "categories", "objects"):
        op.add_column(table, sa.Column("coco_id", sa.Integer))
    op.add_column("categories", sa.Column("supercategory", sa.Text))
    op.add_column("categories", sa.Column("skeleton", sa.JSON))
    op.add_column("categories", sa.Column("mirror_pairs", sa.JSON))
