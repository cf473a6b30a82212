"""The confusion matrix, as a shaded grid or as a list of the mistakes."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QAbstractTableModel, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QCheckBox, QHeaderView, QStackedWidget, QTableView, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.plots import BLUE, ORANGE
from gmmex.gui.common.tiles import Index, draw_text
from gmmex.gui.evaluate.table_view import TableView
from gmmex.wording import counted

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.confusion_matrix import ConfusionMatrix

_MAX_LEVEL_COLUMNS = 5  # with more, the columns are narrow and their names are turned
_NAME_WIDTH = 96  # pixels, beyond which a column's name is shortened
_LABEL_WIDTH = 160  # and a row's


class _Counts(QAbstractTableModel):
    """The Qt model of a confusion matrix. A cell is shaded by its share: blue if it is right, and otherwise orange."""

    def __init__(self, parent: QWidget, matrix: "ConfusionMatrix") -> None:
        super().__init__(parent)
        self._counts, self._shares = matrix.counts.tolist(), matrix.shares().tolist()
        self._rows, self._columns = matrix.row_names, matrix.column_names

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self._columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        row, column = index.row(), index.column()
        if not (count := self._counts[row][column]):
            return None
        if role == Qt.ItemDataRole.BackgroundRole:
            colour = QColor(BLUE if row == column else ORANGE)
            colour.setAlphaF(0.12 + 0.58 * self._shares[row][column])
            return colour
        if role == Qt.ItemDataRole.ToolTipRole:
            return widgets.tooltip(self._describe(row, column))
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        return str(count) if role == Qt.ItemDataRole.DisplayRole else None

    def _describe(self, row: int, column: int) -> str:
        """Say what a cell counts."""
        count, share, last = self._counts[row][column], self._shares[row][column], len(self._rows) - 1
        if row == last:
            return f"{counted(count, 'detection')} of {self._columns[column]} ({share:.0%}) with no object"
        fate = "missed" if column == last else f"detected as {self._columns[column]}"
        return f"{counted(count, 'object')} of {self._rows[row]} ({share:.0%}) {fate}"

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        name = (self._columns if orientation == Qt.Orientation.Horizontal else self._rows)[section]
        if role == Qt.ItemDataRole.ToolTipRole:
            return widgets.tooltip(name)
        return name if role == Qt.ItemDataRole.DisplayRole else None


class _Names(QHeaderView):
    """The names of the rows or the columns. Those of many columns read upwards."""

    @property
    def _turned(self) -> bool:
        return self.orientation() == Qt.Orientation.Horizontal and self.count() > _MAX_LEVEL_COLUMNS

    def _name(self, section: int) -> str:
        return str(self.model().headerData(section, self.orientation(), Qt.ItemDataRole.DisplayRole))

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        widest = max((metrics.horizontalAdvance(self._name(section)) for section in range(self.count())), default=0)
        height = min(widest, _NAME_WIDTH) if self._turned else metrics.height()
        return QSize(min(widest, _LABEL_WIDTH) + theme.MARGIN, height + theme.GAP + 2)

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        align = Qt.AlignmentFlag.AlignHCenter
        painter.save()
        if self._turned:
            painter.translate(rect.bottomLeft())
            painter.rotate(-90)
            rect, align = QRect(theme.SMALL, 0, rect.height() - theme.SMALL, rect.width()), Qt.AlignmentFlag.AlignLeft
        elif self.orientation() == Qt.Orientation.Vertical:
            rect, align = rect.adjusted(0, 0, -theme.GAP, 0), Qt.AlignmentFlag.AlignRight
        draw_text(painter, rect, self._name(section), theme.colours.text, align)
        painter.restore()


class ConfusionView(QWidget):
    """A confusion matrix. The grid's names stay in sight as it scrolls, and a large one starts as a list."""

    def __init__(self) -> None:
        super().__init__()
        self.matrix: ConfusionMatrix | None = None
        self.grid = QTableView(wordWrap=False, cornerButtonEnabled=False)
        self.grid.setHorizontalHeader(_Names(Qt.Orientation.Horizontal, self.grid))
        self.grid.setVerticalHeader(_Names(Qt.Orientation.Vertical, self.grid))
        self.grid.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.grid.setStyleSheet(
            "QTableView, QTableCornerButton::section { background: transparent; border: none; outline: none; }"
            "QTableView { gridline-color: rgba(125, 135, 148, 60); }"
        )
        self.mistakes = TableView()
        self.as_list = QCheckBox("List the mistakes")
        self._caption = widgets.label(role="muted", wrap=True)
        views = QStackedWidget()
        views.addWidget(self.grid)
        views.addWidget(self.mistakes)
        self.as_list.toggled.connect(views.setCurrentIndex)
        self.as_list.toggled.connect(self._refresh_caption)
        top = widgets.row(theme.SMALL, self._caption, self.as_list, grow=self._caption)
        self.setLayout(widgets.column(top, views, gap=theme.SMALL, grow=views))

    def show_matrix(self, matrix: "ConfusionMatrix") -> None:
        from gmmex.workflows.evaluate.confusion_matrix import MAX_IN_A_GRID  # loaded by now, with the matrix

        if matrix is self.matrix:
            return
        self.matrix = matrix
        old = self.grid.model()
        self.grid.setModel(_Counts(self.grid, matrix))
        if old:
            old.deleteLater()
        metrics, few = self.fontMetrics(), len(matrix.counts) <= _MAX_LEVEL_COLUMNS
        narrow = metrics.horizontalAdvance(f"{matrix.counts.max():03}") + theme.GAP + 2
        for header, size in (
            (self.grid.horizontalHeader(), _NAME_WIDTH if few else narrow),
            (self.grid.verticalHeader(), metrics.height() + (theme.LARGE if few else theme.SMALL)),
        ):
            header.setMinimumSectionSize(0)
            header.setDefaultSectionSize(size)
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.mistakes.show_table(matrix.mistakes())
        self.as_list.setChecked(len(matrix.categories) > MAX_IN_A_GRID)
        self._refresh_caption()

    def _refresh_caption(self) -> None:
        if self.matrix:
            self._caption.setText(self.matrix.describe(as_list=self.as_list.isChecked()))
