"""A project's images and their bytes."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Column, Connection, bindparam, func, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from gmmex.records import ImageInfo, short_names
from gmmex.store.schema import files, images
from gmmex_core.errors import GmmexError


def list_images(db: Connection) -> list[ImageInfo]:
    """Return all images, in the order of import."""
    c = images.c
    columns = c.id, c.path, c.digest, c.width, c.height, c.split, c.finished, c.coco_id
    rows = db.execute(select(*columns).order_by(c.id)).all()
    names = short_names([row[1] for row in rows])
    return [ImageInfo(row[0], name, *row[2:]) for row, name in zip(rows, names, strict=True)]


def image_paths(db: Connection, digest: str | None = None) -> dict[int, str]:
    """Return the path that each image was imported from, by id. With `digest`, only for images with those bytes."""
    query = select(images.c.id, images.c.path)
    return {row.id: row.path for row in db.execute(query.where(images.c.digest == digest) if digest else query)}


def imported_splits(db: Connection) -> dict[int, str | None]:
    """Return the split that an import last gave each image. The user may have changed it since."""
    return dict(db.execute(select(images.c.id, images.c.imported_split)).all())


def has_images(db: Connection, ids: Iterable[int]) -> bool:
    """Return whether the project has every one of these images."""
    query = select(images.c.id).where(images.c.id == bindparam("image"))
    return all(db.scalar(query, {"image": image_id}) for image_id in ids)


def image_bytes(db: Connection, digest: str) -> bytes:
    """Return the stored file of an image."""
    return _stored_bytes(db, files.c.data, digest)


def thumbnail_bytes(db: Connection, digest: str) -> bytes:
    """Return the encoded thumbnail of an image."""
    return _stored_bytes(db, files.c.thumbnail, digest)


def _stored_bytes(db: Connection, column: Column[bytes], digest: str) -> bytes:
    """Return one column of a stored file. Raises `GmmexError` if the file has been deleted."""
    data = db.scalar(select(column).where(files.c.digest == digest))
    if data is None:
        raise GmmexError("An image has been removed from the project meanwhile.")
    return bytes(data)


def add_image(
    db: Connection, path: str, digest: str, data: bytes, thumbnail: bytes, size: tuple[int, int], **values: object
) -> int:
    """Store an image and return its id. `values` are for its other columns, such as `split`."""
    db.execute(upsert(files).on_conflict_do_nothing(), {"digest": digest, "thumbnail": thumbnail, "data": data})
    row = {"path": path, "digest": digest, "width": size[0], "height": size[1], "finished": False} | values
    return db.execute(insert(images), row).lastrowid


def update_image(db: Connection, image_id: int, **values: object) -> None:
    db.execute(update(images).where(images.c.id == image_id), values)


def set_field(db: Connection, field: str, values: Mapping[int, Any]) -> dict[int, Any]:
    """Set one column of some images to `values`, which are by image id. Returns the values that they had."""
    query = select(images.c.id, images.c[field]).where(images.c.id.between(min(values), max(values)))
    old = {image: value for image, value in db.execute(query) if image in values}
    change = update(images).where(images.c.id == bindparam("image")).values({field: bindparam("value")})
    db.execute(change, [{"image": image, "value": value} for image, value in values.items()])
    return old


def split_counts(db: Connection) -> dict[str, int]:
    """Count the images of each split."""
    query = select(images.c.split, func.count()).where(images.c.split.is_not(None)).group_by(images.c.split)
    return dict(db.execute(query).all())
