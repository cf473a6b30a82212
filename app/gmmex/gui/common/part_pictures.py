"""Pictures of a part's weights, and the tile that stands for a part in a grid."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QLabel, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent
from gmmex.workflows.models.drawing import draw_weights, weight_views
from gmmex_core.parts.part import Part

if TYPE_CHECKING:
    from gmmex.workflows.models.clusters_and_whitening import StoredCluster

WEIGHTS_SIDE = 320


def weights_of(session: Session, owner: "Part | StoredCluster", view: int) -> QImage | None:
    """Return the weights of a part or a cluster in one of their two `weight_views`, or None while that is drawn."""
    return session.pictures.get(
        (owner, view), lambda: to_qimage(draw_weights(owner.features, owner.weights, WEIGHTS_SIDE)[view])
    )


class WeightPictures(QWidget):
    """The two pictures of a filter's weights, under the titles that suit its features."""

    def __init__(self, session: Session, size: QSize) -> None:
        super().__init__()
        self._session = session
        self._owner: Part | StoredCluster | None = None
        self._frames = [
            widgets.frame(titled_picture(session.pictures, "", size, partial(self._picture, view))) for view in range(2)
        ]
        self.setLayout(widgets.row(*self._frames, gap=theme.GAP + theme.SMALL))

    def show_weights(self, owner: "Part | StoredCluster") -> None:
        """Show the weights of a part or a cluster."""
        self._owner = owner
        for frame, view in zip(self._frames, weight_views(owner.features), strict=True):
            frame.setToolTip(view.meaning)
            for caption in frame.findChildren(QLabel):
                caption.setText(view.title)
        self.update()

    def _picture(self, view: int) -> QImage | None:
        return weights_of(self._session, self._owner, view) if self._owner else None


def part_tile(session: Session, index: int, part: Part) -> TileContent:
    """Describe the tile of a part: its exemplar, its filter's picture and its margin."""
    pictures = [session.exemplar_of(part), session.picture_of(part) if part.exemplar else weights_of(session, part, 0)]
    detail = f"⚠ {part.status}" if part.failed_to_converge else f"γ {part.margin:.2f}"
    tip = (
        "The exemplar, and what the filter looks for" if part.exemplar else "What the filter looks for, and its weights"
    )
    return TileContent(pictures, f"Part {index}", detail, tip)
