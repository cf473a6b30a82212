"""Applying a model to image files, with no project."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gmmex.formats import images as image_files
from gmmex.formats.locating import files_under
from gmmex.records import short_names
from gmmex_core.errors import GmmexError
from gmmex_core.model import Detection, Model
from gmmex_core.parallel import thread_map
from gmmex_core.progress import Progress


def detect_in_files(
    model: Model, paths: Sequence[Path], top: int, min_score: float, progress: Progress
) -> Iterator[tuple[str, list[Detection] | GmmexError]]:
    """Each image's name, with its detections or with why it could not be read. A folder means its images."""
    for path in paths:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    listed = (files_under(path, image_files.SUFFIXES) if path.is_dir() else [path] for path in paths)
    files = list(dict.fromkeys(file.absolute() for each in listed for file in each))
    if not files:
        raise GmmexError(f"There are no images in {', '.join(map(str, paths))}.")

    def detect(file: Path) -> list[Detection] | GmmexError:
        try:
            image = image_files.decode(image_files.read_bytes(file))
        except GmmexError as error:
            return error
        return model.detect(image, top, min_score)

    names = short_names([file.as_posix() for file in files])
    for done, result in enumerate(zip(names, thread_map(detect, files), strict=True), 1):
        progress.report("Detecting", done / len(files))
        yield result
