"""The small pieces that every workspace is built from."""

import html
from collections.abc import Callable, Iterable

from PySide6.QtCore import QByteArray, QSettings, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QToolButton,
    QWidget,
)

from gmmex.gui.common import theme

ICON = QSize(20, 20)
STRETCH = None
Item = QWidget | QLayout | int | None  # a number is a gap, and STRETCH takes up what room is left


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Make a label that never reads its text as HTML."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


class ElidedLabel(QLabel):
    """A label of one line, which is shortened when room is short."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


def tooltip(text: str) -> str:
    """Escape plain text for a tooltip, which Qt would otherwise read as HTML if it looked like it."""
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>"


def button(text: str, icon: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    """Make a push button. `role` chooses its look in the style sheet."""
    made = QPushButton(text)
    made.setProperty("role", role)
    if icon:
        theme.set_icon(made, icon)
    made.clicked.connect(lambda: on_click())
    return made


def action_button(text: str, action: QAction) -> QPushButton:
    """Make a push button that triggers an action, has its icon and tooltip, and is enabled when it is."""
    made = button(text, action.property("glyph"), action.trigger)
    made.setToolTip(action.toolTip())
    made.setEnabled(action.isEnabled())
    action.enabledChanged.connect(made.setEnabled)
    return made


def tool_button(action: QAction, style: Qt.ToolButtonStyle = Qt.ToolButtonStyle.ToolButtonIconOnly) -> QToolButton:
    """Make a button for an action, which never takes the focus."""
    made = QToolButton(toolButtonStyle=style)
    made.setIconSize(ICON)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setDefaultAction(action)
    return made


def combo(characters: int = 10) -> QComboBox:
    """Make a drop-down list whose width does not depend on what users have called things."""
    policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    return QComboBox(sizeAdjustPolicy=policy, minimumContentsLength=characters, maxVisibleItems=20)


def fill(box: QComboBox, items: Iterable[tuple[str, object]], current: object) -> None:
    """Replace a drop-down list's (text, data) items without a signal, and choose `current` if it is among them."""
    with QSignalBlocker(box):
        box.clear()
        for text, data in items:
            box.addItem(text, data)
        box.setCurrentIndex(max(box.findData(current), 0))


def _box(direction: QBoxLayout.Direction, items: Iterable[Item], margin: int, gap: int, grow: Item) -> QBoxLayout:
    """Lay out widgets, layouts and gaps in one direction. The item `grow` takes up spare room."""
    layout = QBoxLayout(direction)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(gap)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, item is grow)
        else:
            layout.addWidget(item, item is grow)
    return layout


def row(*items: Item, margin: int = 0, gap: int = theme.GAP, grow: Item = None) -> QBoxLayout:
    """Lay out items from left to right. The item `grow` takes up spare room."""
    return _box(QBoxLayout.Direction.LeftToRight, items, margin, gap, grow)


def column(*items: Item, margin: int = 0, gap: int = theme.GAP, grow: Item = None) -> QBoxLayout:
    """Lay out items from top to bottom. The item `grow` takes up spare room."""
    return _box(QBoxLayout.Direction.TopToBottom, items, margin, gap, grow)


def frame(layout: QLayout, role: str = "") -> QFrame:
    """Wrap a layout in a widget. `role` chooses its look in the style sheet."""
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def splitter(panes: dict[QWidget, int], name: str) -> QSplitter:
    """Put panes side by side at their first widths. The widest takes up any change, and `name` remembers the sizes."""
    made = QSplitter(handleWidth=1, childrenCollapsible=False)
    for index, (pane, width) in enumerate(panes.items()):
        made.addWidget(pane)
        made.setStretchFactor(index, width == max(panes.values()))
    made.setSizes(list(panes.values()))
    if isinstance(state := QSettings().value(f"panes/{name}"), QByteArray):
        made.restoreState(state)
    made.splitterMoved.connect(lambda: QSettings().setValue(f"panes/{name}", made.saveState()))
    return made


def empty_state(icon: str, heading: str, advice: str, *buttons: QWidget) -> QFrame:
    """Make the page that a view shows when it has no content, which says what to do next."""
    picture = label()
    title = label(heading, "heading")
    text = label(advice, "muted", wrap=True)
    picture.setPixmap(theme.icon(icon, theme.EITHER_MUTED).pixmap(56))
    for widget in (picture, title, text):
        widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
    items = STRETCH, picture, title, text, theme.GAP, row(STRETCH, *buttons, STRETCH), STRETCH
    return frame(column(*items, margin=theme.LARGE))
