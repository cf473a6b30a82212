"""What whitening does to a patch, and the covariance between cells that it undoes."""

from collections.abc import Callable
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.part_pictures import WEIGHTS_SIDE
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.parts.clusters import Clusters
from gmmex.workflows.models.drawing import draw_features
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import HOG_ONLY
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import WindowMatch

if TYPE_CHECKING:
    from gmmex_core.whitening.stationary_statistics import CellStatistics

_VIEWS = {
    "raw": ("Features", "All that they describe, the background too"),
    "centred": ("Centred", "What is left above the background's mean"),
    "pca": ("PCA", "On the background's 30 strongest components: what any patch varies by"),
    "whitened": ("Whitened", "With the background's correlations undone: what sets this patch apart"),
}
_BLOCKS = {"covariance": "Covariance", "precision": "Precision, its inverse"}
_EXPLANATION = (
    "Between the {} of a cell and those of itself and its next four neighbours: to the right in the top row, and below "
    "in the bottom row. Orange is positive, and blue negative. {} over many cells, but the precision is nearly zero "
    "beyond the next."
)
_ON_HOG, _ON_OTHER_FEATURES = ("nine orientations", "Edges continue"), ("first nine channels", "Features stay alike")
_NEGATIVE, _ZERO, _POSITIVE = (33, 102, 172), (247, 247, 247), (214, 96, 24)


def _heat_map(blocks: np.ndarray) -> QImage:
    """Draw blocks of shape (rows, columns, n, n) as a heat map with gaps. A square root brings out the weak entries."""
    strengths = np.sign(blocks) * np.sqrt(np.abs(blocks) / np.abs(blocks).max())
    colours = [np.interp(strengths, (-1, 0, 1), shades) for shades in zip(_NEGATIVE, _ZERO, _POSITIVE, strict=True)]
    large = np.stack(colours, axis=-1).repeat(16, axis=2).repeat(16, axis=3)
    framed = np.pad(large, ((0, 0), (0, 0), (2, 2), (2, 2), (0, 0)), constant_values=140).swapaxes(1, 2)
    return to_qimage(framed.reshape(len(blocks) * framed.shape[1], -1, 3).astype(np.uint8))


class Whitening(QWidget):
    """The view of a patch's features before and after whitening, and of the background's covariance."""

    def __init__(self, session: Session, clusters: Clusters) -> None:
        super().__init__()
        self._session = session
        self._clusters = clusters
        self._patch: WindowMatch | None = None
        self._statistics: Callable[[], CellStatistics] | None = None
        self._measuring = Lock()  # a job that replaces another waits for its statistics
        self.pictures: dict[str, QImage] = {}
        self.patches = TileView(session.pictures, self._describe, QSize(84, 64))

        def view(name: str, title: str, size: QSize, tip: str = "") -> QLayout:
            return titled_picture(session.pictures, title, size, partial(self._picture, name), tip)

        side = QSize(164, 164)
        wide = QSize(420, 168)
        views = {name: widgets.frame(view(name, title, side, tip)) for name, (title, tip) in _VIEWS.items()}
        self._centred = views["centred"]
        self._colour_note = widgets.label("Places of like colour have like features.", "muted")
        self._explanation = widgets.label(role="muted", wrap=True)
        cards = (
            widgets.column(
                widgets.label("A patch, as the detector sees it", "heading"),
                widgets.row(view("patch", "Patch", side), *views.values(), widgets.STRETCH),
                self._colour_note,
                margin=theme.MARGIN,
            ),
            widgets.column(
                widgets.label("The background of the training images", "heading"),
                widgets.row(
                    *(view(name, title, wide) for name, title in _BLOCKS.items()), widgets.STRETCH, gap=theme.MARGIN
                ),
                self._explanation,
                margin=theme.MARGIN,
            ),
        )
        right = widgets.column(*(widgets.frame(card, "card") for card in cards), widgets.STRETCH, margin=theme.MARGIN)
        left = widgets.frame(widgets.column(self.patches, margin=theme.GAP), "panel")
        self.setLayout(widgets.row(widgets.splitter({left: 320, widgets.frame(right): 960}, "whitening")))
        self.patches.chosen.connect(self._choose)
        session.model_changed.connect(self._forget)
        clusters.loaded.connect(self._offer)

    @property
    def _features(self) -> str:
        """The key of the current model's feature map."""
        return self._session.parts[0].features if self._session.parts else HOG_ONLY

    def showEvent(self, event: QShowEvent) -> None:
        self._offer()

    def _forget(self) -> None:
        self._statistics = None
        self._patch = None
        self.pictures = {}
        self._offer()

    def _offer(self) -> None:
        """List the patches to choose from: each cluster's most typical member, and each part's exemplar."""
        if not self.isVisible():
            return
        self._clusters.load()
        on_hog = self._features == HOG_ONLY
        self._centred.setVisible(on_hog)  # false colours are centred already
        self._colour_note.setVisible(not on_hog)
        self._explanation.setText(_EXPLANATION.format(*(_ON_HOG if on_hog else _ON_OTHER_FEATURES)))
        items = [
            (f"Cluster {cluster.number}", cluster.members[0])
            for cluster in self._clusters.tiles.items
            if cluster.members
        ]
        items += [(f"Part {index}", part.exemplar) for index, part in enumerate(self._session.parts) if part.exemplar]
        items = [(title, patch) for title, patch in items if patch.image in self._session.images]
        if items != self.patches.items or self._patch is None:
            self.patches.set_items(items)
            if items:
                self.patches.mark(items[0])
                self._choose(items[0])

    def _describe(self, item: tuple[str, WindowMatch]) -> TileContent:
        return TileContent([self._session.crop(item[1].image, item[1].box)], item[0])

    def _picture(self, name: str) -> QImage | None:
        """Return the picture of one of the views, if it is ready."""
        return (
            self._session.crop(self._patch.image, self._patch.box)
            if name == "patch" and self._patch
            else self.pictures.get(name)
        )

    def _choose(self, item: tuple[str, WindowMatch]) -> None:
        """Draw the views of a patch in the background, first measuring the background if need be."""
        session = self._session
        model = self._session.model
        patch = item[1]
        features = self._features
        if model is None or (image := session.images.get(patch.image)) is None:
            return

        def measure() -> "CellStatistics":
            from gmmex.workflows.models.clusters_and_whitening import background_of

            return background_of(session.project, model, features, Progress())

        statistics = self._statistics = self._statistics or cache(measure)

        def work(job: Job) -> dict[str, QImage]:
            from gmmex.workflows.models.clusters_and_whitening import whitening_views
            from gmmex_core.whitening.illustrations import neighbour_blocks

            job.progress.report("Measuring the background", 0.2)
            with self._measuring:
                blocks = neighbour_blocks(statistics())
            job.progress.report("Whitening the patch", 0.7)
            pictures = {name: _heat_map(block) for name, block in blocks.items()}
            try:
                views = whitening_views(session.project, image, patch.box, statistics())
            except GmmexError as error:
                job.post(session.notice.emit, f"This patch cannot be shown: {error}.")
                return pictures
            return pictures | {
                name: to_qimage(draw_features(features, view, WEIGHTS_SIDE)) for name, view in views.items()
            }

        def take(pictures: dict[str, QImage]) -> None:
            self.pictures = pictures
            self.update()

        self._patch = patch
        take({name: picture for name, picture in self.pictures.items() if name in _BLOCKS})
        session.jobs.start(self, work, take, title="Whitening", replaces=self)
