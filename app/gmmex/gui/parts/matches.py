"""Windows of the project's images as crops, and the search for a part's best ones."""

import time

from PySide6.QtCore import QSize
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import REMOVED_IMAGE, TileContent, TileView
from gmmex.wording import counted
from gmmex.workflows.dataset.selection import unseen_images
from gmmex_core.features.pretrained.weights import WeightsUnavailable
from gmmex_core.scan.matches import WindowMatch

GET_WEIGHTS = "The Model menu gets them."
_SHOWN = 60


def match_grid(session: Session) -> TileView:
    """Make a grid of matches, in which a click shows one in its image. Mirrored ones face as the exemplar does."""

    def describe(match: WindowMatch) -> TileContent:
        name = image.name if (image := session.images.get(match.image)) else REMOVED_IMAGE
        tip = f"{name}\nScore {match.score:.2f} standard deviations"
        if match.mirrored:
            tip += ", mirrored"
        return TileContent(
            [session.crop(match.image, match.box, match.mirrored)],
            f"{match.score:.1f}",
            ("⇄" if match.mirrored else ""),
            tip,
        )

    grid = TileView(session.pictures, describe, QSize(88, 86))
    grid.opened.connect(lambda match: session.show_place(match.image, match.box))
    return grid


class BestMatches(QWidget):
    """The current part's best matches in the project. It searches only while it is in sight."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._job: Job | None = None
        self._complete = False
        self.scope = widgets.combo(22)
        self.status = widgets.ElidedLabel("muted")
        self.grid = match_grid(session)
        top = widgets.row(theme.SMALL, self.scope, self.status, grow=self.status)
        self.setLayout(widgets.column(theme.GAP, top, self.grid))
        self.scope.activated.connect(self._restart)
        session.part_changed.connect(self._restart)
        session.contents_changed.connect(self._restart)

    def showEvent(self, event: QShowEvent) -> None:
        if not self._complete:
            self._restart()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._job:
            self._job.drop()

    def _restart(self) -> None:
        """Search for the current part's matches in the background, and show them as they come."""
        session = self._session
        part = self._session.part
        self._complete = False
        self.grid.set_items([])
        if not (self.isVisible() and part and session.model and session.images):
            return
        everything = list(session.images.values())
        unseen = unseen_images(everything, session.model)
        scopes = [("In all images", "all")]
        if unseen:
            scopes.insert(0, ("In images not trained on", "unseen"))
        widgets.fill(self.scope, scopes, self.scope.currentData())
        images = unseen if self.scope.currentData() == "unseen" else everything

        def work(job: Job) -> tuple[list[WindowMatch], str]:
            from gmmex.workflows.models.part_views import best_matches

            best: list[WindowMatch] = []
            due = time.monotonic() + 0.1
            try:
                for done, best in enumerate(best_matches(session.project, part, images, _SHOWN, job.progress), 1):
                    if time.monotonic() > due:
                        due = time.monotonic() + 0.4
                        job.post(self._show, best, f"Searched {done:,} of {counted(len(images), 'image')}…")
            except WeightsUnavailable as error:
                return [], f"{error} {GET_WEIGHTS}"
            return best, f"The best in {counted(len(images), 'image')}, by score. Click one to see it in its image."

        def finish(result: tuple[list[WindowMatch], str]) -> None:
            self._complete = bool(result[0])
            self._show(*result)

        self.status.setText("Searching…")
        self._job = session.jobs.start(self, work, finish, replaces=self)

    def _show(self, matches: list[WindowMatch], status: str) -> None:
        self.grid.set_items(matches)
        self.status.setText(status)
