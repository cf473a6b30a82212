"""Applying a model to image files, with no project."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gmmex.formats import images as image_files
from gmmex.formats.locating import files_under
from gmmex.records import short_names
from gmmex.workflows.tables import Table
from gmmex_core.errors import GmmexError
from gmmex_core.model import Detection, Model, ModelSet
from gmmex_core.parallel import thread_map
from gmmex_core.progress import Progress


@dataclass
class Findings:
    keypoints: dict[str, Sequence[str]]  # every category, with the names that it has
    by_image: dict[str, list[Detection]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason

    @classmethod
    def of(cls, model: Model | ModelSet) -> "Findings":
        """Empty, for a model to fill."""
        models = model.models if isinstance(model, ModelSet) else [model]
        return cls({each.category: each.locator.names if each.locator and each.detector else () for each in models})

    def records(self) -> list[dict[str, Any]]:
        return [
            {
                "image": image,
                "category": each.category,
                "box": [round(value, 2) for value in each.box],
                "score": each.score,
            }
            | ({} if each.part is None else {"part": each.part})
            | {"mirrored": each.mirrored}
            | (
                {"keypoints": {name: [round(p.x, 2), round(p.y, 2)] for name, p in each.keypoints.items()}}
                if each.keypoints
                else {}
            )
            for image, found in self.by_image.items()
            for each in found
        ]

    def table(self) -> Table:
        records = self.records()
        names = list(dict.fromkeys(name for each in self.keypoints.values() for name in each))
        part = ["part"] * any("part" in each for each in records)
        rows = [
            (
                *(each["image"], each["category"], *each["box"], round(each["score"], 4)),
                *(each[key] for key in part),
                *(value for name in names for value in each.get("keypoints", {}).get(name, (None, None))),
            )
            for each in records
        ]
        points = (f"{name} {axis}" for name in names for axis in "xy")
        return Table(("image", "category", "x0", "y0", "x1", "y1", "score", *part, *points), rows)

    def counts(self) -> dict[str, dict[str, int]]:
        """For every image that was read, and every category."""
        tallies = {image: Counter(each.category for each in found) for image, found in self.by_image.items()}
        return {image: {name: tally[name] for name in self.keypoints} for image, tally in tallies.items()}

    def count_table(self) -> Table:
        return Table(("image", *self.keypoints), [(image, *each.values()) for image, each in self.counts().items()])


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
    def run(file: Path) -> list[Detection] | str:
        try:
            image = image_files.decode(image_files.read_bytes(file))
        except GmmexError as error:
            return str(error)
        return detect(image)

    for done, (name, found) in enumerate(zip(files, thread_map(run, files.values()), strict=True), 1):
        progress.report("Detecting", done / len(files))
        if isinstance(found, str):
            findings.skipped[name] = found
        else:
            findings.by_image[name] = found
