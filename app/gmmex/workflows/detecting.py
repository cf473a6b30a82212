"""Applying a model to image files, with no project."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gmmex.formats import images as image_files
from gmmex.formats.images import ImageSource
from gmmex.formats.locating import files_under
from gmmex.records import short_names
from gmmex.workflows.tables import save_csv
from gmmex_core.errors import GmmexError
from gmmex_core.model import Detection, Model, ModelSet
from gmmex_core.parallel import spread
from gmmex_core.progress import Progress

Record = dict[str, Any]


def _record(image: str, found: Detection) -> Record:
    box = [round(value, 2) for value in found.box]
    record: Record = {"image": image, "category": found.category, "box": box, "score": found.score}
    if found.part is not None:
        record["part"] = found.part
    record["mirrored"] = found.mirrored
    if found.keypoints:
        record["keypoints"] = {name: [round(p.x, 2), round(p.y, 2)] for name, p in found.keypoints.items()}
    return record


class Findings:
    """A model's detections. They wait in a temporary file, so that memory does not grow with their number."""

    def __init__(self, model: Model | ModelSet) -> None:
        self.keypoints = {
            each.category: each.locator.names if each.locator and each.detector else () for each in model.models
        }
        self.of_parts = model.models[0].detector is None
        self.counts: dict[str, dict[str, int]] = {}  # for every image that was read, and every category
        self.skipped: dict[str, str] = {}  # with the reason
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (until `close`)

    def close(self) -> None:
        self._spool.close()

    def add(self, image: str, records: list[Record]) -> None:
        tally = Counter(each["category"] for each in records)
        self.counts[image] = {name: tally[name] for name in self.keypoints}
        pickle.dump(records, self._spool)

    @property
    def total(self) -> int:
        return sum(sum(each.values()) for each in self.counts.values())

    def records(self) -> Iterator[Record]:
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
        save_csv(path, ("image", *self.keypoints), ((image, *each.values()) for image, each in self.counts.items()))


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
    detect: Callable[[np.ndarray], list[Detection]], files: dict[str, Path], findings: Findings, progress: Progress
) -> None:
    def run(item: tuple[str, ImageSource]) -> list[Record] | str:
        name, source = item
        try:
            image = source()
        except GmmexError as error:
            return str(error)
        return [_record(name, each) for each in detect(image)]

    sources = [(name, ImageSource(name, partial(image_files.read_bytes, file))) for name, file in files.items()]
    for done, (name, found) in enumerate(zip(files, spread(run, sources), strict=True), 1):
        progress.report("Detecting", done / len(files))
        if isinstance(found, str):
            findings.skipped[name] = found
        else:
            findings.add(name, found)
