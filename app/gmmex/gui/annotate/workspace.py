"""The Annotate workspace: images, the canvas and its labels."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabWidget

from gmmex.gui.annotate.canvas import Canvas
from gmmex.gui.annotate.category_dialog import CategoryDialog
from gmmex.gui.annotate.detection_panel import DetectionPanel
from gmmex.gui.annotate.image_list import ImageList
from gmmex.gui.annotate.label_next import LabelNext
from gmmex.gui.annotate.match_preview import MatchPreview
from gmmex.gui.annotate.removal import remove_category, remove_images
from gmmex.gui.annotate.side_panel import SidePanel
from gmmex.gui.annotate.split_dialog import SplitDialog
from gmmex.gui.annotate.tools import Tool, Tools
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.session import Session
from gmmex.records import HELD_OUT, Proposal
from gmmex.wording import counted
from gmmex.workflows.dataset.selection import unseen_images

_HINTS = {
    "select": "Drag a box or a side. Shift selects several.",
    "object": "Drag a box round a whole object.",
    "keypoint": "Click to place, Shift+click if occluded, S to skip.",
    "exemplar": "Drag a box round the thing to find.",
}


class Annotate(QStackedWidget):
    """The workspace in which images are labelled."""

    def __init__(self, session: Session, editor: Editor, review: MatchReview, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._commands = commands
        self.editor = editor
        self.tools = Tools(session, editor)
        self.canvas = Canvas(session, editor, self.tools)
        self.images = ImageList(session, commands)
        self._label_next = LabelNext(session, editor, self.images, commands)
        self.preview = MatchPreview(session, editor, review, commands)
        self.side = SidePanel(session, editor, self.tools, commands, self.canvas, self.preview)
        self.detection_panel = DetectionPanel(session, self.canvas.detections)
        self.panels = QTabWidget(tabBarAutoHide=True)
        self.panels.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.panels.addTab(self.side, "Labels")
        self.detection_panel.setParent(self.panels)  # so that it goes with the workspace, shown or not
        self.detection_panel.hide()
        self._hint = widgets.ElidedLabel("muted")
        self._name = widgets.ElidedLabel()

        beside = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        tools = [widgets.tool_button(commands[tool], beside) for tool in get_args(Tool)]
        others = [
            widgets.tool_button(commands[name])
            for name in ("undo", "redo", "delete", "propose", "detections", "overlay", "hide", "fit")
        ]
        of_image = [widgets.tool_button(commands[name]) for name in ("previous", "next", "finished", "held_out")]
        top = widgets.row(*tools, widgets.STRETCH, *others, self.canvas.brightness, margin=theme.SMALL, gap=2)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        bottom = widgets.row(*of_image, self._name, self._hint, theme.GAP, margin=2, gap=2)
        middle = widgets.column(
            widgets.frame(top, "bar"), self.canvas, widgets.frame(bottom, "panel"), gap=0, grow=self.canvas
        )
        self.addWidget(
            widgets.empty_state(
                "image-multiple-outline",
                "Bring in some pictures",
                "Drop a folder here. Any labels in it come in too.",
                widgets.button("Add a folder…", "folder-plus-outline", commands["add_folder"].trigger, "primary"),
                widgets.button("Add images or label files…", "file-import-outline", commands["add_files"].trigger),
            )
        )
        self.addWidget(
            widgets.splitter(
                {
                    self.images: 250,
                    widgets.frame(middle): 800,
                    widgets.frame(widgets.column(self.panels), "panel"): 256,
                },
                "annotate",
            )
        )
        for name in ("hide", "overlay", "detections"):
            commands[name].setChecked(False)
        session.detections_wanted.connect(self._show_detections)
        session.model_changed.connect(self._refresh)
        for signal in (
            session.contents_changed,
            editor.changed,
            editor.selection_changed,
            self.tools.changed,
            self.canvas.proposals.changed,
        ):
            signal.connect(self._refresh)
        editor.changed.connect(self.images.tiles.repaint_tiles)
        self.images.tiles.clicked.connect(lambda: self.canvas.setFocus())
        self.canvas.step_wanted.connect(self.images.step)
        self.images.search.returnPressed.connect(self.canvas.setFocus)
        for combo in self.images.filters:
            combo.activated.connect(lambda: self.canvas.setFocus())
        self.currentChanged.connect(lambda: self.canvas.setFocus())

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self.canvas.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._commands.bind(dict.fromkeys(self._handlers()))

    def _handlers(self) -> dict[str, Callable[[], object] | None]:
        """Return a handler for each of this workspace's commands, or None for those that cannot be used now."""
        editor = self.editor
        tools = self.tools
        canvas = self.canvas
        selection_editor = self.tools.selection_editor
        of_selection = {
            "delete": selection_editor.delete,
            "copy": selection_editor.copy,
            "duplicate": selection_editor.duplicate,
            "difficult": selection_editor.toggle_difficult,
        }
        return {
            **{tool: partial(tools.choose, tool) for tool in get_args(Tool)},
            **self._commands.history_handlers(editor.history),
            **self._verdicts(),
            **{name: handler if editor.selected_count else None for name, handler in of_selection.items()},
            "select_all": selection_editor.select_all,
            "paste": selection_editor.paste,
            "occluded": selection_editor.toggle_occluded if editor.keypoint else None,
            "skip": tools.skip_keypoint if tools.tool == "keypoint" else None,
            "category": self._edit_category if self._session.categories else None,
            "remove_category": self._remove_category if self._session.categories else None,
            "remove_images": self._remove_images,
            "finish_listed": partial(self._mark_listed, True),
            "unfinish_listed": partial(self._mark_listed, False),
            "splits": self._assign_splits,
            "finished": lambda: editor.toggle_finished(self.images.tiles.selected),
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

    def _verdicts(self) -> dict[str, Callable[[], object] | None]:
        """Return the handlers that propose, accept and reject. Proposed keypoints go before the selected proposals."""
        editor = self.editor
        selection_editor = self.tools.selection_editor
        proposals = self.canvas.proposals
        every = editor.index.of_kind[Proposal]
        rows = editor.index.rows_of_kind(Proposal)
        chosen = list(compress(every, editor.selection[rows.start : rows.stop].tolist()))
        accept, reject = partial(selection_editor.accept, chosen), partial(selection_editor.reject, chosen)
        return {
            "accept": proposals.accept_keypoints if proposals.keypoints else accept if chosen else None,
            "reject": proposals.reject_keypoints if proposals.keypoints else reject if chosen else None,
            "accept_all": partial(selection_editor.accept, every) if every else None,
            "reject_all": partial(selection_editor.reject, every) if every else None,
            "propose": proposals.propose_here if self.canvas.detections.models else None,
            "propose_all": proposals.propose_everywhere if self.canvas.detections.models else None,
        }

    def _edit_category(self) -> None:
        session = self._session
        CategoryDialog(self, session, self.editor.history, session.categories[self.side.category.currentData()]).open()

    def _remove_category(self) -> None:
        category = self._session.categories[self.side.category.currentData()]
        remove_category(self, self._session, self.editor.history, category)

    def _remove_images(self) -> None:
        """Remove the images that are selected in the list, or else the one that is shown."""
        if image := self._session.image:
            remove_images(self._session, self.editor.history, self.images.tiles.selected or [image.id])

    def _mark_listed(self, finished: bool) -> None:
        """Mark every listed image as finished or not."""
        listed = self.images.tiles.items
        if listed and self.editor.mark_finished(listed, finished):
            state = "finished: every object has a box" if finished else "not finished: some objects may have no box"
            self._session.notice.emit(f"Marked {counted(len(listed), 'image')} as {state}.")

    def _assign_splits(self) -> None:
        if (tiles := self.images.tiles).items:
            SplitDialog(self, self._session, self.editor.history, tiles.items, tiles.selected).open()

    def _toggle_overlay(self) -> None:
        self.canvas.overlay.set_shown(self._commands["overlay"].isChecked())

    def _toggle_detections(self) -> None:
        """Show or hide the detections and their panel."""
        shown = self._commands["detections"].isChecked()
        self.canvas.detections.set_shown(shown)
        if shown:
            self.panels.setCurrentIndex(self.panels.addTab(self.detection_panel, "Detections"))
        else:
            self.panels.removeTab(1)
        self.canvas.setFocus()

    def _show_detections(self) -> None:
        """Show the detections, on an image that the model has not seen if there is one."""
        session = self._session
        model = self._session.model
        if model and (unseen := unseen_images(list(session.images.values()), model)) and session.image not in unseen:
            session.select_image(unseen[0].id)
        self._commands["annotate"].trigger()
        if not self.canvas.detections.shown:
            self._commands["detections"].trigger()

    def _refresh(self) -> None:
        """Bring the commands, the image's name and the hint up to date."""
        commands = self._commands
        image = self._session.image
        self.setCurrentIndex(bool(self._session.images))
        if not self.isVisible():
            return
        if image is None:  # what emptied the project can still be undone
            commands.bind(dict.fromkeys(self._handlers()) | commands.history_handlers(self.editor.history))
            return
        commands.bind(self._handlers())
        commands[self.tools.tool].setChecked(True)
        commands["finished"].setChecked(image.finished)
        commands["held_out"].setChecked(image.split in HELD_OUT)
        self._name.setText(f" {image.name}")
        if self.canvas.proposals.keypoints:
            self._hint.setText("Y accepts the keypoints, N rejects them.")
        elif self._session.counts[Proposal].get(image.id):
            self._hint.setText("Y accepts, N rejects, Shift+Y accepts all.")
        elif self.editor.selected_count > 1:
            self._hint.setText(f"{counted(self.editor.selected_count, 'box')} selected")
        else:
            self._hint.setText(_HINTS[self.tools.tool])
