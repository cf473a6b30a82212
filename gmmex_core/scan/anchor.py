"""Where a filter is expected to fire inside an object's box."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Anchor:
    """Where an exemplar sits in its object."""

    cell: float  # a cell's side, as a share of the object's size
    place: tuple[float, float]  # its centre, as shares of the object's width and height
    keypoint: str | None  # the one near its centre
    lead: tuple[float, float]  # from that keypoint to its centre, in cells
