"""Imported labels finish an image, imports are recorded, images can be removed, and COCO's ids are kept."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_IMPORTED = "imported_as IS NOT NULL AND imported_as != 'null'"


def upgrade() -> None:
    op.execute("ALTER TABLE images RENAME COLUMN reviewed TO finished")
    op.execute(f"UPDATE images SET finished = 1 WHERE id IN (SELECT image_id FROM objects WHERE {_IMPORTED})")
    _relabel_search_filters()
    _create_tables()
    _record_earlier_imports()
    _drop_import_columns()
    for table in ("images", "categories", "objects"):
        op.add_column(table, sa.Column("coco_id", sa.Integer))
    op.add_column("parts", sa.Column("features", sa.Text, nullable=False, server_default="hog"))
    op.add_column("images", sa.Column("imported_split", sa.Text))
    op.add_column("categories", sa.Column("supercategory", sa.Text))
    op.add_column("categories", sa.Column("skeleton", sa.JSON))
    op.add_column("categories", sa.Column("mirror_pairs", sa.JSON))


def _relabel_search_filters() -> None:
    """A search's filter was stored as a solved `mlda` model. Only such a model has no digest of its labels."""
    db = op.get_bind()
    unsolved = "SELECT id, settings FROM models WHERE objects_digest = '' AND (origin IS NULL OR origin = 'null')"
    for model_id, settings in db.exec_driver_sql(unsolved).all():
        if json.loads(settings)["method"] == "mlda":
            db.exec_driver_sql("UPDATE models SET settings = ? WHERE id = ?", ('{"method": "find"}', model_id))
            db.exec_driver_sql("UPDATE parts SET status = 'not-solved', objective = 0 WHERE model_id = ?", (model_id,))


def _create_tables() -> None:
    op.create_table(
        "removed_images",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("unwanted", sa.Boolean, nullable=False),
        sa.Column("exported_digests", sa.JSON),
    )
    op.create_table(
        "imported_labels",
        sa.Column("image_id", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("labels", sa.Text, nullable=False),
    )
    op.create_table(
        "imported_categories",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("category_id", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )


def _record_earlier_imports() -> None:
    """Each imported object holds the box and the category's name that its file gave. The file is not known."""
    db = op.get_bind()
    keypoints = defaultdict(list)
    for object_id, name, x, y, visible in db.exec_driver_sql(
        "SELECT object_id, name, x, y, visible FROM keypoints ORDER BY object_id, position"
    ):
        keypoints[object_id].append([name, x, y, bool(visible)])
    labels = defaultdict(list)
    for object_id, image_id, category, box, difficult, crowd in db.exec_driver_sql(
        f"SELECT id, image_id, imported_in, imported_as, difficult, crowd FROM objects WHERE {_IMPORTED} ORDER BY id"
    ):
        labels[image_id].append([category, json.loads(box), keypoints[object_id], bool(difficult), bool(crowd)])
    if labels:
        rows = [(image_id, json.dumps(image_labels)) for image_id, image_labels in labels.items()]
        db.exec_driver_sql("INSERT INTO imported_labels VALUES (?, '', ?)", rows)
    op.execute(
        "INSERT OR IGNORE INTO imported_categories (name, category_id) "
        f"SELECT imported_in, category_id FROM objects WHERE {_IMPORTED} "
        "GROUP BY imported_in, category_id ORDER BY count(*) DESC"
    )


def _drop_import_columns() -> None:
    """Rebuilding the table of objects deletes their keypoints by cascade, so those are set aside meanwhile."""
    op.execute("CREATE TABLE kept_keypoints AS SELECT * FROM keypoints")
    op.execute("DELETE FROM keypoints")
    with op.batch_alter_table("objects", recreate="always", table_kwargs={"sqlite_autoincrement": True}) as objects:
        objects.drop_column("imported_as")
        objects.drop_column("imported_in")
    op.execute("INSERT INTO keypoints SELECT * FROM kept_keypoints")
    op.drop_table("kept_keypoints")
