"""Fetching the pretrained network, with the user's consent, and indexing a project's images in the background."""

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import dialogs
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.wording import counted
from gmmex_core.errors import GmmexError
from gmmex_core.features.pretrained.weights import SIZE, WeightsUnavailable, download_weights, has_weights

_ANSWER = "fetch_weights"  # the setting that remembers the user's answer


class Indexer(QObject):
    """Keeps the index of the open project up to date. What is indexed is cached, so it resumes after a restart."""

    status_changed = Signal(str)
    weights_arrived = Signal()

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(session)
        self._session, self._window = session, window
        self._indexed: frozenset[int] = frozenset()
        self._has_offered = False
        self.is_searching = False  # a search indexes what it needs, so this waits meanwhile
        session.contents_changed.connect(self._index)

    def offer_weights(self) -> None:
        """Ask whether to fetch the weights, unless the user has answered before."""
        if has_weights() or self._has_offered:
            return
        self._has_offered = True
        if (answer := QSettings().value(_ANSWER)) is None:
            QSettings().setValue(_ANSWER, "no")
            text = (
                "With a small pretrained network, one box finds animals, vehicles and other things that vary in shape. "
                f"It is one download of {SIZE / 1e6:.0f} MB from huggingface.co. No picture leaves this computer.\n\n"
                "You can also get it later, from the Model menu."
            )
            dialogs.offer(
                self._window, "Get the pretrained network?", text, {"Download": self.fetch_weights}, dismiss="Not now"
            )
        elif answer == "yes":
            self.fetch_weights()

    def fetch_weights(self) -> None:
        """Download the weights, and then start indexing."""
        QSettings().setValue(_ANSWER, "yes")

        def download(job: Job) -> str:
            try:
                if not has_weights():
                    download_weights(job.progress)
            except WeightsUnavailable as error:
                return f"{error} Working on HOG alone."
            return "The pretrained network is ready."

        def finish(message: str) -> None:
            self._session.notice.emit(message)
            if has_weights():
                self.weights_arrived.emit()
                self._index()

        self._session.jobs.start(self, download, finish, title="Download", cancellable=True, replaces=_ANSWER)

    def _index(self) -> None:
        """Start indexing if the project has images that this has not been through."""
        session = self._session
        if not has_weights() or self._indexed.issuperset(session.images):
            return
        self._indexed = frozenset(session.images)
        images = list(session.images.values())

        def work(job: Job) -> None:
            from gmmex.workflows.find.indexing import index_images

            def next_wanted(left: int) -> int | None:
                job.post(self.status_changed.emit, f"Indexing: {counted(left, 'image')} to go")
                while (self.is_searching or session.jobs.shown) and not job.progress.cancel.wait(0.1):
                    pass
                job.progress.check()
                return session.image_id

            try:
                index_images(session.project, images, next_wanted)
            except GmmexError as error:  # an image has been removed meanwhile, or the weights are damaged
                job.post(session.notice.emit, f"Indexing has stopped. {error}")

        session.jobs.start(self, work, on_end=lambda: self.status_changed.emit(""), replaces=self)
