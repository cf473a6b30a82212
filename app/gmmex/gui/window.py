"""The main window: the workspaces, the rail that switches them, and the status bar."""

import gc
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from gmmex.gui.annotate.workspace import Annotate
from gmmex.gui.common import dialogs, theme, widgets
from gmmex.gui.common.actions import Actions, keys_dialog
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.indexer import Indexer
from gmmex.gui.common.job_view import JobView
from gmmex.gui.common.jobs import Job, Jobs
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.session import Session
from gmmex.gui.evaluate.workspace import Evaluate
from gmmex.gui.file_menu.export_dialog import ExportDialog
from gmmex.gui.file_menu.files import Files
from gmmex.gui.find.workspace import Find
from gmmex.gui.parts.workspace import Parts
from gmmex.gui.train.workspace import Train
from gmmex.gui.welcome.workspace import Welcome
from gmmex.workflows.dataset.edits import Edit
from gmmex_core.features.pretrained.weights import has_weights

_WORKSPACES = ("welcome", "annotate", "find", "training", "parts", "evaluate")


class MainWindow(QMainWindow):
    """The window, which holds the workspaces of the open project and shows one at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(self)
        self.files = Files(self, self.jobs)
        self.commands = Actions(self)
        self.workspaces: dict[str, QWidget] = {"welcome": Welcome(self.files)}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.workspaces["welcome"])

        under = Qt.ToolButtonStyle.ToolButtonTextUnderIcon
        tabs = [widgets.tool_button(self.commands[name], under) for name in _WORKSPACES]
        for tab in tabs:
            tab.setIconSize(QSize(24, 24))
        extras = [widgets.tool_button(self.commands[name]) for name in ("theme", "keys")]
        rail = widgets.frame(
            widgets.column(*tabs, widgets.STRETCH, *extras, margin=theme.SMALL, gap=theme.SMALL), "rail"
        )
        self.setCentralWidget(widgets.frame(widgets.row(rail, self._stack, gap=0, grow=self._stack)))

        self.notice = widgets.ElidedLabel()
        self.indexing = widgets.label(role="muted")
        self.job_view = JobView(self.jobs)
        status = widgets.row(theme.SMALL, self.notice, self.indexing, self.job_view, theme.SMALL, grow=self.notice)
        self.statusBar().addPermanentWidget(widgets.frame(status), 1)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(self.fontMetrics().height() + 14)
        self._notice_timer = QTimer(self, interval=15_000, singleShot=True)
        self._notice_timer.timeout.connect(self.notice.clear)

        self.job_view.notice.connect(self._say)
        self.jobs.failed.connect(lambda title, text: dialogs.tell(self, f"{title or 'That'} did not finish", text))
        self.files.session_changed.connect(self._follow_session)
        self.files.imported.connect(partial(self.show_workspace, "annotate"))
        self.setAcceptDrops(True)
        self.resize(QSize(1440, 880).boundedTo(self.screen().availableSize() - QSize(16, 48)))
        if isinstance(geometry := QSettings().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self._follow_session()

    def warm_up(self) -> None:
        """Load the engine, and compile it if this is its first use, while the user is still drawing."""

        def work(job: Job) -> None:
            from gmmex.workflows.warm_up import warm_up

            def pause() -> None:
                """Wait while other work fills every core, since compiling beside it would make the window stutter."""
                while any(other.cancellable for other in self.jobs.shown) and not job.progress.cancel.wait(0.2):
                    pass
                job.progress.check()

            warm_up(pause)

        # What the libraries have made lasts as long as the process, and would slow every full collection.
        self.jobs.start(self, work, on_end=gc.freeze)

    def show_workspace(self, name: str) -> None:
        self.commands[name].setChecked(True)
        self._stack.setCurrentWidget(self.workspaces[name])

    def _say(self, text: str) -> None:
        self.notice.setText(text)
        self._notice_timer.start()

    def _follow_session(self) -> None:
        """Rebuild the workspaces and commands when a project is opened or closed, so that nothing goes stale."""
        self.show_workspace("welcome")
        for name in _WORKSPACES[1:]:
            if old := self.workspaces.pop(name, None):
                self._stack.removeWidget(old)
                old.deleteLater()
        files = self.files
        session = self.files.session
        self.notice.clear()
        self.indexing.clear()
        self.commands.unbind_all()
        self.commands.bind(
            {
                "new": files.new,
                "open": files.choose_and_open,
                "sample": files.open_sample,
                "close": files.ask_to_close if session else None,
                "add_folder": files.choose_folder,
                "add_files": files.choose_files,
                "add_partial": files.choose_partly_labelled_folder,
                "add_model": files.choose_model,
                "export_labels": (lambda: ExportDialog(self, session).open()) if session else None,
                "quit": self.close,
                "theme": theme.toggle,
                "keys": lambda: keys_dialog(self).show(),
            }
        )
        self.setWindowTitle(f"{session.project.path.stem} — gmmex" if session else "gmmex")
        if session:
            self._add_workspaces(session)
        self.commands.bind({name: partial(self.show_workspace, name) for name in self.workspaces})

    def _add_workspaces(self, session: Session) -> None:
        """Create the workspaces of an open project, and start reading it."""
        editor = Editor(session)
        indexer = Indexer(session, self)
        indexer.status_changed.connect(self.indexing.setText)
        self.commands.bind({"weights": None if has_weights() else indexer.fetch_weights})
        review = MatchReview(session, editor.history, indexer)
        made = {
            "annotate": Annotate(session, editor, review, self.commands),
            "find": Find(session, editor.history, review, self.commands),
            "training": Train(session, editor, self.commands),
            "parts": Parts(session, self.commands),
            "evaluate": Evaluate(session, self.commands),
        }
        for workspace in made.values():
            self._stack.addWidget(workspace)
        self.workspaces |= made
        editor.history.failed.connect(partial(dialogs.tell, self))
        session.notice.connect(self._say)
        session.place_wanted.connect(lambda box: self.show_workspace("annotate"))
        session.part_wanted.connect(partial(self.show_workspace, "parts"))
        editor.history.returned.connect(self._return_to)
        session.reload()
        session.load_model()
        self.show_workspace("annotate")

    def _return_to(self, edit: Edit) -> None:
        """Show the workspace in which an undone or redone edit can be seen."""
        self.notice.clear()  # it may describe what has just been undone
        if edit.image_id or edit.exemplar_id:
            self.show_workspace("annotate" if edit.image_id else "find")

    def changeEvent(self, event: QEvent) -> None:
        """Catch up with other programs' changes when the window becomes active."""
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and self.files.session:
            self.files.session.catch_up()
        super().changeEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        QTimer.singleShot(0, partial(self.files.bring_in, paths))  # a dialog here would hold up the drag's source

    def closeEvent(self, event: QCloseEvent) -> None:
        """Close the project, unless the user would rather let a job finish."""
        event.setAccepted(self.files.may_close())
        if event.isAccepted():
            QSettings().setValue("geometry", self.saveGeometry())
            self.jobs.drop_all()
            self.files.close()
