"""Where a filter is expected to fire inside an object's box."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Anchor:
    """Where a part's exemplar sits in its object, and how large it is there."""

    cell: float  # a cell's side, as a share of the object's size
    place: tuple[float, float]  # its centre, as shares of the object's width and height
    keypoint: str | None  # the name of the keypoint near its centre, if any
    lead: tuple[float, float]  # the offset (x, y) from that keypoint to its centre, in cells
