"""A model's parts, with their positives and searches. Here a match's `image` is the image's id."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, Table, insert, select

from gmmex.store.schema import parts, positives, search_steps
from gmmex_core.parts import Match, Part, SearchStep, Status

_NUMBERS = ("mean_response", "deviation", "smallest_cell", "image_size", "margin", "objective")
_FLOAT = np.dtype("<f4")


def add_parts(db: Connection, model_id: int, new: Sequence[Part]) -> None:
    matches, steps = [], []
    for part in new:
        row = {name: getattr(part, name) for name in _NUMBERS} | {
            "model_id": model_id,
            "rows": part.weights.shape[0],
            "columns": part.weights.shape[1],
            "width": part.extent[0],
            "height": part.extent[1],
            "status": part.status.value,
            "weights": part.weights.astype(_FLOAT).tobytes(),
            "picture": part.picture.astype(_FLOAT).tobytes(),
        }
        part_id = db.execute(insert(parts), row).lastrowid
        matches += [(part_id, i, m.image, *m.box, m.score, m.mirrored) for i, m in enumerate(part.positives)]
        steps += [
            (part_id, i, s.margin, s.objective, s.slope, s.iterations, *s.region, s.pattern)
            for i, s in enumerate(part.search)
        ]
    for table, rows in ((positives, matches), (search_steps, steps)):
        if rows:
            names = table.c.keys()
            db.execute(insert(table), [dict(zip(names, row, strict=True)) for row in rows])


def list_parts(db: Connection, model_id: int) -> list[Part]:
    def rows_of(table: Table) -> Sequence[tuple]:
        query = select(table).join(parts).where(parts.c.model_id == model_id).order_by(*table.primary_key)
        return db.execute(query).all()

    matches, steps = defaultdict(list), defaultdict(list)
    for part_id, _, image, x0, y0, x1, y1, score, mirrored in rows_of(positives):
        matches[part_id].append(Match(image, (x0, y0, x1, y1), score, mirrored))
    for part_id, _, margin, objective, slope, iterations, low, high, pattern in rows_of(search_steps):
        steps[part_id].append(SearchStep(margin, objective, slope, iterations, (low, high), tuple(pattern)))
    return [
        Part(
            weights=np.frombuffer(row.weights, _FLOAT).reshape(row.rows, row.columns, -1),
            picture=np.frombuffer(row.picture, _FLOAT).reshape(8 * row.rows, -1),
            extent=(row.width, row.height),
            status=Status(row.status),
            positives=tuple(matches[row.id]),
            search=tuple(steps[row.id]),
            **{name: getattr(row, name) for name in _NUMBERS},
        )
        for row in db.execute(select(parts).where(parts.c.model_id == model_id).order_by(parts.c.id))
    ]
