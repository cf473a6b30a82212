"""Applying a model to image files, with no project."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from gmmex.formats import images as image_files
from gmmex.formats.image_frames import frame_path
from gmmex.formats.images import ImageSource
from gmmex.formats.locating import files_under
from gmmex.records import short_names
from gmmex.workflows.tables import Cell, save_csv
from gmmex_core.detections import CountedDetections, Detection
from gmmex_core.errors import GmmexError
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress

DetectionRecord = dict[str, Any]


def _record(image: str, found: Detection) -> DetectionRecord:
    """Turn a detection into the dictionary that is written as JSON."""
    box = [round(value, 2) for value in found.box]
    record: DetectionRecord = {"image": image, "category": found.category, "box": box, "score": found.score}
    if found.part is not None:
        record["part"] = found.part
    record["mirrored"] = found.mirrored
    if found.keypoints:
        record["keypoints"] = {name: [round(point.x, 2), round(point.y, 2)] for name, point in found.keypoints.items()}
        record["confidence"] = {name: round(point.confidence, 3) for name, point in found.keypoints.items()}
    return record


class FileDetections:
    """A model's detections in many files, kept in a temporary file so that memory does not grow with them."""

    def __init__(self, model: Model | ModelSet) -> None:
        self.keypoints = {
            member.category: member.locator.names if member.locator and member.detector else ()
            for member in model.models
        }
        self.of_parts = model.models[0].detector is None
        self.counts: dict[str, dict[str, int] | None] = {}  # for every image that was read, and every category
        self.total = 0  # of the detections that are listed
        self.cut: list[str] = []  # the images that have more than are listed
        self.skipped: dict[str, str] = {}  # with the reason
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (until `close`)

    def close(self) -> None:
        self._spool.close()

    def add(self, image: str, found: CountedDetections) -> None:
        """Take the detections of one more image."""
        self.counts[image] = found.counts
        self.total += len(found.detections)
        if found.cut:
            self.cut.append(image)
        pickle.dump([_record(image, detection) for detection in found.detections], self._spool)

    def records(self) -> Iterator[DetectionRecord]:
        """Yield every detection, image by image. Only one pass may be in progress at a time."""
        self._spool.seek(0)
        for _ in self.counts:
            yield from pickle.load(self._spool)

    def save_table(self, path: Path) -> None:
        """Write the detections as CSV, with a pair of columns for each keypoint name."""
        names = list(dict.fromkeys(name for own_names in self.keypoints.values() for name in own_names))
        part = ["part"] if self.of_parts else []
        rows = (
            (
                *(record["image"], record["category"], *record["box"], round(record["score"], 4)),
                *(record[key] for key in part),
                *(value for name in names for value in record.get("keypoints", {}).get(name, (None, None))),
            )
            for record in self.records()
        )
        points = (f"{name} {axis}" for name in names for axis in "xy")
        save_csv(path, ("image", "category", "x0", "y0", "x1", "y1", "score", *part, *points), rows)

    def save_counts(self, path: Path) -> None:
        """Write how many objects of each category each image has, as CSV."""
        if None in self.counts.values():
            raise GmmexError("The minimum score is so low that nearly every window reaches it, so it counts nothing.")
        rows: Iterator[list[Cell]] = ([image, *counts.values()] for image, counts in self.counts.items() if counts)
        save_csv(path, ("image", *self.keypoints), rows)


def image_files_in(paths: Sequence[Path]) -> dict[str, Path]:
    """Return the files that some paths mean, by a short name for each. A folder means the images under it."""
    for path in paths:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    listed = (files_under(path, image_files.SUFFIXES) if path.is_dir() else [path] for path in paths)
    files = list(dict.fromkeys(file.absolute() for group in listed for file in group))
    if not files:
        raise GmmexError(f"There are no images in {', '.join(map(str, paths))}.")
    return dict(zip(short_names([file.as_posix() for file in files]), files, strict=True))


def detect_in_files(
    detect: Callable[[np.ndarray], CountedDetections],
    files: dict[str, Path],
    results: FileDetections,
    progress: Progress,
) -> None:
    """Add each file's detections to the results. Each frame of a stack is an image."""

    def run(source: ImageSource) -> dict[str, CountedDetections] | str:
        """Detect in each frame of one file. Returns a message instead if the file cannot be read."""
        try:
            frames = image_files.frames_of(source.read())
        except GmmexError as error:
            return str(error)
        found = {}
        for index in range(len(frames)):
            try:
                image = image_files.decode(frames[index])
            except GmmexError as error:
                return str(error)
            found[str(frame_path(PurePosixPath(source.key), index, len(frames)))] = detect(image)
        return found

    sources = [ImageSource(name, partial(image_files.read_bytes, file)) for name, file in files.items()]
    for done, (name, found) in enumerate(zip(files, distributed_map(run, sources), strict=True), 1):
        progress.report("Detecting", done / len(files))
        if isinstance(found, str):
            results.skipped[name] = found
        else:
            for image, detections in found.items():
                results.add(image, detections)
