"""Asking which images to label next, and listing them."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from gmmex.gui.annotate.image_list import ImageList
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session

if TYPE_CHECKING:
    from gmmex.workflows.detect.label_next import ImagesToLabel


class LabelNext(QObject):
    """Chooses images in the background, by the current model's detector if it has one. It works from any workspace."""

    def __init__(self, session: Session, editor: Editor, images: ImageList, commands: Actions) -> None:
        super().__init__(images)
        self._session = session
        self._images = images
        self._commands = commands
        self._running = False
        self._user_is_busy = False  # they have edited or changed image since they asked
        for signal in (editor.history.changed, session.image_changed):
            signal.connect(self._note_activity)
        session.contents_changed.connect(self._enable)

    def _note_activity(self) -> None:
        self._user_is_busy = True

    def _enable(self) -> None:
        self._commands.bind({"label_next": self._start if self._session.images and not self._running else None})

    def _start(self) -> None:
        session = self._session
        loaders = [session.applied_model(model) for model in session.models_in_set if model.detector]

        def work(job: Job) -> "ImagesToLabel":
            from gmmex.workflows.detect.label_next import choose_images

            return choose_images(session.project, [load()[0] for load in loaders], job.progress)

        def mark(running: bool) -> None:
            self._running = running
            self._enable()

        self._commands["annotate"].trigger()
        self._user_is_busy = False
        session.jobs.start(
            self,
            work,
            self._offer,
            on_end=lambda: mark(False),
            title="Choosing images",
            stoppable=bool(loaders),
            cancellable=True,
        )
        mark(True)

    def _offer(self, chosen: "ImagesToLabel") -> None:
        """List the chosen images, and show the first unless the user has gone on working meanwhile."""
        self._images.show_chosen([image.id for image in chosen.images])
        if not self._user_is_busy:
            self._session.select_image(chosen.images[0].id)
        self._session.notice.emit(f"{chosen.describe()} Space marks one as finished, and D goes to the next.")
