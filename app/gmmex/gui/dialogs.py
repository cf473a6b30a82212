"""Messages and questions. Their text is always plain."""

from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget


def _message(parent: QWidget | None, heading: str, text: str) -> QMessageBox:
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


def confirm(parent: QWidget, heading: str, text: str, verb: str) -> bool:
    box = _message(parent, heading, text)
    box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
    box.button(QMessageBox.StandardButton.Yes).setText(verb)
    box.button(QMessageBox.StandardButton.No).setText("Go back")
    box.setDefaultButton(QMessageBox.StandardButton.No)
    return box.exec() == QMessageBox.StandardButton.Yes


def _choose(dialog: QFileDialog, name: str = "") -> list[Path]:
    """Start in the folder that was used last."""
    dialog.setDirectory(str(QSettings().value("folder", str(Path.home()))))
    dialog.selectFile(name)
    chosen = [Path(each) for each in dialog.selectedFiles()] if dialog.exec() else []
    dialog.deleteLater()
    if chosen:
        QSettings().setValue("folder", str(chosen[0].parent))
    return chosen


def choose_files(parent: QWidget, title: str, kinds: str, *, several: bool = False) -> list[Path]:
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles if several else QFileDialog.FileMode.ExistingFile)
    return _choose(dialog)


def choose_folder(parent: QWidget, title: str) -> list[Path]:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    return _choose(dialog)


def choose_new_file(
    parent: QWidget, title: str, name: str, kinds: dict[str, str], *, may_replace: bool = True
) -> Path | None:
    """`name` is the suggestion, and may be any text. `kinds` says what each suffix on offer is."""
    filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
    dialog = QFileDialog(parent, title, filter=";;".join(filters))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not may_replace)
    safe = "".join(c if c.isalnum() or c in " -_()" else "_" for c in name)
    return next(iter(_choose(dialog, safe + next(iter(kinds)))), None)
