"""A grid of pictures with captions, which stays smooth however many there are."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import (
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolTip

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.pictures import Pictures

Index = QModelIndex | QPersistentModelIndex
REMOVED_IMAGE = "A removed image"  # in place of its name


def draw_fitted(painter: QPainter, rect: QRect, picture: QImage | None) -> None:
    """Draw a picture as large as fits in a rectangle, or a blank while it loads."""
    if picture is None:
        painter.fillRect(rect, QColor(theme.colours.line))
        return
    target = QRect(rect.topLeft(), picture.size().scaled(rect.size(), Qt.AspectRatioMode.KeepAspectRatio))
    target.moveCenter(rect.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(target, picture)


def draw_text(painter: QPainter, rect: QRect, text: str, colour: str, align: Qt.AlignmentFlag) -> None:
    """Draw one line of text, shortened in the middle if it does not fit."""
    painter.setPen(QColor(colour))
    elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, rect.width())
    painter.drawText(rect, align | Qt.AlignmentFlag.AlignVCenter, elided)


@dataclass(frozen=True)
class TileContent:
    """The pictures and text that one tile of a `TileView` shows."""

    pictures: Sequence[QImage | None]  # side by side
    caption: str
    detail: str = ""  # muted
    tip: str = ""
    notes: Sequence[str] = ()  # one under each picture, in place of the caption
    places: int = 0  # for pictures, if there should be room for more
    faded: bool = False


class _Painter(QStyledItemDelegate):
    """The delegate that paints a `TileView`'s tiles."""

    def __init__(self, view: "TileView", size: QSize, beside: bool) -> None:
        super().__init__(view)
        self._view = view
        self.size = size
        self._beside = beside

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        below = 0 if self._beside else self._view.fontMetrics().height() + theme.SMALL
        return self.size + QSize(theme.GAP + theme.SMALL, theme.GAP + theme.SMALL + below)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        """Paint one tile: its highlight, its pictures and its captions."""
        tile = self._view.describe(self._view.items[index.row()])
        colours = theme.colours
        if index == self._view.currentIndex() and not self._view.selectionModel().hasSelection():
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(option.rect).adjusted(1, 1, -1, -1), 6, 6)
        elif option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                QColor(colours.selected if option.state & QStyle.StateFlag.State_Selected else colours.hover)
            )
            painter.drawRoundedRect(QRectF(option.rect), 6, 6)
        inner = option.rect.adjusted(6, 6, -6, -6)
        width = (self.size.width() + 2) // (tile.places or len(tile.pictures))
        painter.setOpacity(0.3 if tile.faded else 1)
        for place, picture in enumerate(tile.pictures):
            draw_fitted(painter, QRect(inner.x() + place * width, inner.y(), width - 2, self.size.height()), picture)
        painter.setOpacity(1)
        left, right = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
        if tile.notes:
            for place, note in enumerate(tile.notes):
                under = QRect(inner.x() + place * width, inner.y(), width - 2, inner.height())
                under.setTop(inner.y() + self.size.height() + theme.SMALL)
                draw_text(painter, under, note, colours.muted if place else colours.text, Qt.AlignmentFlag.AlignHCenter)
        elif self._beside:
            text = inner.adjusted(self.size.width() + theme.GAP, 2, 0, -2)
            draw_text(painter, text.adjusted(0, 0, 0, -text.height() // 2), tile.caption, colours.text, left)
            draw_text(painter, text.adjusted(0, text.height() // 2, 0, 0), tile.detail, colours.muted, left)
        else:
            text = inner.adjusted(0, self.size.height() + theme.SMALL, 0, 0)
            draw_text(painter, text, tile.caption, colours.text, left)
            taken = painter.fontMetrics().horizontalAdvance(tile.caption) + theme.SMALL
            draw_text(painter, text.adjusted(taken, 0, 0, 0), tile.detail, colours.muted, right)


class TileView(QListView):
    """A grid that shows any items as tiles. `describe` is asked only about those that are in sight.

    With `beside`, it is a list whose captions stand beside the pictures.
    """

    chosen = Signal(object)  # by a click or an arrow key
    opened = Signal(object)  # by a click or Enter

    def __init__(
        self, pictures: Pictures, describe: Callable[[Any], TileContent], size: QSize, *, beside: bool = False
    ) -> None:
        super().__init__(uniformItemSizes=True)
        self.items: Sequence[Any] = ()
        self.describe = describe
        self.placeholder = ""
        self._quiet = False
        # Its rows are blanks: a model in Python would be asked about every row at each layout.
        self._rows = QStringListModel(self)
        self.setModel(self._rows)
        self._painter = _Painter(self, size, beside)
        self.setItemDelegate(self._painter)
        self.setProperty("role", "flat")
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setMouseTracking(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        if not beside:
            self.setFlow(QListView.Flow.LeftToRight)
            self.setWrapping(True)
            self.setResizeMode(QListView.ResizeMode.Adjust)
        self.clicked.connect(lambda index: self.opened.emit(self.items[index.row()]))
        self.activated.connect(lambda index: self.opened.emit(self.items[index.row()]))
        pictures.arrived.connect(self.repaint_tiles)

    def repaint_tiles(self) -> None:
        self.viewport().update()

    def set_size(self, size: QSize) -> None:
        self._painter.size = size
        self.reset()

    @property
    def selected_rows(self) -> list[int]:
        ranges = self.selectionModel().selection()
        return sorted(
            {row for i in range(ranges.count()) for row in range(ranges.at(i).top(), ranges.at(i).bottom() + 1)}
        )

    @property
    def selected(self) -> list[Any]:
        return [self.items[row] for row in self.selected_rows]

    def set_items(self, items: Sequence[Any]) -> None:
        """Replace the items. The selection and the scroll stay on their rows, as far as those remain."""
        rows = self._rows.rowCount()
        self._quiet = True
        if len(items) < rows:
            if self.currentIndex().row() >= len(items):
                self.setCurrentIndex(QModelIndex())
            self._rows.removeRows(len(items), rows - len(items))
        self.items = items
        if len(items) > rows:
            self._rows.insertRows(rows, len(items) - rows)
        self._quiet = False
        self.repaint_tiles()

    def last_in_sight(self) -> int:
        """Return the row of the last tile that shows whole."""
        rows = range(len(self.items))
        return (
            bisect(rows, self.viewport().height(), key=lambda row: self.visualRect(self._rows.index(row)).bottom()) - 1
        )

    def move_to(self, row: int, *, select: bool = True) -> None:
        """Make one row the current one, or with -1 none, without a signal."""
        self._quiet = True
        flags = QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(self._rows.index(row), flags.ClearAndSelect if select else flags.Clear)
        self._quiet = False

    def mark(self, item: object) -> None:
        """Show an item as the current one, without a signal."""
        current = self.currentIndex()
        if not (current.isValid() and self.items[current.row()] == item and self.selectionModel().hasSelection()):
            self.move_to(self.items.index(item) if item in self.items else -1)

    def viewportEvent(self, event: QEvent) -> bool:
        """Show a tile's tooltip."""
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            tile = self.describe(self.items[index.row()])
            QToolTip.showText(
                event.globalPos(), widgets.tooltip(tile.tip or tile.caption), self.viewport(), self.visualRect(index)
            )
            return True
        return super().viewportEvent(event)

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._quiet:
            self.chosen.emit(self.items[current.row()])

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the tiles, or the placeholder text if there are none."""
        super().paintEvent(event)
        if not self.items:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.colours.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(16, 0, -16, 0), flags, self.placeholder)
