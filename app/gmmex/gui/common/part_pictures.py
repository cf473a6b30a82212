"""Pictures of a part's weights, and the tile that stands for a part in a grid."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QImage

from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent
from gmmex_core.parts.part import Part

if TYPE_CHECKING:
    pass


if TYPE_CHECKING:
    from gmmex.workflows.models.clusters_and_whitening import StoredCluster

_GLYPH_SIDE = 320


def glyph_picture(weights: np.ndarray, sign: int) -> QImage:
    """Draw a filter's positive weights for `sign` 0, or its negative ones for 1. This is slow, so call it in a job."""
    from gmmex_core.features.hog.glyphs import glyphs

    return to_qimage((255 * glyphs(weights, _GLYPH_SIDE // max(weights.shape[:2]))[sign]).astype(np.uint8))


def glyphs_of(session: Session, owner: "Part | StoredCluster", sign: int) -> QImage | None:
    """Return the `glyph_picture` of a part or a cluster, or None while it is being made."""
    return session.pictures.get((owner, sign), lambda: glyph_picture(owner.weights, sign))


def part_tile(session: Session, index: int, part: Part) -> TileContent:
    """Describe the tile of a part: its exemplar, its filter's picture and its margin."""
    pictures = [session.exemplar_of(part), session.picture_of(part) if part.exemplar else glyphs_of(session, part, 0)]
    detail = f"⚠ {part.status}" if part.failed_to_converge else f"γ {part.margin:.2f}"
    tip = (
        "The exemplar, and what the filter looks for" if part.exemplar else "What the filter looks for, and its weights"
    )
    return TileContent(pictures, f"Part {index}", detail, tip)
