"""Checking and writing output files. Nothing is replaced unasked, and that is checked before any work is done."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gmmex.errors import OutputExists
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.atomic_files import temporary_beside


def check_output_paths(targets: Iterable[Path | None], sources: Iterable[Path], overwrite: bool) -> None:
    """Raise `GmmexError` unless each target can be written. No source may be replaced, even with `overwrite`."""
    paths = list(filter(None, targets))
    sources = list(sources)
    if len({path.resolve() for path in paths}) < len(paths):
        raise GmmexError("The outputs need a file each.")
    for path in paths:
        if not path.absolute().parent.is_dir():
            raise GmmexError(f"The folder {path.parent} does not exist.")
        if path.is_dir() or (path.exists() and any(map(path.samefile, sources))):
            raise GmmexError(f"{path} is a folder, the project itself or an input. Choose another name.")
        if path.exists() and not overwrite:
            raise OutputExists(path, "name")


@contextmanager
def folder_writer(folder: Path, names: Collection[str], overwrite: bool) -> Iterator[Callable[[str, bytes], None]]:
    """Give a function that writes the named files into a folder. They appear only once all are written."""
    folder = folder.resolve()
    if not folder.parent.is_dir():
        raise GmmexError(f"The folder {folder.parent} does not exist.")
    for path in {folder, *(parent for name in names for parent in (folder / name).parents)}:
        if path.exists() and not path.is_dir():
            raise GmmexError(f"{path} is a file, where a folder is needed.")
    for name in names:
        if (folder / name).is_dir() or ((folder / name).exists() and not overwrite):
            raise OutputExists(folder / name, "folder")

    def write(name: str, data: bytes) -> None:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(data)

    with temporary_beside(folder, folder if folder.exists() else folder.parent) as draft:
        draft.mkdir()
        yield write
        _merge(draft, folder)


def _merge(source: Path, target: Path) -> None:
    """Move a file or a folder's contents into place. Folders go first, so that labels never name missing images."""
    if not target.is_dir():
        source.replace(target)
        return
    for child in sorted(source.iterdir(), key=Path.is_file):
        _merge(child, target / child.name)
