"""Importing images and labels in the window."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from gmmex.formats.collection import gather
from gmmex.formats.report import Report
from gmmex.gui import dialogs
from gmmex.gui.jobs import Job
from gmmex.gui.session import Session
from gmmex.workflows.importing import import_collection

_LINES = 8  # of an import's report; the rest are under "Show details"


def start_import(window: QWidget, session: Session, paths: Sequence[Path]) -> None:
    def work(job: Job) -> Report:
        collection = gather(paths, None, None, job.progress.span(0, 0.1))
        return import_collection(session.project, collection, job.progress.span(0.1, 1))

    def show(report: Report) -> None:
        lines = report.summary()
        session.notice.emit(" ".join(lines[: 1 + bool(report.already_there)]))
        for name in report.models:
            session.load_model(name, 0)
        details = "\n".join(lines) if len(lines) > _LINES else ""
        if failure := report.nothing_imported():
            dialogs.tell(window, "The import found nothing to add", failure, details)
        elif report.skipped or report.repaired:
            dialogs.tell(window, lines[0], "\n".join(lines[1:_LINES]), details)

    session.jobs.start(session, work, show, on_end=session.reload, title="Import", stoppable=True)
