"""The tables as they are today. Every change here needs a migration, and a test holds the two together."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0005"
APPLICATION_ID = 0x676D6D78  # "gmmx", in the file's header
CORNERS = ("x0", "y0", "x1", "y1")

metadata = MetaData()


def _table(name: str, *columns: Column[Any]) -> Table:
    """Define a table whose ids are never reused, so that an undone deletion can have its own back."""
    return Table(name, metadata, Column("id", Integer, primary_key=True), *columns, sqlite_autoincrement=True)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _owner(name: str, table: str, *, key: bool = False) -> Column[int]:
    """Define a column that names the row of another table with which this row is deleted."""
    owner = ForeignKey(f"{table}.id", ondelete="CASCADE")
    return Column(name, Integer, owner, nullable=False, primary_key=key, index=not key)


def _position() -> Column[int]:
    return Column("position", Integer, primary_key=True)


# Bytes are kept apart from the images' rows, which are then quick to list.
files = Table("files", metadata, Column("digest", Text, primary_key=True), *_required(LargeBinary, "thumbnail", "data"))
images = _table(
    "images",
    Column("digest", Text, ForeignKey("files.digest"), nullable=False, index=True),
    *_required(Text, "path"),
    *_required(Integer, "width", "height"),
    Column("split", Text),
    *_required(Boolean, "finished"),
    Column("coco_id", Integer),
    Column("imported_split", Text),
)
categories = _table(
    "categories",
    Column("name", Text, nullable=False, unique=True),
    *_required(JSON, "keypoints"),
    Column("colour", Text),
    Column("reach", JSON),
    Column("coco_id", Integer),
    Column("supercategory", Text),
    Column("skeleton", JSON),
    Column("mirror_pairs", JSON),
)
objects = _table(
    "objects",
    _owner("image_id", "images"),
    _owner("category_id", "categories"),
    *_required(Float, *CORNERS),
    *_required(Boolean, "difficult", "crowd"),
    Column("coco_id", Integer),
)
keypoints = Table(
    "keypoints",
    metadata,
    _owner("object_id", "objects", key=True),
    _position(),
    *_required(Text, "name"),
    *_required(Float, "x", "y"),
    *_required(Boolean, "visible"),
)
exemplars = _table(
    "exemplars",
    _owner("image_id", "images"),
    _owner("category_id", "categories"),
    *_required(Float, *CORNERS),
)
# An edited exemplar is deleted and stored again under its id, so its decisions must not go with it.
decisions = _table(
    "decisions",
    _owner("image_id", "images"),
    *_required(Float, *CORNERS),
    Column("exemplar_id", Integer, nullable=False, index=True),
    *_required(Boolean, "accepted", "mirrored"),
    *_required(Float, "angle"),
)
proposals = _table(
    "proposals",
    _owner("image_id", "images"),
    _owner("category_id", "categories"),
    *_required(Float, *CORNERS, "score"),
    *_required(JSON, "keypoints"),
)
# The next three tables have no foreign keys, since their rows outlast the images and categories that they name.
removed_images = Table(
    "removed_images",
    metadata,
    Column("id", Integer, primary_key=True),
    *_required(Text, "digest", "path"),
    *_required(Integer, "width", "height"),
    *_required(Boolean, "unwanted"),
    Column("exported_digests", JSON),
)
imported_labels = Table(
    "imported_labels",
    metadata,
    Column("image_id", Integer, primary_key=True),
    Column("source", Text, primary_key=True),
    *_required(Text, "labels"),
)
imported_categories = _table(
    "imported_categories", Column("name", Text, nullable=False, unique=True), *_required(Integer, "category_id")
)
models = _table(
    "models",
    Column("name", Text, nullable=False, unique=True),
    _owner("category_id", "categories"),
    *_required(JSON, "settings", "image_ids"),
    Column("split", Text),
    *_required(Text, "objects_digest", "exemplars_digest", "created"),
    *_required(Float, "solve_seconds", "total_seconds"),
    Column("detector", Text),
    Column("set_name", Text),
    Column("origin", JSON),
)
parts = Table(
    "parts",
    metadata,
    _owner("model_id", "models", key=True),
    _position(),
    *_required(Boolean, "enabled"),
    *_required(Integer, "rows", "columns"),
    *_required(Float, "mean_response", "deviation", "width", "height", "smallest_cell", "image_size"),
    *_required(Float, "margin", "objective"),
    Column("predicted_margin", Float),
    *_required(Text, "status"),
    Column("features", Text, nullable=False, server_default="hog"),  # the key of its feature map
    Column("anchor", JSON),
    *_required(JSON, "search"),
    *_required(LargeBinary, "positives", "weights", "picture"),
)
model_arrays = Table(
    "model_arrays",
    metadata,
    _owner("model_id", "models", key=True),
    Column("name", Text, primary_key=True),
    *_required(LargeBinary, "data"),
)
