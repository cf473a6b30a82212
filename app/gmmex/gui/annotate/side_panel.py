"""Beside the canvas: what is drawn next, the image's labels, and the way on to training."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit, QSlider

from gmmex.formats.reading import clean_name
from gmmex.gui.annotate.canvas import Canvas
from gmmex.gui.annotate.match_preview import MatchPreview
from gmmex.gui.annotate.shape_list import ShapeList
from gmmex.gui.annotate.tools import Tools
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.session import Session
from gmmex.records import ExemplarBox


class SidePanel(QFrame):
    """The panel with the category and keypoint to draw, the list of shapes, and the Train button."""

    def __init__(
        self, session: Session, editor: Editor, tools: Tools, commands: Actions, canvas: Canvas, preview: MatchPreview
    ) -> None:
        super().__init__()
        self._session = session
        self._editor = editor
        self._tools = tools
        self._canvas = canvas
        self.category = widgets.combo()
        self._edit = widgets.tool_button(commands["category"])
        self._remove = widgets.tool_button(commands["remove_category"])
        self.new_category = QLineEdit(placeholderText="Add a category")
        self.keypoint = widgets.combo()
        self.keypoint.setEditable(True)
        self.keypoint.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.keypoint.setCompleter(None)  # type: ignore[arg-type]
        if typed := self.keypoint.lineEdit():
            typed.setPlaceholderText("Next in order, or type a name")
            typed.returnPressed.connect(canvas.setFocus)
        self._keypoint_part = widgets.frame(
            widgets.column(widgets.label("Keypoint to place", "heading"), self.keypoint)
        )
        self.shapes = ShapeList(session, editor)
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        self.opacity.setValue(round(100 * canvas.overlay.opacity))
        self.opacity.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.opacity.valueChanged.connect(lambda value: canvas.overlay.set_opacity(value / 100))
        self._overlay_note = widgets.label(role="muted", wrap=True)
        slider = widgets.row(widgets.label("Opacity"), self.opacity)
        title = widgets.label("Reconstruction", "heading")
        self._overlay_part = widgets.frame(widgets.column(title, slider, self._overlay_note, theme.GAP))
        canvas.overlay.changed.connect(self._describe_overlay)
        self._describe_overlay()
        self._advice = widgets.label(role="muted", wrap=True)
        self.train = widgets.button("Train", "play", commands["train"].trigger, "primary")
        self.train.setToolTip(commands["train"].toolTip())
        self.setLayout(
            widgets.column(
                widgets.label("Category", "heading"),
                widgets.row(self.category, self._edit, self._remove, gap=theme.SMALL, grow=self.category),
                self.new_category,
                self._keypoint_part,
                theme.GAP,
                widgets.label("On this image", "heading"),
                self.shapes,
                preview,
                self._overlay_part,
                self._advice,
                self.train,
                margin=theme.GAP + theme.SMALL,
            )
        )
        self.category.activated.connect(self._choose_category)
        self.new_category.returnPressed.connect(self._add_category)
        self.keypoint.editTextChanged.connect(self._name_keypoint)
        self.keypoint.activated.connect(lambda: canvas.setFocus())
        for signal in (
            session.contents_changed,
            editor.category_changed,
            editor.selection_changed,
            editor.changed,
            tools.changed,
        ):
            signal.connect(self._refresh)
        editor.changed.connect(self._advise)
        self._refresh()

    def _choose_category(self) -> None:
        self._tools.choose_category(self.category.currentData())
        self._canvas.setFocus()

    def _add_category(self) -> None:
        """Create the category whose name was typed, and choose it."""
        if name := clean_name(self.new_category.text()):
            self._tools.choose_category(self._editor.ensure_category(name).id)
        self.new_category.clear()
        self._canvas.setFocus()

    def _name_keypoint(self, text: str) -> None:
        self._tools.keypoint_name = clean_name(text)

    def _refresh(self) -> None:
        """Offer the categories and keypoint names, with the current ones chosen."""
        categories = self._session.categories.values()
        shape = self._editor.selected
        current = shape.category_id if shape and self._tools.tool == "select" else self._editor.category_id
        widgets.fill(self.category, [(category.name, category.id) for category in categories], current)
        for index, category in enumerate(categories):
            self.category.setItemIcon(index, theme.icon("square-rounded", theme.category_colour(category)))
        for field in (self.category, self._edit, self._remove):
            field.setVisible(bool(categories))
        offered = self._tools.keypoint_category()
        widgets.fill(self.keypoint, [(name, name) for name in offered.keypoints] if offered else [], None)
        with QSignalBlocker(self.keypoint):
            self.keypoint.setCurrentIndex(self.keypoint.findData(self._tools.keypoint_name))
            self.keypoint.setEditText(self._tools.keypoint_name)
        self._keypoint_part.setVisible(self._tools.tool == "keypoint")

    def _describe_overlay(self) -> None:
        self._overlay_part.setVisible(self._canvas.overlay.shown)
        self._overlay_note.setText(self._canvas.overlay.status)

    def _advise(self) -> None:
        """Enable Train once there is an exemplar, and until then say how to draw one."""
        count = sum(self._session.counts[ExemplarBox].values())
        self.train.setEnabled(count > 0)
        advice = "Press E and drag a box round one thing, or a part of one, to find more like it."
        self._advice.setText(advice)
        self._advice.setVisible(not count)
