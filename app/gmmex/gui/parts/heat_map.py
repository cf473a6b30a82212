"""A part's score at every place of the current image, beside the images to choose from."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QPixmap, QShowEvent
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView, draw_fitted
from gmmex.gui.parts.matches import GET_WEIGHTS
from gmmex.records import ImageInfo
from gmmex.workflows.models.drawing import heat_colours
from gmmex_core.errors import GmmexError
from gmmex_core.features.pretrained.weights import WeightsUnavailable

if TYPE_CHECKING:
    from gmmex.workflows.models.part_views import PartHeatMap

_LEGEND = (10, 120)  # rows and columns
_LIST_WIDTH = 330


class _Canvas(QWidget):
    """A picture as large as fits, or nothing."""

    picture: QImage | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.picture:
            with QPainter(self) as painter:
                draw_fitted(painter, self.rect(), self.picture)


class HeatMap(QWidget):
    """The current part's heat map on the current image. It is computed only while it is in sight."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.canvas = _Canvas()
        self.status = widgets.ElidedLabel("muted")
        self.images = TileView(session.pictures, self._describe, QSize(88, 66))
        self.images.setFixedWidth(_LIST_WIDTH)
        self.images.placeholder = "The project has no images."
        self._cold, self._hot, colours = widgets.label(role="muted"), widgets.label(role="muted"), widgets.label()
        ramp = np.broadcast_to(np.linspace(0, 1, _LEGEND[1]), _LEGEND)
        colours.setPixmap(QPixmap.fromImage(to_qimage(heat_colours(ramp))))
        self._legend = widgets.frame(widgets.row(self._cold, colours, self._hot, gap=theme.SMALL))
        self._legend.setToolTip("The score of a window centred on each place, in standard deviations of the background")
        top = widgets.row(self.status, self._legend, grow=self.status)
        left = widgets.column(top, self.canvas, grow=self.canvas)
        self.setLayout(widgets.row(left, self.images, margin=theme.GAP, grow=left))
        self.images.chosen.connect(lambda image: session.select_image(image.id))
        session.contents_changed.connect(self._list_images)
        session.part_changed.connect(self._redraw)
        session.image_changed.connect(self._redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_images()
        self._redraw()

    def _describe(self, image: ImageInfo) -> TileContent:
        return TileContent([self._session.pictures.thumbnail(image)], image.name)

    def _list_images(self) -> None:
        if self.isVisible():
            self.images.set_items(list(self._session.images.values()))
            self.images.mark(self._session.image)

    def _redraw(self) -> None:
        """Compute the heat map in the background, and show it when it is ready."""
        if not self.isVisible():
            return
        session = self._session
        part, image = session.part, session.image
        self.images.mark(image)
        self._show(None, "Scoring…" if part and image else "")

        def work(job: Job) -> tuple:
            from gmmex.workflows.models.part_views import heat_map

            if not (part and image):
                return None, ""
            try:
                made = heat_map(session.project, part, image)
            except WeightsUnavailable as error:
                return None, f"{error} {GET_WEIGHTS}"
            except GmmexError as error:
                return None, str(error)
            return made, f"The best score in {image.name} is {made.best_score:.1f}."

        session.jobs.start(self, work, lambda result: self._show(*result), replaces=self)

    def _show(self, made: "PartHeatMap | None", status: str) -> None:
        self.status.setText(status)
        self._legend.setVisible(made is not None)
        self.canvas.picture = to_qimage(made.picture) if made else None
        self.canvas.update()
        if made:
            self._cold.setText(f"{made.cold:.0f}")
            self._hot.setText(f"{made.hot:.0f}")
