"""Importing images and labels in the window."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from gmmex.formats.collection import gather
from gmmex.formats.report import Report
from gmmex.gui.common import dialogs
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit
from gmmex.workflows.importing import ImportOptions, ImportPlan, Resolution, apply_import, plan_import
from gmmex_core.runtime.progress import Progress

_LINES = 8  # of an import's report; the rest are under "Show details"
_DISAGREEMENTS = 5  # likewise


def start_import(window: QWidget, session: Session, paths: Sequence[Path], options: ImportOptions) -> None:
    """Import in the background, and ask what to do if the files disagree with the project."""
    _Import(window, session, paths, options).start()


class _Import:
    """One import in the window, from planning it to reporting on it."""

    def __init__(self, window: QWidget, session: Session, paths: Sequence[Path], options: ImportOptions) -> None:
        self._window = window
        self._session = session
        self._paths = paths
        self._options = options

    def start(self) -> None:
        """Plan the import in the background, and carry it out unless the user must be asked."""

        def work(job: Job) -> None:
            collection = gather(self._paths, None, None, job.progress.span(0, 0.1))
            plan = plan_import(self._session.project, collection, self._options, job.progress.span(0.1, 0.3))
            if plan.disagreements:
                job.post(self._ask, plan)
            else:
                self._apply(job, plan, job.progress.span(0.3, 1))

        self._run(work)

    def _run(self, work: Callable[[Job], None]) -> None:
        session = self._session
        session.jobs.start(session, work, on_end=session.reload, title="Import", stoppable=True)

    def _apply(self, job: Job, plan: ImportPlan, progress: Progress) -> None:
        job.post(self._finish, apply_import(self._session.project, plan, progress), plan.collection.report)

    def _ask(self, plan: ImportPlan) -> None:
        """Ask whether to replace or to merge the labels on which the files and the project disagree."""

        def resolve(resolution: Resolution) -> None:
            # The question was about these images alone, so the user's edits to the others stay.
            resolved = replace(plan, options=replace(plan.options, resolution=resolution, keep_edits=True))
            self._run(lambda job: self._apply(job, resolved, job.progress))

        lines = [disagreement.describe() for disagreement in plan.disagreements]
        shown = lines if len(lines) <= _DISAGREEMENTS else [*lines[:_DISAGREEMENTS], "…"]
        choices = (
            "Replace takes the files' labels for those images.\n"
            "Merge keeps the project's labels, and adds the files' new boxes.\n"
            "Either can be undone."
        )
        dialogs.offer(
            self._window,
            f"The files disagree with the project's labels on {counted(len(lines), 'image')}",
            "\n".join([*shown, "", choices]),
            {"Replace": partial(resolve, Resolution.REPLACE), "Merge": partial(resolve, Resolution.MERGE)},
            dismiss="Cancel",
            details="\n".join(lines) if len(lines) > _DISAGREEMENTS else "",
        )

    def _finish(self, reverse: Edit | None, report: Report) -> None:
        """Make the import undoable, and tell the user what it did and left out."""
        session = self._session
        if reverse:
            session.edited_in_background.emit(reverse)
        session.notice.emit(" ".join(report.outcome()))
        for name in report.models:
            session.load_model(name, 0)
        lines = report.summary()
        details = "\n".join(lines) if len(lines) > _LINES else ""
        if failure := report.nothing_imported():
            text = "\n".join([failure, *report.remarks()[: _LINES - 1]])
            dialogs.tell(self._window, "The import found nothing to add", text, details)
        elif report.remarks():
            text = "\n".join(lines[1:_LINES])
            dialogs.offer(self._window, lines[0], text, self._remedies(report), dismiss="OK", details=details)

    def _remedies(self, report: Report) -> dict[str, Callable[[], object]]:
        """Return buttons, by title, that import the same files again in a way that takes what was left out."""
        remedies = {}
        if report.kept_edits:
            remedies["Restore from the files"] = replace(self._options, resolution=Resolution.REPLACE)
        if report.wrong_size:
            remedies["Ignore the sizes"] = replace(self._options, ignore_size=True)
        return {
            text: partial(start_import, self._window, self._session, self._paths, options)
            for text, options in remedies.items()
        }
