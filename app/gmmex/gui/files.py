"""The File menu's work: opening projects, and bringing things in and out."""

from collections.abc import Sequence
from pathlib import Path

import platformdirs
from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QWidget

from gmmex.formats import images, labels, models, yolo_sets
from gmmex.gui import dialogs
from gmmex.gui.importing import start_import
from gmmex.gui.jobs import Job, Jobs
from gmmex.gui.session import Session
from gmmex.store.project import SUFFIX, Project
from gmmex_core.errors import GmmexError

_RECENT = 8


def recent_projects() -> list[Path]:
    stored = QSettings().value("recent", [], list)
    return [path for path in map(Path, stored if isinstance(stored, list) else []) if path.is_file()]


class Files(QObject):
    """Owns the open project's session."""

    session_changed = Signal()
    imported = Signal()

    def __init__(self, window: QWidget, jobs: Jobs) -> None:
        super().__init__(window)
        self._window, self._jobs = window, jobs
        self.session: Session | None = None

    def may_close(self) -> bool:
        running = [job.title for job in self._jobs.shown if job.stoppable]
        return not running or dialogs.confirm(
            self._window, f"{running[0]} is still going on", "Closing the project ends it.", "Close anyway"
        )

    def ask_to_close(self) -> None:
        if self.may_close():
            self.close()

    def close(self, successor: Project | None = None) -> None:
        """Close the project, if one is open, and put another in its place."""
        old, self.session = self.session, Session(self, successor, self._jobs) if successor else None
        if old:
            self._jobs.drop_all()
        self.session_changed.emit()
        if old:
            self._jobs.wait(50)
            old.project.close()
            old.deleteLater()

    def open(self, path: Path, *, create: bool = False) -> bool:
        """If it cannot be opened, the project that was open stays so."""
        if not self.may_close():
            return False
        try:
            project = Project(path, create=create)
        except (GmmexError, OSError) as error:
            dialogs.tell(self._window, "The project could not be opened", str(error))
            return False
        recent = dict.fromkeys([project.path, *recent_projects()])
        QSettings().setValue("recent", [str(each) for each in recent][:_RECENT])
        self.close(project)
        return True

    def choose_and_open(self) -> None:
        for path in dialogs.choose_files(self._window, "Open a project", f"gmmex projects (*{SUFFIX});;All files (*)"):
            self.open(path)

    def new(self, name: str = "project") -> bool:
        title = "Choose where to keep the new project"
        path = dialogs.choose_new_file(self._window, title, name, {SUFFIX: "gmmex projects"}, may_replace=False)
        if path and path.exists():
            dialogs.tell(self._window, f"{path.name} exists", "Open it, or choose another name for the new project.")
            return False
        return path is not None and self.open(path, create=True)

    def open_sample(self) -> None:
        path = platformdirs.user_data_path("gmmex", ensure_exists=True) / f"sample{SUFFIX}"

        def make(job: Job) -> str:
            from gmmex.workflows.sample import create_sample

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

    def choose_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in sorted(images.SUFFIXES | labels.SUFFIXES | yolo_sets.SUFFIXES))
        kinds = f"Images and labels ({patterns});;All files (*)"
        self.bring_in(dialogs.choose_files(self._window, "Add images or label files", kinds, several=True))

    def choose_model(self) -> None:
        self.bring_in(dialogs.choose_files(self._window, "Add an exported model", f"gmmex models (*{models.SUFFIX})"))

    def bring_in(self, paths: Sequence[Path]) -> None:
        """Open a project, or import anything else, into a new project if none is open."""
        if len(paths) == 1 and paths[0].suffix == SUFFIX:
            self.open(paths[0])
        elif paths and (self.session or self.new((paths[0] if paths[0].is_dir() else paths[0].parent).name)):
            self._import(paths)

    def _import(self, paths: Sequence[Path]) -> None:
        session = self.session
        assert session is not None

        start_import(self._window, session, paths)
        self.imported.emit()
