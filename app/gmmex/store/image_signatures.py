"""The first bytes of stored image files, which tell their format."""

import sqlite3
from contextlib import closing
from typing import cast

from sqlalchemy import Connection, Integer, literal_column, select

from gmmex.store.schema import files

_SIGNATURE_BYTES = 8


def image_signature(db: Connection, digest: str) -> bytes:
    """Return the start of a stored file. It is read as a blob, because SQL's `substr` would load the whole file."""
    row = db.execute(select(literal_column("rowid", Integer)).where(files.c.digest == digest)).scalar_one()
    connection = cast(sqlite3.Connection, db.connection.driver_connection)
    with closing(connection.blobopen(files.name, files.c.data.name, row, readonly=True)) as blob:
        return blob.read(_SIGNATURE_BYTES)
