"""The results of each task, for one model or several."""

import html
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QWidget

from gmmex.gui import theme, widgets
from gmmex.gui.pictures import tones
from gmmex.gui.plots import SERIES, Plot, pg
from gmmex.gui.session import Session
from gmmex.gui.table_view import TableView
from gmmex.gui.tiles import Tile, TileView
from gmmex.workflows.tables import Table
from gmmex_core import boxes

if TYPE_CHECKING:
    from gmmex.workflows.evaluating import Basis, KeypointResult, PartResult, ReconstructionResult


class Page(QWidget):
    """`focus` is the result whose details are shown."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.plot: Plot | None = None
        self.details = Table((), ())

    def show_results(self, results: Sequence[Any], focus: Any) -> None:
        raise NotImplementedError

    def open_object(self, basis: "Basis", index: int) -> None:
        instance = basis.data.instances[index]
        self.session.show_place(basis.data.images[instance.image].id, instance.box)


def _card(heading: QWidget, content: QWidget) -> QWidget:
    return widgets.frame(widgets.column(heading, content, margin=theme.GAP + theme.SMALL, grow=content), "card")


def _legend_name(basis: "Basis") -> str:
    return html.escape(basis.info.name)


class PartPage(Page):
    """The paper's Fig. 5."""

    plot: Plot

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot, self.table = Plot("Parts, best first", "Average precision (%)"), TableView()
        self.plot.legend((-8, 4))
        self._title = widgets.ElidedLabel("heading")
        left = _card(widgets.label("Each part's AP", "heading"), self.plot)
        right = _card(self._title, self.table)
        right.setFixedWidth(330)
        self.setLayout(widgets.row(left, right, grow=left))
        self.table.row_clicked.connect(
            lambda row: session.show_part(self._focus.basis.numbers[row], self._focus.basis.info)
        )

    def show_results(self, results: Sequence["PartResult"], focus: "PartResult") -> None:
        self._focus = focus
        self.plot.clear()
        for result, colour in zip(results, cycle(SERIES), strict=False):
            ap = result.scores.ap
            order = np.argsort(-ap)[: np.count_nonzero(~np.isnan(ap))]
            style = {
                "pen": pg.mkPen(colour, width=2),
                "symbolBrush": colour,
                "symbolPen": None,
                "symbolSize": 5 if len(order) > 40 else 10,
            }
            curve = self.plot.plot(np.arange(1, len(order) + 1), ap[order], name=_legend_name(result.basis), **style)
            curve.sigPointsClicked.connect(
                lambda _, spots, event, r=result, o=order: self.session.show_part(
                    r.basis.numbers[o[spots[0].index()]], r.basis.info
                )
            )
        most, best = (
            max(len(each.basis.numbers) for each in results),
            max(np.nanmax(each.scores.ap) for each in results),
        )
        self.plot.setRange(xRange=(0, most + 1), yRange=(0, max(1.1 * best, 1)))
        self.plot.getAxis("bottom").setTicks(
            [[(rank, str(rank)) for rank in range(1, most + 1)]] if most < 10 else None
        )
        self._title.setText(f"The parts of {focus.basis.info.name}")
        self.details = focus.table()
        self.table.show_table(self.details)


