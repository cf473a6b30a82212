"""A model's parts, and the arrays that belong to it as a whole. Here a match's `image` is the image's id."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from gmmex.store.schema import model_arrays, parts
from gmmex_core.parts.part import Part, SearchStep, Status
from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.matches import MATCH, Matches

_NUMBERS = ("mean_response", "deviation", "smallest_cell", "image_size", "margin", "predicted_margin")
_FLOAT = np.dtype("<f4")


def add_parts(db: Connection, model_id: int, new: Sequence[Part]) -> None:
    """Store parts after any that the model has."""
    first = db.execute(select(func.count()).where(parts.c.model_id == model_id)).scalar_one()
    rows = [
        {name: getattr(part, name) for name in _NUMBERS}
        | {
            "model_id": model_id,
            "position": position,
            "enabled": True,
            "rows": part.weights.shape[0],
            "columns": part.weights.shape[1],
            "width": part.extent[0],
            "height": part.extent[1],
            "features": part.features,
            "objective": part.objective or 0.0,
            "status": part.status.value,
            "anchor": part.anchor and vars(part.anchor),
            "search": [vars(step) for step in part.search],
            "positives": part.positives.array.tobytes(),
            "weights": part.weights.astype(_FLOAT).tobytes(),
            "picture": part.picture.astype(_FLOAT).tobytes(),
        }
        for position, part in enumerate(new, first)
    ]
    db.execute(insert(parts), rows)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """Turn the lists that JSON gives back into tuples."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def list_parts(db: Connection, model_id: int) -> list[Part]:
    """Return all of a model's parts, disabled or not."""
    return [
        Part(
            weights=np.frombuffer(row.weights, _FLOAT).reshape(row.rows, row.columns, -1),
            picture=np.frombuffer(row.picture, _FLOAT).reshape(8 * row.rows, -1),
            extent=(row.width, row.height),
            objective=None if row.status == Status.NOT_SOLVED else row.objective,
            status=Status(row.status),
            features=row.features,
            anchor=row.anchor and Anchor(**_with_tuples(row.anchor)),
            positives=Matches(np.frombuffer(row.positives, MATCH)),
            search=tuple(SearchStep(**_with_tuples(step)) for step in row.search),
            **{name: getattr(row, name) for name in _NUMBERS},
        )
        for row in db.execute(select(parts).where(parts.c.model_id == model_id).order_by(parts.c.position))
    ]


def disabled_parts(db: Connection, model_id: int) -> set[int]:
    """Return the numbers of a model's disabled parts."""
    return set(db.scalars(select(parts.c.position).where(parts.c.model_id == model_id, ~parts.c.enabled)))


def set_enabled(db: Connection, model_id: int, positions: Iterable[int], enabled: bool) -> None:
    """Enable or disable the parts of a model that have these numbers."""
    chosen = parts.c.model_id == model_id, parts.c.position.in_(list(positions))
    db.execute(update(parts).where(*chosen), {"enabled": enabled})


def set_arrays(db: Connection, model_id: int, arrays: Mapping[str, np.ndarray]) -> None:
    """Store a model's named arrays, in place of all that it had."""
    db.execute(delete(model_arrays).where(model_arrays.c.model_id == model_id))
    for name, array in arrays.items():
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        db.execute(insert(model_arrays), {"model_id": model_id, "name": name, "data": file.getvalue()})


def get_arrays(db: Connection, model_id: int, prefix: str = "") -> dict[str, np.ndarray]:
    """Return a model's arrays whose names start with `prefix`."""
    named = model_arrays.c.name.startswith(prefix, autoescape=True)
    rows = db.execute(select(model_arrays).where(model_arrays.c.model_id == model_id, named))
    return {row.name: np.load(io.BytesIO(row.data), allow_pickle=False) for row in rows}


def member_arrays(members: Sequence[Matches]) -> dict[str, np.ndarray]:
    """Pack the objects that each of a detector's templates was made from, for `set_arrays`."""
    return {
        "members": np.concatenate([group.array for group in members]),
        "members_each": np.array(list(map(len, members))),
    }


def list_members(db: Connection, model_id: int) -> list[Matches]:
    """Return the objects that each of a detector's templates was made from. An imported model has none."""
    arrays = get_arrays(db, model_id, "members")
    return (
        [Matches(rows) for rows in np.split(arrays["members"], np.cumsum(arrays["members_each"])[:-1])]
        if arrays
        else []
    )
