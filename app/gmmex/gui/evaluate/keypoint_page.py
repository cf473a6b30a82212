"""Keypoints: PCK by threshold and by name, and predicted against true points."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from gmmex.gui.common import widgets
from gmmex.gui.common.plots import SERIES, ThemedPlot, pen_of
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.evaluate.page import Page, card, legend_name
from gmmex.gui.evaluate.table_view import TableView
from gmmex.workflows.tables import Table
from gmmex_core.geometry import boxes

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.model_scores import KeypointResult


class KeypointPage(Page):
    """The PCK curves of all models, above one model's objects with the worst first."""

    plot: ThemedPlot

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = ThemedPlot("Threshold, as a share of the box's longer side", "PCK (%)")
        self.table = TableView()
        self.plot.legend((-8, -8))
        self.gallery = TileView(session.pictures, self._describe, QSize(136, 120))
        self._title = widgets.ElidedLabel("heading")
        self._keypoint = ""
        top = widgets.row(
            card(widgets.label("PCK by threshold", "heading"), self.plot),
            card(widgets.label("PCK at 0.1 by keypoint", "heading"), self.table),
        )
        key = widgets.label("Rings are true; dots are predicted, orange if wrong.", "muted")
        layout = widgets.column(top, card(widgets.frame(widgets.row(self._title, key, grow=self._title)), self.gallery))
        for stretched, share in ((top, (1, 1)), (layout, (5, 4))):
            for index, factor in enumerate(share):
                stretched.setStretch(index, factor)
        self.setLayout(layout)
        self.gallery.opened.connect(lambda item: self.open_object(self._focus.scored_on, item[0]))
        self.table.row_clicked.connect(self._choose_keypoint)

    def show_results(self, results: Sequence["KeypointResult"], focus: "KeypointResult") -> None:
        """Plot and tabulate every result, and list the objects of `focus`."""
        self._focus = focus
        self._keypoint = ""
        self.plot.clear()
        for result, colour in zip(results, cycle(SERIES), strict=False):
            self.plot.plot(*result.curve(), pen=pen_of(colour), name=legend_name(result.scored_on))
        self.plot.setRange(xRange=(0, 0.25), yRange=(0, 100))
        by_name = [
            dict(zip(result.errors.names, result.errors.pck(axis=0).round(1).tolist(), strict=True))
            for result in results
        ]
        rows = [(name, *(scores.get(name) for scores in by_name)) for name in focus.errors.names]
        self.table.show_table(Table(("keypoint", *(result.scored_on.info.name for result in results)), rows))
        self.details = focus.table()
        self._rank()

    def _choose_keypoint(self, row: int) -> None:
        """Show the errors of one keypoint alone, or if it was chosen already, of all again."""
        name = self._focus.errors.names[row]
        self._keypoint = "" if name == self._keypoint else name
        self._rank()

    def _rank(self) -> None:
        """List the objects by their mean error, the worst first."""
        errors = self._focus.errors
        chosen = errors.errors[:, [errors.names.index(self._keypoint)]] if self._keypoint else errors.errors
        shown = np.flatnonzero(~np.isnan(chosen).all(axis=1))
        means = np.nanmean(chosen[shown], axis=1)
        self.gallery.set_items([(int(shown[i]), float(means[i])) for i in np.argsort(-means, kind="stable")])
        self._title.setText(
            f"{self._focus.scored_on.info.name}, worst first" + (f": {self._keypoint}" if self._keypoint else "")
        )

    def _describe(self, item: tuple[int, float]) -> TileContent:
        """Describe an object's tile, with a line from each true keypoint to the predicted one."""
        index, error = item
        result = self._focus
        only = self._keypoint
        pictures = self.session.pictures
        instance = result.scored_on.data.instances[index]
        image = result.scored_on.data.images[instance.image]
        region = boxes.grown(instance.box, boxes.size(instance.box) / 12)

        def make() -> QImage:
            picture = pictures.cut(image, region).scaled(
                272, 240, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            zoom = picture.width() / boxes.extent(region)[0]
            corner = QPointF(*region[:2])
            with QPainter(picture) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for name, point in instance.keypoints.items():
                    if only in ("", name) and (placed := result.placed[index].get(name)):
                        wrong = result.errors.errors[index, result.errors.names.index(name)] > 0.1
                        line = QLineF((QPointF(*point) - corner) * zoom, (QPointF(placed.x, placed.y) - corner) * zoom)
                        _draw_error(painter, line, QColor("#ff8a00" if wrong else "#56d4ff"))
            return picture

        picture = pictures.get((result, index, only), make)
        return TileContent(
            [picture], f"error {error:.2f}", tip=f"{image.name}\nThe mean distance, as a share of the box"
        )


def _draw_error(painter: QPainter, line: QLineF, colour: QColor) -> None:
    """Draw a ring at a true keypoint, and a line to a dot at the predicted one."""
    for ring, stroke, width in ((QColor(0, 0, 0, 140), QColor(0, 0, 0, 140), 4.5), (QColor("white"), colour, 2)):
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(ring, width))
        painter.drawEllipse(line.p1(), 5, 5)
        painter.setPen(QPen(stroke, width))
        painter.setBrush(stroke)
        painter.drawLine(line)
        painter.drawEllipse(line.p2(), 3, 3)
