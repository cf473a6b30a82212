"""The Annotate workspace: images, the canvas and its labels."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabWidget

from gmmex.gui import theme, widgets
from gmmex.gui.actions import Actions
from gmmex.gui.annotate.canvas import Canvas
from gmmex.gui.annotate.detection_panel import DetectionPanel
from gmmex.gui.annotate.image_list import ImageList
from gmmex.gui.annotate.side_panel import SidePanel
from gmmex.gui.annotate.tools import Tool, Tools
from gmmex.gui.editor import Editor
from gmmex.gui.session import Session
from gmmex.records import HELD_OUT

_HINTS = {
    "select": "Drag a box, a side or a keypoint.",
    "object": "Drag a box round a whole object.",
    "keypoint": "Click inside an object to place a keypoint.",
    "exemplar": "Drag a box round the part to detect.",
}


class Annotate(QStackedWidget):
    def __init__(self, session: Session, editor: Editor, commands: Actions) -> None:
        super().__init__()
        self._session, self._commands, self.editor = session, commands, editor
        self.tools = Tools(session, editor)
        self.canvas = Canvas(session, editor, self.tools)
        self.images = ImageList(session)
        self.side = SidePanel(session, editor, self.tools, commands, self.canvas)
        self.detection_panel = DetectionPanel(session, self.canvas.detections)
        self.panels = QTabWidget(tabBarAutoHide=True)
        self.panels.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.panels.addTab(self.side, "Labels")
        self.detection_panel.setParent(self.panels)  # so that it goes with the workspace, shown or not
        self.detection_panel.hide()
        self._hint, self._name = widgets.ElidedLabel("muted"), widgets.ElidedLabel()

        beside = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        tools = [widgets.tool_button(commands[tool], beside) for tool in get_args(Tool)]
        others = [
            widgets.tool_button(commands[name])
            for name in ("undo", "redo", "delete", "detections", "overlay", "hide", "fit")
        ]
        of_image = [widgets.tool_button(commands[name]) for name in ("previous", "next", "reviewed", "held_out")]
        top = widgets.row(*tools, widgets.STRETCH, *others, margin=theme.SMALL, gap=2)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        bottom = widgets.row(*of_image, self._name, self._hint, theme.GAP, margin=2, gap=2)
        middle = widgets.column(
            widgets.frame(top, "bar"), self.canvas, widgets.frame(bottom, "panel"), gap=0, grow=self.canvas
        )
        self.addWidget(
            widgets.empty_state(
                "image-multiple-outline",
                "Bring in some pictures",
                "Drop a folder here. Pascal VOC and COCO labels come in with it.",
                widgets.button("Add a folder…", "folder-plus-outline", commands["add_folder"].trigger, "primary"),
                widgets.button("Add images or label files…", "file-import-outline", commands["add_files"].trigger),
            )
        )
        self.addWidget(
            widgets.splitter(
                {self.images: 250, widgets.frame(middle): 800, widgets.frame(widgets.column(self.panels), "panel"): 256}
            )
        )
        for name in ("hide", "overlay", "detections"):
            commands[name].setChecked(False)
        session.detections_wanted.connect(self._show_detections)
        session.model_changed.connect(self._refresh)
        for signal in (session.contents_changed, editor.changed, editor.selection_changed, self.tools.changed):
            signal.connect(self._refresh)
        editor.changed.connect(self.images.tiles.repaint_tiles)
        self.images.tiles.clicked.connect(lambda: self.canvas.setFocus())
        self.images.search.returnPressed.connect(self.canvas.setFocus)
        self.images.kind.activated.connect(lambda: self.canvas.setFocus())
        self.currentChanged.connect(lambda: self.canvas.setFocus())

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self.canvas.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._commands.bind(dict.fromkeys(self._handlers()))

    def _handlers(self) -> dict[str, Callable[[], object] | None]:
        editor, tools, canvas = self.editor, self.tools, self.canvas
        return {
            **{tool: partial(tools.choose, tool) for tool in get_args(Tool)},
            "undo": editor.undo if editor.done else None,
            "redo": editor.redo if editor.undone else None,
            "delete": tools.delete if editor.selection else None,
            "duplicate": partial(tools.duplicate, canvas.image_size) if editor.selection else None,
            "occluded": tools.toggle_occluded if editor.selection and editor.selection.keypoint else None,
            "reviewed": editor.toggle_reviewed,
            "held_out": editor.toggle_held_out,
            "previous": partial(self.images.step, -1),
            "next": partial(self.images.step, 1),
            "fit": canvas.fit,
            "actual": canvas.actual_size,
            "zoom_in": partial(canvas.zoom_by, 1.25),
            "zoom_out": partial(canvas.zoom_by, 0.8),
            "overlay": self._toggle_overlay if self._session.model or canvas.overlay.shown else None,
            "detections": self._toggle_detections if canvas.detections.models or canvas.detections.shown else None,
            "hide": lambda: canvas.set_labels_hidden(self._commands["hide"].isChecked()),
        }

    def _toggle_overlay(self) -> None:
        self.canvas.overlay.set_shown(self._commands["overlay"].isChecked())

    def _toggle_detections(self) -> None:
        shown = self._commands["detections"].isChecked()
        self.canvas.detections.set_shown(shown)
        if shown:
            self.panels.setCurrentIndex(self.panels.addTab(self.detection_panel, "Detections"))
        else:
            self.panels.removeTab(1)
        self.canvas.setFocus()

    def _show_detections(self) -> None:
        session, model = self._session, self._session.model
        if model and session.image_id in (seen := set(model.image_ids)):
            session.select_image(next((image for image in session.images if image not in seen), session.image_id))
        self._commands["annotate"].trigger()
        if not self.canvas.detections.shown:
            self._commands["detections"].trigger()

    def _refresh(self) -> None:
        commands, image = self._commands, self._session.image
        self.setCurrentIndex(bool(self._session.images))
        if not (self.isVisible() and image):
            return
        commands.bind(self._handlers())
        commands[self.tools.tool].setChecked(True)
        commands["reviewed"].setChecked(image.reviewed)
        commands["held_out"].setChecked(image.split in HELD_OUT)
        for name, edits in (("undo", self.editor.done), ("redo", self.editor.undone)):
            commands[name].setText(f"{name.title()} {edits[-1].text if edits else ''}".strip())
        self._name.setText(f" {image.name}")
        self._hint.setText(_HINTS[self.tools.tool])
