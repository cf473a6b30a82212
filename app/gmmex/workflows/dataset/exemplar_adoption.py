"""The rule that an exemplar takes the category of the object round it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmex.records import AnyShape, ExemplarBox, ObjectBox
from gmmex.workflows.dataset.selection import category_under
from gmmex.workflows.dataset.shape_index import ShapeIndex, corners_of, touching
from gmmex_core.geometry import boxes

ShapeChange = tuple[AnyShape | None, AnyShape | None]  # a shape before and after an edit; None if it is not there


def adopted_exemplars(index: ShapeIndex, changes: Sequence[ShapeChange]) -> list[ShapeChange]:
    """Return the changes that move exemplars into the category of a new or relabelled object that holds them.

    `index` has one image's shapes as they are before `changes`. An exemplar that is itself being changed is left alone.
    """
    exemplars = index.of_kind[ExemplarBox]
    if not exemplars:
        return []
    adopters = [
        after
        for before, after in changes
        if isinstance(after, ObjectBox) and (before is None or before.category_id != after.category_id)
    ]
    if not adopters:
        return []
    corners = corners_of(adopters)
    edited = {(type(before), before.id) for before, _ in changes if before}
    adopted: list[ShapeChange] = []
    for exemplar in exemplars:
        x, y = boxes.centre(exemplar.box)
        holders = [adopters[row] for row in np.flatnonzero(touching(corners, (x, y, x, y)))]
        if holders and (ExemplarBox, exemplar.id) not in edited:
            others = [shape for shape in index.objects_at(x, y) if (ObjectBox, shape.id) not in edited]
            category_id = category_under([*holders, *others], exemplar.box)
            if category_id != exemplar.category_id and category_id in {shape.category_id for shape in holders}:
                adopted.append((exemplar, replace(exemplar, category_id=category_id)))
    return adopted
