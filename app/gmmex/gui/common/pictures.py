"""Thumbnails and crops, made off the window's thread and kept for a while."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps
from PySide6.QtCore import QObject, QPointF, QRectF, Signal
from PySide6.QtGui import QImage, QTransform

from gmmex.gui.common.jobs import Jobs
from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.contents import read_thumbnail
from gmmex.workflows.dataset.pixels import crop_of, grey_levels, pixels
from gmmex_core.geometry.boxes import Box

_KEPT = 1500
_WAITING = 200  # requests beyond these have been scrolled past
_WORKERS = 2
_CROP_SIDE = 192


def to_qimage(array: np.ndarray) -> QImage:
    """Convert a uint8 image, grey or RGB, to the format that paints fastest."""
    array = np.ascontiguousarray(array)
    kind = QImage.Format.Format_Grayscale8 if array.ndim == 2 else QImage.Format.Format_RGB888
    view = QImage(array.data, array.shape[1], array.shape[0], array.strides[0], kind)
    return view.convertToFormat(QImage.Format.Format_RGB32)


def tones(values: np.ndarray) -> QImage:
    """Draw values about zero, such as a filter's picture, in grey levels."""
    return to_qimage(grey_levels(values))


class Pictures(QObject):
    """A cache of pictures that are made in the background.

    One that is not ready is None for now, and `arrived` says when to ask again.
    """

    arrived = Signal()

    def __init__(self, parent: QObject, project: Project, jobs: Jobs) -> None:
        super().__init__(parent)
        self._project = project
        self._jobs = jobs
        self._kept: OrderedDict[Hashable, QImage | None] = OrderedDict()
        self._waiting: OrderedDict[Hashable, Callable[[], QImage]] = OrderedDict()
        self._working = 0
        self._decoded = lru_cache(2)(lambda image: Image.fromarray(pixels(project, image)))

    def thumbnail(self, image: ImageInfo) -> QImage | None:
        """Return an image's thumbnail, or None while it is being read."""

        def make() -> QImage:
            return QImage.fromData(read_thumbnail(self._project, image))

        return self.get(image.digest, make)

    def crop(self, image: ImageInfo, box: Box, mirrored: bool = False) -> QImage | None:
        """Return a crop of an image, or None while it is being made."""
        return self.get((image.digest, box, mirrored), lambda: self.cut(image, box, mirrored))

    def cut(
        self, image: ImageInfo, box: Box, mirrored: bool = False, side: int = _CROP_SIDE, enlarge: bool = False
    ) -> QImage:
        """Make a crop at once, at most `side` pixels long. This is for the functions that are given to `get`."""
        cut = crop_of(self._decoded(image), box)
        cut = ImageOps.contain(cut, (side, side)) if enlarge and max(cut.size) < side else cut
        cut.thumbnail((side, side))
        return to_qimage(np.asarray(ImageOps.mirror(cut) if mirrored else cut))

    def get(self, key: Hashable, make: Callable[[], QImage]) -> QImage | None:
        """Return the picture that is kept under a key, or else have `make` run in the background and return None."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        self._waiting[key] = make
        self._waiting.move_to_end(key)
        if len(self._waiting) > _WAITING:
            self._waiting.popitem(last=False)
        self._start_next()
        return None

    def _start_next(self) -> None:
        """Start on the newest request, if a worker is free."""
        if self._working < _WORKERS and self._waiting:
            key, make = self._waiting.popitem()
            self._kept[key] = None
            self._working += 1
            self._jobs.start(self, lambda job: make(), lambda made: self._keep(key, made), on_end=self._finish)

    def _keep(self, key: Hashable, picture: QImage) -> None:
        """Keep a finished picture, and drop the least recently used."""
        self._kept[key] = picture
        while len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        self.arrived.emit()

    def _finish(self) -> None:
        self._working -= 1
        self._start_next()


def on_screen(view: QTransform, box: Box) -> QRectF:
    """Map a box in image pixels to a rectangle on the screen."""
    return view.mapRect(QRectF(QPointF(box[0], box[1]), QPointF(box[2], box[3])))
