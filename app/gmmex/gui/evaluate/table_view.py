"""A sortable view of a table of results."""

from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableView

from gmmex.gui.common import theme
from gmmex.gui.common.tiles import Index
from gmmex.workflows.tables import Table

_LEFT, _RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)


class _Cells(QAbstractTableModel):
    """The Qt model of a `Table`. `order` lists its rows as they are sorted."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table = Table((), ())
        self.order = list[int]()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.table.columns)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        """Align a column of numbers to the right, and any other to the left."""
        return _RIGHT if column and not any(isinstance(row[column], str) for row in self.table.rows[:20]) else _LEFT

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if role == Qt.ItemDataRole.DisplayRole:
            cell = self.table.rows[self.order[index.row()]][index.column()]
            return "" if cell is None else str(cell)
        return self._alignment(index.column()) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.table.columns):
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return self.table.columns[section]
        return self._alignment(section) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort the rows by one column, with empty cells lowest."""
        if 0 <= column < len(self.table.columns):
            cells = [row[column] for row in self.table.rows]
            self.beginResetModel()
            self.order.sort(key=lambda row: (cells[row] is not None, 0 if cells[row] is None else cells[row]))
            if order == Qt.SortOrder.DescendingOrder:
                self.order.reverse()
            self.endResetModel()


class TableView(QTableView):
    """A view of a `Table`, which a click on a heading sorts."""

    row_clicked = Signal(int)  # by its place in the table, however it is sorted

    def __init__(self) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setProperty("role", "flat")
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + theme.GAP)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setHighlightSections(False)
        self.clicked.connect(lambda index: self.row_clicked.emit(self._cells.order[index.row()]))

    @property
    def table(self) -> Table:
        return self._cells.table

    def show_table(self, table: Table) -> None:
        """Show another table, unsorted."""
        self._cells.beginResetModel()
        self._cells.table = table
        self._cells.order = list(range(len(table.rows)))
        self._cells.endResetModel()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
