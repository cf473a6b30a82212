"""Choosing how to export the labels."""

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QCheckBox, QWidget

from gmmex.gui import dialogs, widgets
from gmmex.gui.jobs import Job
from gmmex.gui.session import Session
from gmmex.records import Proposal
from gmmex.wording import LABEL_FORMATS, counted
from gmmex.workflows.label_export import export_labels


class ExportDialog(dialogs.FormDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Export the labels", "Choose a folder…")
        self._session, self._parent = session, parent
        self.kind, self.split, self.keypoints = widgets.combo(20), widgets.combo(), QCheckBox("With keypoints")
        widgets.fill(self.kind, [(title, kind) for kind, title in LABEL_FORMATS.items()], QSettings().value("format"))
        widgets.fill(self.split, [("All", None), *((f"Split: {split}", split) for split in session.splits)], None)
        self.keypoints.setChecked(True)
        self.add_rows({"Format": self.kind, "Images": self.split, "": self.keypoints})
        self.form.setRowVisible(self.keypoints, any(each.keypoints for each in session.categories.values()))
        waiting = sum(session.counts[Proposal].values())
        self.say(
            "The images are written too."
            + f" {counted(waiting, 'proposal')} not yet accepted will be left out." * bool(waiting)
        )

    def accept(self) -> None:
        session, kind, split, keypoints = (
            self._session,
            self.kind.currentData(),
            self.split.currentData(),
            self.keypoints.isChecked(),
        )
        QSettings().setValue("format", kind)
        super().accept()
        if folder := dialogs.choose_new_folder(
            self._parent, "Export the labels into", f"{session.project.path.stem} {kind}"
        ):

            def work(job: Job) -> str:
                return " ".join(
                    export_labels(
                        session.project, folder, kind, job.progress, split=split, keypoints=keypoints
                    ).summary(folder)
                )

            session.jobs.start(session, work, session.notice.emit, title="Export", cancellable=True)
