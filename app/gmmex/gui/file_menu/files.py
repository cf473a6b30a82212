"""The File menu's work: opening projects, and bringing things in and out."""

from collections.abc import Sequence
from pathlib import Path

import platformdirs
from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QDialog, QWidget

from gmmex.formats import images, labels, models, yolo_sets
from gmmex.gui.common import dialogs
from gmmex.gui.common.jobs import Job, Jobs
from gmmex.gui.common.session import Session
from gmmex.gui.file_menu.file_watch import FileWatch
from gmmex.gui.file_menu.importing import start_import
from gmmex.store.errors import ProjectDamaged, ProjectReplaced, ProjectUnusable
from gmmex.store.project import SUFFIX, Project
from gmmex.workflows.importing import ImportOptions
from gmmex_core.errors import GmmexError

_RECENT = 8


def recent_projects() -> list[Path]:
    """Return the recently opened projects that still exist, the latest first."""
    stored = QSettings().value("recent", [], list)
    return [path for path in map(Path, stored if isinstance(stored, list) else []) if path.is_file()]


def _remember(path: Path) -> None:
    """Put a project first among the recent ones."""
    recent = dict.fromkeys([path, *recent_projects()])
    QSettings().setValue("recent", [str(project) for project in recent][:_RECENT])


class Files(QObject):
    """Opens, closes and imports into projects, and owns the open project's session."""

    session_changed = Signal()
    imported = Signal()

    def __init__(self, window: QWidget, jobs: Jobs) -> None:
        super().__init__(window)
        self._window = window
        self._jobs = jobs
        self.session: Session | None = None

    def may_close(self) -> bool:
        """Return whether the project may be closed, asking the user if that would end a job."""
        running = [job.title for job in self._jobs.shown if job.stoppable]
        return not running or dialogs.confirm(
            self._window, f"{running[0]} is still going on", "Closing the project ends it.", "Close anyway"
        )

    def ask_to_close(self) -> None:
        if self.may_close():
            self.close()

    def close(self, successor: Project | None = None) -> None:
        """Close the project, if one is open, and put another in its place."""
        old = self.session
        self.session = Session(self, successor, self._jobs) if successor else None
        if old:
            self._jobs.drop_all()
        if self.session:
            watch = FileWatch(self.session)
            watch.renamed.connect(self._follow_rename)
            watch.lost.connect(self._leave_unusable_project)
        self.session_changed.emit()
        if old:
            self._jobs.wait(50)
            old.close()
            old.deleteLater()

    def open(self, path: Path, *, create: bool = False) -> bool:
        """Open a project, and return whether that worked. If not, the project that was open stays so."""
        if not self.may_close():
            return False
        try:
            project = Project(path, create=create)
        except ProjectDamaged as error:
            self._offer_rescue(error)
            return False
        except (GmmexError, OSError) as error:
            dialogs.tell(self._window, "The project could not be opened", str(error))
            return False
        _remember(project.path)
        self.close(project)
        return True

    def _follow_rename(self) -> None:
        """Show the new name of a project whose file was renamed."""
        if self.session:
            path = self.session.project.path
            _remember(path)
            self._window.setWindowTitle(f"{path.stem} — gmmex")
            self.session.notice.emit(f"The project's file was renamed. Edits now go to {path.name}.")

    def _leave_unusable_project(self, fault: ProjectUnusable) -> None:
        """Close a project whose file is gone, replaced or damaged, and say why. A replacement is opened."""
        if self.session is None or self.session.project.fault is not fault:
            return
        path = self.session.project.path
        for dialog in self._window.findChildren(QDialog):  # they belong to the project as it was
            dialog.reject()
        self.close()
        if isinstance(fault, ProjectDamaged):
            self._offer_rescue(fault)
        elif not isinstance(fault, ProjectReplaced):
            dialogs.tell(self._window, "The project was closed", str(fault))
        elif self.open(path):
            dialogs.tell(self._window, "The project was opened again", f"{fault} The window shows what it holds now.")

    def _offer_rescue(self, fault: ProjectDamaged) -> None:
        """Offer to save what can be read from a damaged project, and open the result."""
        text = f"{fault} What can still be read can be saved as a new project. This file stays as it is."
        if not dialogs.confirm(self._window, "The project is damaged", text, "Save what can be read…"):
            return
        title = "Choose where to keep the rescued project"
        name = f"{fault.path.stem} rescued"
        path = dialogs.choose_new_file(self._window, title, name, {SUFFIX: "gmmex projects"}, may_replace=False)
        if path is None:
            return

        def work(job: Job) -> list[str]:
            from gmmex.workflows.rescue import rescue

            return rescue(fault.path, path, job.progress).summary(path)

        def show(lines: list[str]) -> None:
            self.open(path)
            dialogs.tell(self._window, "The project was rescued", "\n".join(lines))

        self._jobs.start(self, work, show, title="Rescue", cancellable=True)

    def choose_and_open(self) -> None:
        for path in dialogs.choose_files(self._window, "Open a project", f"gmmex projects (*{SUFFIX});;All files (*)"):
            self.open(path)

    def new(self, name: str = "project") -> bool:
        """Ask where to keep a new project, and open it. Returns whether one was opened."""
        title = "Choose where to keep the new project"
        path = dialogs.choose_new_file(self._window, title, name, {SUFFIX: "gmmex projects"}, may_replace=False)
        if path and path.exists():
            dialogs.tell(self._window, f"{path.name} exists", "Open it, or choose another name for the new project.")
            return False
        return path is not None and self.open(path, create=True)

    def open_sample(self) -> None:
        """Open the sample project, first making it if need be."""
        path = platformdirs.user_data_path("gmmex", ensure_exists=True) / f"sample{SUFFIX}"

        def make(job: Job) -> str:
            from gmmex.workflows.sample.project import create_sample

            create_sample(path, job.progress)
            return "Three exemplars are drawn: press Train."

        def show(advice: str = "") -> None:
            if self.open(path) and self.session:
                self.session.notice.emit(f"The sample's scenes are composites. {advice}")

        if path.exists():
            show()
        else:
            self._jobs.start(self, make, show, title="Sample", cancellable=True, replaces=path)

    def choose_folder(self) -> None:
        self.bring_in(dialogs.choose_folder(self._window, "Add a folder of images, with any labels in it"))

    def choose_partly_labelled_folder(self) -> None:
        title = "Add a folder in which only some of the objects are labelled"
        self.bring_in(dialogs.choose_folder(self._window, title), partly_labelled=True)

    def choose_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in sorted(images.SUFFIXES | labels.SUFFIXES | yolo_sets.SUFFIXES))
        kinds = f"Images and labels ({patterns});;All files (*)"
        self.bring_in(dialogs.choose_files(self._window, "Add images or label files", kinds, several=True))

    def choose_model(self) -> None:
        self.bring_in(dialogs.choose_files(self._window, "Add an exported model", f"gmmex models (*{models.SUFFIX})"))

    def bring_in(self, paths: Sequence[Path], *, partly_labelled: bool = False) -> None:
        """Open a project, or import anything else, into a new project if none is open."""
        if len(paths) == 1 and paths[0].suffix == SUFFIX:
            self.open(paths[0])
        elif paths and (self.session or self.new((paths[0] if paths[0].is_dir() else paths[0].parent).name)):
            assert self.session is not None
            start_import(self._window, self.session, paths, ImportOptions(partial=partly_labelled))
            self.imported.emit()
