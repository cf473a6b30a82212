"""Every command of the window, in one table that builds the menus, the keys and the help."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QDialog, QFormLayout, QMainWindow, QMenu, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.history import History


@dataclass(frozen=True)
class Command:
    """One entry of a menu, with its keys and icon."""

    name: str
    text: str
    keys: tuple[str, ...] = ()
    icon: str = ""
    group: str = ""  # one command of a group is checked at a time
    checkable: bool = False


MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("new", "New project…", ("Ctrl+N",), "file-plus-outline"),
        Command("open", "Open project…", ("Ctrl+O",), "folder-open-outline"),
        Command("sample", "Open the sample project", (), "cat"),
        Command("close", "Close project", ("Ctrl+W",)),
        None,
        Command("add_folder", "Add a folder…", ("Ctrl+U",), "folder-plus-outline"),
        Command("add_files", "Add images or label files…", ("Ctrl+I",), "file-import-outline"),
        Command("add_partial", "Add a partly labelled folder…", (), "folder-question-outline"),
        Command("add_model", "Add an exported model…", (), "import"),
        None,
        Command("export_labels", "Export the labels…", ("Ctrl+Shift+E",), "folder-arrow-right-outline"),
        Command("export", "Export the model…", ("Ctrl+E",), "export-variant"),
        Command("report", "Write a report of the model…", ("Ctrl+R",), "file-chart-outline"),
        None,
        Command("quit", "Quit", ("Ctrl+Q",)),
    ],
    "&Edit": [
        Command("undo", "Undo", ("Ctrl+Z",), "undo"),
        Command("redo", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y"), "redo"),
        None,
        Command("select", "Select", ("Esc",), "cursor-default-outline", "tool"),
        Command("object", "Object box", ("R", "W"), "vector-square", "tool"),
        Command("keypoint", "Keypoint", ("K",), "record-circle-outline", "tool"),
        Command("exemplar", "Exemplar", ("E",), "star-box-outline", "tool"),
        None,
        Command("delete", "Delete", ("Del", "Backspace"), "trash-can-outline"),
        Command("select_all", "Select all", ("Ctrl+A",)),
        Command("copy", "Copy", ("Ctrl+C",)),
        Command("paste", "Paste", ("Ctrl+V",)),
        Command("duplicate", "Duplicate", ("Ctrl+D",), "content-copy"),
        Command("occluded", "Keypoint is occluded or visible", ("Q",)),
        Command("skip", "Skip this keypoint", ("S",)),
        Command("difficult", "Object is difficult or not", ("Shift+D",)),
        None,
        Command("accept", "Accept", ("Y",), "check"),
        Command("reject", "Reject", ("N",), "close"),
        Command("accept_all", "Accept all: in the image, or up to this match", ("Shift+Y",), "check-all"),
        Command("reject_all", "Reject all, likewise", ("Shift+N",)),
        None,
        Command("category", "Edit the category…", (), "pencil-outline"),
        Command("remove_category", "Remove the category…", (), "tag-remove-outline"),
        None,
        Command("splits", "Assign splits…", (), "call-split"),
        Command("finished", "Image is finished", ("Space",), "check-circle-outline", checkable=True),
        Command("finish_listed", "Mark all listed images as finished", (), "check-all"),
        Command("unfinish_listed", "Mark all listed images as not finished", (), "progress-pencil"),
        Command("held_out", "Image is held out for testing", ("T",), "flask-outline", checkable=True),
        Command("remove_images", "Remove the selected images", ("Ctrl+Del",), "image-remove-outline"),
    ],
    "&View": [
        Command("welcome", "Welcome", ("Ctrl+1",), "home-outline", "workspace"),
        Command("annotate", "Annotate", ("Ctrl+2",), "vector-square-edit", "workspace"),
        Command("find", "Find", ("Ctrl+3", "F"), "image-search-outline", "workspace"),
        Command("training", "Train", ("Ctrl+4",), "chart-bell-curve", "workspace"),
        Command("parts", "Parts", ("Ctrl+5",), "view-grid-outline", "workspace"),
        Command("evaluate", "Evaluate", ("Ctrl+6",), "chart-box-outline", "workspace"),
        None,
        Command("previous", "Previous image", ("A",), "chevron-left"),
        Command("next", "Next image", ("D",), "chevron-right"),
        Command("fit", "Fit the image", ("Ctrl+F",), "fit-to-screen-outline"),
        Command("actual", "Actual size", ("Ctrl+0",)),
        Command("zoom_in", "Zoom in", ("Ctrl++", "Ctrl+=")),
        Command("zoom_out", "Zoom out", ("Ctrl+-",)),
        Command("hide", "Hide the labels", ("H",), "eye-off-outline", checkable=True),
        Command("overlay", "Show the reconstruction", ("O",), "image-filter-black-white", checkable=True),
        Command("detections", "Show the detections", ("P",), "selection-search", checkable=True),
        None,
        Command("theme", "Light or dark", (), "weather-night"),
    ],
    "&Model": [
        Command("train", "Train now", ("Ctrl+L",), "play"),
        Command("propose", "Propose boxes in this image", ("G",), "auto-fix"),
        Command("propose_all", "Propose boxes in all unfinished images", ("Shift+G",)),
        Command("label_next", "Choose the images to label next", ("L",), "playlist-star"),
        Command("disable", "Disable or enable the selected parts", ("X",), "eye-off-outline"),
        Command("weights", "Get the pretrained network", (), "download-outline"),
        Command("delete_model", "Delete the model…", (), "trash-can-outline"),
    ],
    "&Help": [Command("keys", "All keys", ("F1",), "keyboard-outline")],
}

_ON_THE_CANVAS = {
    "1 to 9": "Choose a category",
    "Arrows": "Nudge, by ten with Shift; or change image",
    "Shift+click, Shift+drag": "Select several",
    "Wheel": "Zoom",
    "Middle or right drag": "Pan",
}


class Actions:
    """The window's commands as Qt actions, by name. A command is enabled while a handler is bound to it."""

    def __init__(self, window: QMainWindow) -> None:
        self._actions: dict[str, QAction] = {}
        self._handlers: dict[str, Callable[[], object]] = {}
        groups: dict[str, QActionGroup] = {}
        for title, commands in MENUS.items():
            menu = QMenu(title, window)
            window.menuBar().addMenu(menu)
            for command in commands:
                if command is None:
                    menu.addSeparator()
                    continue
                action = self._actions[command.name] = self._make(command, window)
                menu.addAction(action)
                if command.group:
                    groups[command.group] = groups.get(command.group) or QActionGroup(window)
                    groups[command.group].addAction(action)

    def _make(self, command: Command, parent: QWidget) -> QAction:
        """Create the action of a command, which calls whatever handler is bound at the time."""
        action = QAction(command.text, parent, checkable=command.checkable or bool(command.group), enabled=False)
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.setToolTip(command.text.rstrip("…") + (f" ({command.keys[0]})" if command.keys else ""))
        action.setIconVisibleInMenu(not action.isCheckable())
        if command.icon:
            theme.set_icon(action, command.icon)
        action.triggered.connect(lambda: self._handlers[command.name]())
        return action

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def bind(self, handlers: Mapping[str, Callable[[], object] | None]) -> None:
        """Bind handlers to commands, by name. None unbinds a command, and so disables it."""
        for name, handler in handlers.items():
            self._actions[name].setEnabled(handler is not None)
            if handler:
                self._handlers[name] = handler
            else:
                self._handlers.pop(name, None)

    def history_handlers(self, history: History) -> dict[str, Callable[[], object] | None]:
        """Return the handlers for undo and redo, and name those commands after their edits."""
        for name, edits in (("undo", history.done), ("redo", history.undone)):
            self[name].setText(f"{name.title()} {edits[-1].text if edits else ''}".strip())
        return {"undo": history.undo if history.done else None, "redo": history.redo if history.undone else None}

    def unbind_all(self) -> None:
        self.bind(dict.fromkeys(self._actions))


def keys_dialog(parent: QWidget) -> QDialog:
    """Make the dialog that lists every key."""

    def section(title: str, keys: Mapping[str, str]) -> list[widgets.Item]:
        form = QFormLayout(horizontalSpacing=theme.MARGIN)
        for key, text in keys.items():
            form.addRow(widgets.label(key, "muted"), widgets.label(text))
        return [widgets.label(title, "heading"), form, theme.GAP]

    file, edit, view, model, help_ = (
        section(
            title[1:],
            {" or ".join(command.keys): command.text.rstrip("…") for command in commands if command and command.keys},
        )
        for title, commands in MENUS.items()
    )
    columns = [*file, *model, *help_], edit, [*view, *section("On the canvas", _ON_THE_CANVAS)]
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keys")
    layouts = (widgets.column(*items, widgets.STRETCH) for items in columns)
    dialog.setLayout(widgets.row(*layouts, margin=theme.LARGE, gap=2 * theme.LARGE))
    dialog.finished.connect(dialog.deleteLater)
    return dialog
