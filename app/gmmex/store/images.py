"""A project's images and their bytes."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from gmmex.records import ImageInfo, short_names
from gmmex.store.schema import files, images


def list_images(db: Connection) -> list[ImageInfo]:
    """In the order of import."""
    c = images.c
    columns = c.id, c.path, c.digest, c.width, c.height, c.split, c.finished, c.coco_id
    rows = db.execute(select(*columns).order_by(c.id)).all()
    names = short_names([row[1] for row in rows])
    return [ImageInfo(row[0], name, *row[2:]) for row, name in zip(rows, names, strict=True)]


def image_paths(db: Connection, digest: str | None = None) -> dict[int, str]:
    """Where each image was imported from; with `digest`, only the images that have those bytes."""
    query = select(images.c.id, images.c.path)
    return {row.id: row.path for row in db.execute(query.where(images.c.digest == digest) if digest else query)}


def split_of(db: Connection, image_id: int) -> str | None:
    return db.scalar(select(images.c.split).where(images.c.id == image_id))


def image_bytes(db: Connection, digest: str) -> bytes:
    return bytes(db.execute(select(files.c.data).where(files.c.digest == digest)).scalar_one())


def thumbnail_bytes(db: Connection, digest: str) -> bytes:
    return bytes(db.execute(select(files.c.thumbnail).where(files.c.digest == digest)).scalar_one())


def add_image(db: Connection, path: str, digest: str, data: bytes, thumbnail: bytes, size: tuple[int, int]) -> int:
    db.execute(upsert(files).on_conflict_do_nothing(), {"digest": digest, "thumbnail": thumbnail, "data": data})
    row = {"path": path, "digest": digest, "width": size[0], "height": size[1], "finished": False}
    return int(db.execute(insert(images).returning(images.c.id), row).scalar_one())


def update_image(db: Connection, image_id: int, **values: object) -> None:
    db.execute(update(images).where(images.c.id == image_id), values)


def set_field(db: Connection, field: str, values: Mapping[int, Any]) -> dict[int, Any]:
    """Give each of these images its value. Returns those that they had."""
    query = select(images.c.id, images.c[field]).where(images.c.id.between(min(values), max(values)))
    old = {image: value for image, value in db.execute(query) if image in values}
    change = update(images).where(images.c.id == bindparam("image")).values({field: bindparam("value")})
    db.execute(change, [{"image": image, "value": value} for image, value in values.items()])
    return old


def split_counts(db: Connection) -> dict[str, int]:
    query = select(images.c.split, func.count()).where(images.c.split.is_not(None)).group_by(images.c.split)
    return dict(db.execute(query).all())
