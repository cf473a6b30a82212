"""Files that appear whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def temporary_beside(path: Path, folder: Path, *, sweep: bool = True) -> Iterator[Path]:
    """Yield a hidden name in `folder`, for a draft of `path` that does not outlive the block.

    A killed process does leave its draft, so with `sweep` the earlier ones of this path are removed.
    """
    prefix = f".{hashlib.sha1(os.fsencode(path.name)).hexdigest()[:8]}-"
    if sweep:
        for old_draft in folder.glob(f"{prefix}*.partial*"):
            _remove(old_draft)
    draft = folder / f"{prefix}{secrets.token_hex(6)}.partial"
    try:
        yield draft
    except OSError as error:
        if error.errno and (error.filename is None or draft.name in str(error.filename)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        _remove(draft)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` if the block succeeds.

    A `durable` file is flushed to the disk first. A cache need not be.
    """
    with temporary_beside(path, path.parent, sweep=durable) as draft:
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
