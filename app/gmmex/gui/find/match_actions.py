"""What accepted matches become: object boxes, keypoints, files or a model."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QPushButton, QWidget

from gmmex.formats.reading import clean_name
from gmmex.gui.common import dialogs, theme, widgets
from gmmex.gui.common.history import History
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.session import Session
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit
from gmmex.workflows.find.match_labels import as_keypoints, as_objects


class NameDialog(dialogs.FormDialog):
    """A dialog that asks for one name, and passes it to `then`."""

    def __init__(
        self, parent: QWidget, title: str, field: QComboBox | QLineEdit, note: str, then: Callable[[str], None]
    ) -> None:
        super().__init__(parent, title)
        self.field = field
        self._then = then
        self.add_rows({"Name": field})
        self.say(note)

    def accept(self) -> None:
        if name := clean_name(self.field.text() if isinstance(self.field, QLineEdit) else self.field.currentText()):
            super().accept()
            self._then(name)


class MatchActions(QWidget):
    """The buttons that turn accepted matches into labels, files or a model."""

    def __init__(
        self, session: Session, history: History, review: MatchReview, threshold: Callable[[], float | None]
    ) -> None:
        super().__init__()
        self._session = session
        self._history = history
        self._review = review
        self._threshold = threshold
        self.objects = widgets.button("Make object boxes", "vector-square", self._make_objects, "primary")
        self.objects.setToolTip("The exemplar and each accepted match become a labelled object")
        self.keypoints = widgets.button("Make keypoints…", "record-circle-outline", self._ask_for_keypoint)
        self.keypoints.setToolTip("Each becomes a keypoint of the object box round it")
        self.export = QPushButton("Export")
        theme.set_icon(self.export, "export-variant")
        self.export.setMenu(menu := QMenu(self))
        self.exports = {
            "Matches as CSV…": lambda: self._export("matches"),
            "Counts for each image as CSV…": lambda: self._export("counts"),
            "Crops…": lambda: self._export("crops"),
            "The filter, as a model…": self._ask_for_model,
        }
        for text, handler in self.exports.items():
            menu.addAction(text, handler)
        self.setLayout(widgets.column(self.objects, self.keypoints, self.export))

    def _make_objects(self) -> None:
        """Make an object box of each accepted match, as one edit."""
        session = self._session
        review = self._review
        if review.exemplar:
            step = as_objects(session.project, review.exemplar, review.decisions, session.images)
            if not step.after:
                session.notice.emit("Every accepted match has an object box already.")
            elif self._history.commit(Edit("object boxes", [step])):
                images = counted(len({shape.image_id for shape in step.after}), "image")
                session.notice.emit(f"Made {counted(len(step.after), 'object box')} in {images}.")

    def _ask_for_keypoint(self) -> None:
        """Ask which keypoint the accepted matches are."""
        if exemplar := self._review.exemplar:
            names = widgets.combo(20)
            names.setEditable(True)
            names.addItems(self._session.categories[exemplar.category_id].keypoints)
            note = "It goes at the centre of each accepted match. In mirrored ones, left and right are swapped."
            NameDialog(self, "Make keypoints", names, note, self._make_keypoints).open()

    def _make_keypoints(self, name: str) -> None:
        """Make a keypoint of each accepted match, as one edit."""
        session = self._session
        review = self._review
        if review.exemplar:
            category = session.categories[review.exemplar.category_id]
            steps, placed, outside = as_keypoints(session.project, review.exemplar, review.decisions, category, name)
            if not placed or self._history.commit(Edit("keypoints", steps)):
                left = (
                    f" Left out: {counted(outside, 'match')} in no object box of '{category.name}'." if outside else ""
                )
                session.notice.emit(f"Made {counted(placed, 'keypoint')}.{left}")

    def _export(self, what: str) -> None:
        """Export the accepted matches, and any others that reach the threshold, as "matches", "counts" or "crops"."""
        session = self._session
        review = self._review
        threshold = self._threshold()
        exemplar = review.exemplar
        decisions = review.decisions
        search = review.search
        images = dict(session.images)
        if not (exemplar and search):
            return
        if threshold is None and not any(decision.accepted for decision in decisions):
            dialogs.tell(
                self,
                "There is nothing to export yet",
                "Accept some matches, or drag in the histogram to set a threshold.",
            )
            return
        name = f"{session.categories[exemplar.category_id].name} {what}"
        title = f"Export the {what}"
        path = (
            dialogs.choose_new_folder(self, title, name)
            if what == "crops"
            else dialogs.choose_new_file(self, title, name, {".csv": "Tables"})
        )

        def work(job: Job, path: Path) -> str:
            from gmmex.workflows.find import match_export

            matches = match_export.matches_to_export(
                session.project, search(), exemplar, decisions, images, threshold, job.progress
            )
            if what == "crops":
                match_export.save_crops(session.project, matches, path, job.progress, overwrite=False)
            elif what == "matches":
                match_export.match_table(matches).save(path)
            else:
                match_export.count_table((match.image.id for match in matches), list(images.values())).save(path)
            return f"Exported {counted(len(matches), 'match')} to {path}."

        if path:
            session.jobs.start(self, lambda job: work(job, path), session.notice.emit, title="Export", cancellable=True)

    def _ask_for_model(self) -> None:
        """Ask for the name under which to keep the search's filter."""
        if exemplar := self._review.exemplar:
            category = self._session.categories[exemplar.category_id].name
            note = "It can then be inspected in Parts, and exported."
            NameDialog(
                self,
                "Keep as a model",
                QLineEdit(self._session.free_name(category)),
                note,
                lambda name: self._save(name, category),
            ).open()

    def _save(self, name: str, category: str) -> None:
        """Store the search's filter as a model, and open it."""
        session = self._session
        decisions = self._review.decisions
        search = self._review.search

        def work(job: Job) -> None:
            from gmmex.workflows.find.searching import examples_of, save_as_model

            assert search is not None
            save_as_model(
                session.project,
                search(),
                examples_of(decisions, True),
                examples_of(decisions, False),
                name,
                category,
                job.progress,
            )

        session.jobs.start(
            self, work, lambda _: session.load_model(name, 0), title="Saving the model", cancellable=True
        )