class KeypointPage(Page):
    plot: Plot

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot, self.table = Plot("Threshold, as a share of the box's longer side", "PCK (%)"), TableView()
        self.plot.legend((-8, -8))
        self.gallery = TileView(session.pictures, self._describe, QSize(136, 120))
        self._title, self._keypoint = widgets.ElidedLabel("heading"), ""
        top = widgets.row(
            _card(widgets.label("PCK by threshold", "heading"), self.plot),
            _card(widgets.label("PCK at 0.1 by keypoint", "heading"), self.table),
        )
        key = widgets.label("Rings are true; dots are predicted, orange if wrong.", "muted")
        layout = widgets.column(
            top, _card(widgets.frame(widgets.row(self._title, key, grow=self._title)), self.gallery)
        )
        for stretched, share in ((top, (1, 1)), (layout, (5, 4))):
            for index, factor in enumerate(share):
                stretched.setStretch(index, factor)
        self.setLayout(layout)
        self.gallery.opened.connect(lambda item: self.open_object(self._focus.basis, item[0]))
        self.table.row_clicked.connect(self._choose_keypoint)

    def show_results(self, results: Sequence["KeypointResult"], focus: "KeypointResult") -> None:
        self._focus, self._keypoint, thresholds = focus, "", np.linspace(0, 0.25, 51)
        self.plot.clear()
        for result, colour in zip(results, cycle(SERIES), strict=False):
            curve = [float(result.errors.pck(threshold)) for threshold in thresholds]
            self.plot.plot(thresholds, curve, pen=pg.mkPen(colour, width=2), name=_legend_name(result.basis))
        self.plot.setRange(xRange=(0, 0.25), yRange=(0, 100))
        by_name = [dict(zip(r.errors.names, r.errors.pck(axis=0).round(1).tolist(), strict=True)) for r in results]
        rows = [(name, *(each.get(name) for each in by_name)) for name in focus.errors.names]
        self.table.show_table(Table(("keypoint", *(result.basis.info.name for result in results)), rows))
        self.details = focus.table()
        self._rank()

    def _choose_keypoint(self, row: int) -> None:
        name = self._focus.errors.names[row]
        self._keypoint = "" if name == self._keypoint else name
        self._rank()

    def _rank(self) -> None:
        errors = self._focus.errors
        chosen = errors.errors[:, [errors.names.index(self._keypoint)]] if self._keypoint else errors.errors
        shown = np.flatnonzero(~np.isnan(chosen).all(axis=1))
        means = np.nanmean(chosen[shown], axis=1)
        self.gallery.set_items([(int(shown[i]), float(means[i])) for i in np.argsort(-means, kind="stable")])
        self._title.setText(
            f"{self._focus.basis.info.name}, worst first" + f": {self._keypoint}" * bool(self._keypoint)
        )

    def _describe(self, item: tuple[int, float]) -> Tile:
        (index, error), result, only, pictures = item, self._focus, self._keypoint, self.session.pictures
        instance = result.basis.data.instances[index]
        image, region = (
            result.basis.data.images[instance.image],
            boxes.grown(instance.box, boxes.size(instance.box) / 12),
        )

        def make() -> QImage:
            picture = pictures.cut(image, region).scaled(
                272, 240, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            zoom, corner = picture.width() / boxes.extent(region)[0], QPointF(*region[:2])
            with QPainter(picture) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for name, point in instance.keypoints.items():
                    if only in ("", name) and (placed := result.placed[index].get(name)):
                        wrong = result.errors.errors[index, result.errors.names.index(name)] > 0.1
                        line = QLineF((QPointF(*point) - corner) * zoom, (QPointF(placed.x, placed.y) - corner) * zoom)
                        _draw_error(painter, line, QColor("#ff8a00" if wrong else "#56d4ff"))
            return picture

        picture = pictures.get((result, index, only), make)
        return Tile([picture], f"error {error:.2f}", tip=f"{image.name}\nThe mean distance, as a share of the box")


def _draw_error(painter: QPainter, line: QLineF, colour: QColor) -> None:
    for ring, stroke, width in ((QColor(0, 0, 0, 140), QColor(0, 0, 0, 140), 4.5), (QColor("white"), colour, 2)):
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(ring, width))
        painter.drawEllipse(line.p1(), 5, 5)
        painter.setPen(QPen(stroke, width))
        painter.setBrush(stroke)
        painter.drawLine(line)
        painter.drawEllipse(line.p2(), 3, 3)


class ReconstructionPage(Page):
    """The paper's Fig. 6: each box beside every model's reconstruction of it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gallery = TileView(session.pictures, self._describe, QSize(1, 1))
        self.order, self._title = widgets.combo(12), widgets.ElidedLabel("heading")
        self.order.addItems(["Best first", "Worst first", "In order"])
        self.order.activated.connect(self._rank)
        heading = widgets.frame(widgets.row(self._title, self.order, grow=self._title))
        self.setLayout(widgets.column(_card(heading, self.gallery)))
        self.gallery.opened.connect(lambda index: self.open_object(self._focus.basis, index))

    def show_results(self, results: Sequence["ReconstructionResult"], focus: "ReconstructionResult") -> None:
        self._focus, self.details = focus, focus.table()
        self._results = [each for each in results if each.basis.data.instances == focus.basis.data.instances]
        self._title.setText("The box, then " + ", ".join(each.basis.info.name for each in self._results))
        self.gallery.set_size(QSize(104 * (1 + len(self._results)), 102))
        self._rank()

    def _rank(self) -> None:
        sign = (-1, 1, 0)[self.order.currentIndex()]
        self.gallery.set_items(np.argsort(sign * self._focus.correlations, kind="stable").tolist())

    def _describe(self, index: int) -> Tile:
        instance, get = self._focus.basis.data.instances[index], self.session.pictures.get
        image = self._focus.basis.data.images[instance.image]
        pictures, notes = [self.session.crop(image.id, instance.box)], [image.name]
        for result in self._results:
            values = result.pictures[index]
            pictures.append(get((result, index), partial(tones, values)))
            notes.append(f"{result.correlations[index]:.2f}")
        return Tile(pictures, image.name, notes=notes)
