"""Messages and questions. Their text is always plain."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QFormLayout, QMessageBox, QWidget

from gmmex.formats.writing import safe_name
from gmmex.gui.common import theme, widgets


def _message(parent: QWidget | None, heading: str, text: str) -> QMessageBox:
    """Make a message box whose text is never read as HTML."""
    box = QMessageBox(parent, text=f"{heading}\n\n{text}", textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("gmmex")
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def tell(parent: QWidget | None, heading: str, text: str, details: str = "") -> None:
    """Show a message, and return at once."""
    box = _message(parent, heading, text)
    box.setStandardButtons(QMessageBox.StandardButton.Ok)
    box.setDetailedText(details)
    box.open()


def offer(
    parent: QWidget,
    heading: str,
    text: str,
    choices: Mapping[str, Callable[[], object]],
    *,
    dismiss: str,
    details: str = "",
) -> None:
    """Show a message with a button for each choice, and one that only closes it. Returns at once."""
    box = _message(parent, heading, text)
    for title, choice in choices.items():
        button = box.addButton(title, QMessageBox.ButtonRole.AcceptRole)
        button.clicked.connect(lambda checked=False, choice=choice: choice())
    closing = box.addButton(dismiss, QMessageBox.ButtonRole.RejectRole)
    box.setDefaultButton(closing)
    box.setEscapeButton(closing)
    box.setDetailedText(details)
    box.open()


def confirm(parent: QWidget, heading: str, text: str, verb: str) -> bool:
    """Ask a question whose yes button says `verb`, and wait for the answer."""
    box = _message(parent, heading, text)
    box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
    box.button(QMessageBox.StandardButton.Yes).setText(verb)
    box.button(QMessageBox.StandardButton.No).setText("Go back")
    box.setDefaultButton(QMessageBox.StandardButton.No)
    return box.exec() == QMessageBox.StandardButton.Yes


class FormDialog(QDialog):
    """A dialog with rows of fields, a note on what will happen, and two buttons. A subclass acts in `accept`."""

    def __init__(self, parent: QWidget, title: str, verb: str = "OK") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(400)
        self.form = QFormLayout()
        self.note = widgets.label(role="muted", wrap=True)
        self.note.setMinimumHeight(2 * self.fontMetrics().height())
        self.ok = widgets.button(verb, "", self.accept, "primary")
        cancel = widgets.button("Cancel", "", self.reject)
        self.setLayout(
            widgets.column(self.form, self.note, widgets.row(widgets.STRETCH, cancel, self.ok), margin=theme.MARGIN)
        )
        self.ok.setDefault(True)
        self.finished.connect(self.deleteLater)

    def add_rows(self, rows: Mapping[str, QWidget]) -> None:
        """Add fields under their titles, and give the first the focus."""
        for title, field in rows.items():
            self.form.addRow(widgets.label(title), field)
        next(iter(rows.values())).setFocus()

    def say(self, text: str, *, ready: bool = True) -> None:
        """Set the note, and enable the main button if the form is `ready`."""
        self.note.setText(text)
        self.ok.setEnabled(ready)


def choose_new_folder(parent: QWidget, title: str, name: str) -> Path | None:
    """Ask for a folder that need not exist, suggesting `name`."""
    dialog = QFileDialog(parent, title)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOptions(QFileDialog.Option.ShowDirsOnly | QFileDialog.Option.DontConfirmOverwrite)
    dialog.setLabelText(QFileDialog.DialogLabel.FileName, "New folder:")
    return next(iter(_choose(dialog, safe_name(name))), None)


def _choose(dialog: QFileDialog, name: str = "") -> list[Path]:
    """Run a file dialog from the folder that was used last, and return what was chosen."""
    dialog.setDirectory(str(QSettings().value("folder", str(Path.home()))))
    dialog.selectFile(name)
    chosen = [Path(file) for file in dialog.selectedFiles()] if dialog.exec() else []
    dialog.deleteLater()
    if chosen:
        QSettings().setValue("folder", str(chosen[0].parent))
    return chosen


def choose_files(parent: QWidget, title: str, kinds: str, *, several: bool = False) -> list[Path]:
    """Ask for one or several existing files. The list is empty if the user cancels."""
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles if several else QFileDialog.FileMode.ExistingFile)
    return _choose(dialog)


def choose_folder(parent: QWidget, title: str) -> list[Path]:
    """Ask for an existing folder. The list is empty if the user cancels."""
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    return _choose(dialog)


def choose_new_file(
    parent: QWidget, title: str, name: str, kinds: dict[str, str], *, may_replace: bool = True
) -> Path | None:
    """Ask where to write a file, suggesting `name`, which may be any text. `kinds` describes each suffix on offer."""
    by_description = {kind: suffix for suffix, kind in kinds.items()}
    return choose_new_file_and_kind(parent, title, name, by_description, may_replace=may_replace)[0]


def choose_new_file_and_kind(
    parent: QWidget, title: str, name: str, suffixes: dict[str, str], *, may_replace: bool = True
) -> tuple[Path | None, str]:
    """Ask as `choose_new_file` does, given each kind's suffix. Kinds may share one, so the chosen kind is returned."""
    kinds = {f"{kind} (*{suffix})": kind for kind, suffix in suffixes.items()}
    first = next(iter(suffixes.values()))
    dialog = QFileDialog(parent, title, filter=";;".join(kinds))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(suffixes[kinds[chosen]]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(first)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not may_replace)
    path = next(iter(_choose(dialog, safe_name(name) + first)), None)
    return path, kinds.get(dialog.selectedNameFilter(), "")
