"""Choosing how to export the labels."""

from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from gmmex.gui.common import dialogs, widgets
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import ImageInfo, ObjectBox, Proposal
from gmmex.wording import LABEL_FORMATS, counted
from gmmex.workflows.export.label_export import export_labels, export_warnings


class ExportDialog(dialogs.FormDialog):
    """The dialog that asks for a label format, a split and a folder, and starts the export."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Export the labels")
        self._session = session
        self.kind = widgets.combo(20)
        self.split = widgets.combo()
        self.keypoints = QCheckBox("With keypoints")
        widgets.fill(self.kind, [(title, kind) for kind, title in LABEL_FORMATS.items()], QSettings().value("format"))
        widgets.fill(self.split, [("All", None), *((f"Split: {split}", split) for split in session.splits)], None)
        self.keypoints.setChecked(True)
        self.folder = QLineEdit()
        place = widgets.frame(widgets.row(self.folder, widgets.button("Choose…", "", self._choose)))
        self.add_rows({"Format": self.kind, "Images": self.split, "": self.keypoints, "Folder": place})
        self.form.setRowVisible(self.keypoints, any(category.keypoints for category in session.categories.values()))
        self.setMinimumWidth(520)
        for signal in (self.kind.activated, self.split.activated, self.folder.textChanged):
            signal.connect(self._check)
        self._check()

    @property
    def _target(self) -> Path:
        """The folder to export into. A relative path starts from the project's own folder."""
        project = self._session.project.path
        typed = Path(self.folder.text().strip() or f"{project.stem} {self.kind.currentData()}")
        return project.parent / (typed.expanduser() if typed.parts[:1] == ("~",) else typed)

    def _choose(self) -> None:
        for folder in dialogs.choose_folder(self, "Export the labels into"):
            self.folder.setText(str(folder))

    def _check(self) -> None:
        """Say what the export would replace or leave out."""
        self.folder.setPlaceholderText(str(self._target))
        self._replacing = next(self._target.glob("*"), None) is not None
        self.ok.setText("Replace the files" if self._replacing else "Export")
        sentences = ["The images are written too."]
        if self._replacing:
            sentences.append("The folder has files: those of the same names are replaced, and the rest stay.")
        if waiting := sum(self._session.counts[Proposal].values()):
            sentences.append(f"{counted(waiting, 'proposal')} not yet accepted will be left out.")
        self.say(" ".join(sentences + export_warnings(self.kind.currentData(), self._labelled_images())))

    def _labelled_images(self) -> list[ImageInfo]:
        """Return the chosen images that have labels or are finished."""
        split = self.split.currentData()
        object_counts = self._session.counts[ObjectBox]
        chosen = (image for image in self._session.images.values() if split in (None, image.split))
        return [image for image in chosen if image.finished or object_counts.get(image.id)]

    def accept(self) -> None:
        """Close the dialog, and export in the background."""
        session = self._session
        kind = self.kind.currentData()
        folder = self._target
        options = {
            "split": self.split.currentData(),
            "keypoints": self.keypoints.isChecked(),
            "overwrite": self._replacing,
        }
        QSettings().setValue("format", kind)
        super().accept()

        def work(job: Job) -> str:
            return " ".join(export_labels(session.project, folder, kind, job.progress, **options).summary(folder))

        session.jobs.start(session, work, session.notice.emit, title="Export", cancellable=True)
