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
from gmmex_core.errors import GmmexError
from gmmex_core.model import CountedDetections, Detection, Model, ModelSet
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress

DetectionRecord = dict[str, Any]


def _record(image: str, found: Detection) -> DetectionRecord:
    box = [round(value, 2) for value in found.box]
    record: DetectionRecord = {"image": image, "category": found.category, "box": box, "score": found.score}
    if found.part is not None:
        record["part"] = found.part
    record["mirrored"] = found.mirrored
    if found.keypoints:
        record["keypoints"] = {name: [round(p.x, 2), round(p.y, 2)] for name, p in found.keypoints.items()}
    return record


class FileDetections:
    """A model's detections. They wait in a temporary file, so that memory does not grow with their number."""

    def __init__(self, model: Model | ModelSet) -> None:
        self.keypoints = {
            each.category: each.locator.names if each.locator and each.detector else () for each in model.models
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
        self.counts[image] = found.counts
        self.total += len(found.detections)
        if found.cut:
            self.cut.append(image)
        pickle.dump([_record(image, detection) for detection in found.detections], self._spool)

    def records(self) -> Iterator[DetectionRecord]:
        """One pass at a time."""
        self._spool.seek(0)
        for _ in self.counts:
            yield from pickle.load(self._spool)

    def save_table(self, path: Path) -> None:
        names = list(dict.fromkeys(name for each in self.keypoints.values() for name in each))
        part = ["part"] * self.of_parts
        rows = (
            (
                *(each["image"], each["category"], *each["box"], round(each["score"], 4)),
                *(each[key] for key in part),
                *(value for name in names for value in each.get("keypoints", {}).get(name, (None, None))),
            )
            for each in self.records()
        )
        points = (f"{name} {axis}" for name in names for axis in "xy")
        save_csv(path, ("image", "category", "x0", "y0", "x1", "y1", "score", *part, *points), rows)

    def save_counts(self, path: Path) -> None:
        if None in self.counts.values():
            raise GmmexError("The minimum score is so low that nearly every window reaches it, so it counts nothing.")
        rows: Iterator[list[Cell]] = ([image, *counts.values()] for image, counts in self.counts.items() if counts)
        save_csv(path, ("image", *self.keypoints), rows)


def image_files_in(paths: Sequence[Path]) -> dict[str, Path]:
    """By name. A folder means its images."""
    for path in paths:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    listed = (files_under(path, image_files.SUFFIXES) if path.is_dir() else [path] for path in paths)
    files = list(dict.fromkeys(file.absolute() for each in listed for file in each))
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
