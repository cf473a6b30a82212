"""Seeing that files may be written, before any work is done for them."""

from collections.abc import Iterable
from pathlib import Path

from gmmex_core.errors import GmmexError


def check_targets(targets: Iterable[Path | None], sources: Iterable[Path], overwrite: bool) -> None:
    """No source may be replaced, even with `overwrite`."""
    paths, sources = list(filter(None, targets)), list(sources)
    if len({path.resolve() for path in paths}) < len(paths):
        raise GmmexError("The outputs need a file each.")
    for path in paths:
        if not path.absolute().parent.is_dir():
            raise GmmexError(f"The folder {path.parent} does not exist.")
        if path.is_dir() or (path.exists() and any(map(path.samefile, sources))):
            raise GmmexError(f"{path} is a folder, the project itself or an input. Choose another name.")
        if path.exists() and not overwrite:
            raise GmmexError(f"{path} exists. Choose another name, or give --overwrite.")
