"""The Evaluate workspace: which models to score on which images, and the results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget, QTabBar

from gmmex.gui.common import dialogs, theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.gui.evaluate.detection_page import DetectionPage
from gmmex.gui.evaluate.keypoint_page import KeypointPage
from gmmex.gui.evaluate.page import Page
from gmmex.gui.evaluate.part_page import PartPage
from gmmex.gui.evaluate.reconstruction_page import ReconstructionPage
from gmmex.gui.evaluate.table_view import TableView
from gmmex.wording import MEASURES
from gmmex.workflows.tables import Table

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.model_scores import EvaluationResult

_ADVICE = {
    "parts": "How well each part finds its own place in objects that it has not seen.",
    "keypoints": "How near every named keypoint is placed, given the object's box.",
    "reconstruction": "How well an object is rebuilt from the parts' pictures alone.",
    "detection": "How well the object detector finds every object in whole images, counts them and names them.",
}
# The summary's further columns for a detector, each with its attribute of the result.
_DETECTION_FIGURES = {"COCO AP": "coco_ap", "count error (%)": "count_error", "count bias (%)": "count_bias"}


class Evaluate(QStackedWidget):
    """The workspace in which models are scored and compared."""

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self.results: dict[str, list[EvaluationResult]] = {task: [] for task in MEASURES}
        self._running = False
        self.models = QListWidget()
        self.split = widgets.combo()
        self.models.setProperty("role", "flat")
        self.models.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.models.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.run = widgets.button("Evaluate", "play", self._start, "primary")
        headings = [widgets.label(text, "heading") for text in ("Models", "Images")]
        left = widgets.column(
            headings[1], self.split, theme.GAP, headings[0], self.models, self.run, margin=theme.GAP + theme.SMALL
        )

        self._starters = [self.run]
        self.tasks = QTabBar(drawBase=False, expanding=False)
        self.pages: list[Page] = [
            PartPage(session),
            KeypointPage(session),
            ReconstructionPage(session),
            DetectionPage(session),
        ]
        self._pages = QStackedWidget()
        self._body = QStackedWidget()
        for (task, measure), page in zip(MEASURES.items(), self.pages, strict=True):
            self.tasks.addTab(measure.title)
            self._pages.addWidget(page)
            go = widgets.button("Evaluate", "play", self._start, "primary")
            self._starters.append(go)
            self._body.addWidget(widgets.empty_state("chart-box-outline", measure.title, _ADVICE[task], go))
        self.summary = TableView()
        self.scored_on = widgets.ElidedLabel("muted")
        self._body.addWidget(widgets.frame(widgets.column(self.summary, self.scored_on, self._pages, grow=self._pages)))
        self.save_summary = widgets.button(
            "Scores…", "file-delimited-outline", lambda: self._save_table("scores", self.summary.table)
        )
        self.save_details = widgets.button(
            "Details…", "file-delimited-outline", lambda: self._save_table("details", self.page.shown_details())
        )
        self.save_plot = widgets.button("Plot…", "file-image-outline", self._save_plot)
        savers = {
            self.save_summary: "every model's score as CSV",
            self.save_details: "this model's full table as CSV",
            self.save_plot: "the plot as PNG or SVG",
        }
        for saver, what in savers.items():
            saver.setToolTip(f"Export {what}")
        right = widgets.column(
            widgets.row(self.tasks, widgets.STRETCH, *savers), self._body, margin=theme.GAP + theme.SMALL
        )

        go = widgets.button("Go to Train", "chart-bell-curve", commands["training"].trigger, "primary")
        advice = "Train a model, and score it here on images that it has not seen."
        self.addWidget(widgets.empty_state("chart-box-outline", "No model to evaluate yet", advice, go))
        self.addWidget(widgets.splitter({widgets.frame(left, "panel"): 220, widgets.frame(right): 1060}, "evaluate"))
        self.tasks.currentChanged.connect(lambda: self._show(0))
        self.summary.row_clicked.connect(self._show)
        self.models.itemChanged.connect(self._enable)
        session.model_changed.connect(self._offer)
        session.contents_changed.connect(self._offer)
        session.part_status_changed.connect(self._drop_outdated)
        self._show(0)

    @property
    def task(self) -> str:
        return list(MEASURES)[self.tasks.currentIndex()]

    @property
    def page(self) -> Page:
        return self.pages[self.tasks.currentIndex()]

    def _ticked(self) -> list[str]:
        """Return the names of the models that are ticked."""
        items = (self.models.item(row) for row in range(self.models.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]

    def _offer(self) -> None:
        """List the project's models and splits. A new current model starts ticked."""
        session = self._session
        ticked = self._ticked()
        listed = {self.models.item(row).text() for row in range(self.models.count())}
        self.setCurrentIndex(bool(session.models))
        self.models.clear()
        for model in session.models:
            item = QListWidgetItem(model.name)
            wanted = model.name in ticked or (model.name not in listed and model in session.models_in_set)
            item.setCheckState(Qt.CheckState.Checked if wanted else Qt.CheckState.Unchecked)
            self.models.addItem(item)
        if session.model and session.model.detector and session.model.name not in listed:
            self.tasks.setCurrentIndex(list(MEASURES).index("detection"))
        splits = [(f"Split: {split}", split) for split in session.splits]
        widgets.fill(self.split, [("Held out from training", None), *splits], self.split.currentData())
        self._drop_outdated()
        self._enable()

    def _drop_outdated(self) -> None:
        """Drop the results of models that have gone, or whose enabled parts have changed."""
        session = self._session
        enabled = [index for index in range(len(session.parts)) if index not in session.disabled]
        for task, results in self.results.items():
            kept = [
                result
                for result in results
                if result.scored_on.info in session.models
                and (result.scored_on.info != session.model or result.scored_on.part_numbers == enabled)
            ]
            if kept != results:
                self.results[task] = kept
                self._show(0)

    def _enable(self) -> None:
        for starter in self._starters:
            starter.setEnabled(bool(self._ticked()) and not self._running)
            starter.setText("Evaluating…" if self._running else "Evaluate")

    def _start(self) -> None:
        """Score the ticked models on the current task, in the background."""
        session = self._session
        names = self._ticked()
        task = self.task
        split = self.split.currentData()

        def work(job: Job) -> str:
            from gmmex.workflows.evaluate.model_scores import evaluate_each

            return " ".join(
                evaluate_each(session.project, names, task, split, job.progress, partial(job.post, self._take, task))[1]
            )

        def mark(running: bool) -> None:
            self._running = running
            self._enable()

        session.jobs.start(
            self,
            work,
            session.notice.emit,
            on_end=lambda: mark(False),
            title="Evaluation",
            cancellable=True,
        )
        mark(True)

    def _take(self, task: str, results: "list[EvaluationResult]") -> None:
        """Show the results so far, and share the parts' scores with the Parts workspace."""
        self.results[task] = results
        if task == "parts":
            for result in results:
                scored = {number: ap for number, _, ap in result.table().rows if ap is not None}
                self._session.part_ap[result.scored_on.info.id] = scored  # type: ignore[assignment]
            self._session.part_status_changed.emit()
        self._show(0)

    def _show(self, focus: int) -> None:
        """Show the current task's results, with the details of the one at index `focus`."""
        results = self.results[self.task]
        measure = MEASURES[self.task]
        self._body.setCurrentIndex(len(self.pages) if results else self.tasks.currentIndex())
        for saver in (self.save_summary, self.save_details, self.save_plot):
            saver.setVisible(bool(results) and (saver is not self.save_plot or self.page.plot is not None))
        if not results:
            return
        scored_on = results[focus].scored_on
        further = _DETECTION_FIGURES if self.task == "detection" else {}
        rows = []
        for result in results:
            info = result.scored_on.info
            method = info.detector if self.task == "detection" else info.settings.method
            counts = len(result.scored_on.part_numbers), len(result.scored_on.data.instances)
            figures = (round(getattr(result, name), measure.digits) for name in ("score", *further.values()))
            rows.append((info.name, info.category.name, method, *counts, *figures))
        table = Table(("model", "category", "method", "parts", "objects", measure.name, *further), rows)
        if table != self.summary.table:
            self.summary.show_table(table)
            self.summary.selectRow(focus)
        self.summary.setFixedHeight(
            (min(len(rows), 4) + 1) * self.summary.verticalHeader().defaultSectionSize() + theme.GAP
        )
        self.scored_on.setText(f" Scored on {scored_on.describe()}")
        self.scored_on.setToolTip(
            widgets.tooltip("\n".join([image.name for image in scored_on.data.images[:25]] + ["…"]))
        )
        self.scored_on.setStyleSheet(f"color: {theme.colours.warning}" if scored_on.not_held_out != 0 else "")
        self._pages.setCurrentWidget(self.page)
        self.page.show_results(results, results[focus])

    def _save(self, name: str, kinds: dict[str, str], write: Callable[[Path], None]) -> None:
        """Ask for a file name, and write to it with `write`."""
        if path := dialogs.choose_new_file(self, "Export", f"{self.task} {name}", kinds):
            try:
                write(path)
            except OSError as error:
                dialogs.tell(self, "The export did not finish", f"{path}: {error.strerror or error}")
            else:
                self._session.notice.emit(f"Exported {path}.")

    def _save_table(self, name: str, table: Table) -> None:
        self._save(name, {".csv": "Tables"}, table.save)

    def _save_plot(self) -> None:
        if plot := self.page.plot:
            self._save("plot", {".png": "PNG images", ".svg": "SVG drawings"}, plot.save)
