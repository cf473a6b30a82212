"""The .npz that a model is exported as. docs/formats.md describes each array."""

import json
import zipfile
import zlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from gmmex_core.arrays import Arrays, checked, prefixed, under
from gmmex_core.detector.detector import Detector
from gmmex_core.errors import GmmexError
from gmmex_core.features.image_code import PICTURE_CELL
from gmmex_core.features.registry import feature_map_named
from gmmex_core.features.template import MAX_SIDE
from gmmex_core.keypoints.locator import VOTE, KeypointLocator
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.parts.part import Part, Status
from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.filter_bank import pack_weights, stored_feature_map, unpack_weights
from gmmex_core.settings import Settings

FORMAT = 4
MAX_BYTES = 1 << 30

# The fields of a part that are stored as one number each.
_NUMBERS = ("mean_response", "deviation", "smallest_cell", "image_size", "margin", "objective")


def save_model(model: Model | ModelSet, path: str | PathLike[str]) -> None:
    """Write a model to an .npz file.

    Parameters
    ----------
    model : Model or ModelSet
        The record of its parts' training, `positives` and `search`, is not kept.
    path : str or path-like
        An existing file is replaced only once the new one is whole.

    Examples
    --------
    >>> save_model(model, "face.npz")  # doctest: +SKIP
    """
    if isinstance(model, ModelSet):
        arrays = {"gmmex": np.array(json.dumps({"format": FORMAT, "models": len(model.models)}))}
        for index, member in enumerate(model.models):
            arrays |= prefixed(f"{index}.", _model_arrays(member))
    else:
        arrays = _model_arrays(model)
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _model_arrays(model: Model) -> dict[str, np.ndarray]:
    """Return every array that a file holds for one model."""
    parts = model.parts
    header = {"format": FORMAT, "category": model.category, "settings": asdict(model.settings)}
    arrays = {name: np.array([getattr(part, name) or 0.0 for part in parts]) for name in _NUMBERS} | {
        "gmmex": np.array(json.dumps(header)),
        "extent": np.array([part.extent for part in parts]),
        "status": np.array([part.status.value for part in parts]),
        "picture": np.concatenate([part.picture.reshape(-1) for part in parts]),
    }
    arrays |= pack_weights(feature_map_named(parts[0].features), [part.weights for part in parts])
    anchors = [part.anchor or Anchor(0, (0, 0), None, (0, 0)) for part in parts]
    arrays["anchor"] = np.array([(anchor.cell, *anchor.place, *anchor.lead) for anchor in anchors], float)
    arrays["anchor_keypoint"] = np.array([anchor.keypoint or "" for anchor in anchors])
    if model.trained_on is not None:
        arrays["trained_on"] = np.array([int(digest, 16) for digest in model.trained_on], np.uint64)
    return arrays | model.arrays()


def load_model(path: str | PathLike[str]) -> Model | ModelSet:
    """Read a model from an .npz file. Nothing is unpickled, and every size and number is checked.

    Parameters
    ----------
    path : str or path-like
        A file that `save_model`, or the program's export of a model, wrote.

    Returns
    -------
    Model or ModelSet
        Whichever was saved.

    Raises
    ------
    GmmexError
        If the file is no model, comes from a newer gmmex, or needs a feature map that is not registered.
    OSError
        If it cannot be opened.

    Examples
    --------
    >>> detections = load_model("face.npz").detect(image)  # doctest: +SKIP
    """
    with Path(path).open("rb") as file:
        try:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise GmmexError(f"{path} unpacks to more than the limit of 1 GiB.")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["gmmex"].item())
                if header["format"] > FORMAT:
                    raise GmmexError(f"{path} comes from a newer gmmex. Upgrade gmmex to use it.")
                if "models" not in header:
                    return _read_model(arrays)
                models = tuple(_read_model(under(f"{index}.", arrays)) for index in range(header["models"]))
                if not (models and all(model.detector for model in models)):
                    raise ValueError("each of its models should have a detector")
                return ModelSet(models)
        except zipfile.BadZipFile:
            raise GmmexError(f"{path} is not a gmmex model: it is no whole .npz file.") from None
        except (KeyError, ValueError, TypeError, EOFError, MemoryError, RuntimeError, zlib.error) as error:
            raise GmmexError(f"{path} is not a gmmex model: {error}") from None


def _read_model(arrays: Arrays) -> Model:
    """Make one model from its arrays. Raises `ValueError` or `KeyError` if they are faulty."""
    header = json.loads(arrays["gmmex"].item())
    parts = _read_parts(arrays)
    return Model(
        parts,
        str(header["category"]),
        Settings(**header["settings"]),
        _read_locator(arrays, len(parts)),
        Detector.of(arrays, str(header["category"])),
        tuple(f"{digest:016x}" for digest in arrays["trained_on"].tolist()) if "trained_on" in arrays else None,
    )


def _read_locator(arrays: Arrays, part_count: int) -> KeypointLocator | None:
    """Return the keypoint locator in a model's arrays, if any, once it is checked against the number of parts."""
    if (locator := KeypointLocator.of(arrays)) is None:
        return None
    count = len(locator.names)
    hidden = np.isnan(locator.poses)
    if not (count and all(isinstance(name, str) for name in locator.names)):
        raise ValueError("'keypoint_names' should hold text")
    votes = checked(arrays, "keypoint_votes", (part_count, count, len(VOTE)), -1e4, 1e4)
    poses = checked({"keypoint_poses": np.where(hidden, 0, locator.poses)}, "keypoint_poses", (-1, count, 2))
    if hidden.any(axis=2).all(axis=1).any():
        raise ValueError("'keypoint_poses' should hold some visible keypoints for each object")
    twins = checked({"keypoint_twins": locator.twins}, "keypoint_twins", (count,), 0, count - 1).astype(int)
    return KeypointLocator(
        locator.names, votes, np.where(hidden.any(axis=2, keepdims=True), np.nan, poses), twins, locator.heat_maps
    )


def _read_parts(arrays: Arrays) -> tuple[Part, ...]:
    """Return the parts in a model's arrays, with every shape and range checked."""
    statuses = [Status(status) for status in arrays["status"]]
    if not (count := len(statuses)):
        raise ValueError("it has no parts")
    shapes = checked(arrays, "shape", (count, 2), 2, MAX_SIDE).astype(int)
    ends = np.cumsum(shapes.prod(axis=1))
    feature_map = stored_feature_map(arrays)
    pixels = PICTURE_CELL**2  # of a picture, for each cell
    weights = unpack_weights(arrays, feature_map, 1e9)
    pictures = np.split(checked(arrays, "picture", (int(ends[-1]) * pixels,)).astype(np.float32), ends[:-1] * pixels)
    extents = checked(arrays, "extent", (count, 2), 0.5, 2 * MAX_SIDE).tolist()
    rows_of_anchors = zip(
        checked(arrays, "anchor", (count, 5), -1e3, 1e3).tolist(), arrays["anchor_keypoint"], strict=True
    )
    anchors = [
        Anchor(cell, (x, y), str(name) or None, (dx, dy)) if cell > 1e-4 else None
        for (cell, x, y, dx, dy), name in rows_of_anchors
    ]
    minima = {"deviation": 1e-6, "smallest_cell": 1.0, "image_size": 1.0}
    numbers = {name: checked(arrays, name, (count,), minima.get(name, -1e9)).tolist() for name in _NUMBERS}
    solved = zip(numbers["objective"], statuses, strict=True)
    numbers["objective"] = [None if status == Status.NOT_SOLVED else objective for objective, status in solved]
    return tuple(
        Part(
            weights=weights[index],
            picture=pictures[index].reshape(rows * PICTURE_CELL, columns * PICTURE_CELL),
            extent=tuple(extents[index]),
            status=statuses[index],
            anchor=anchors[index],
            features=feature_map.key,
            **{name: values[index] for name, values in numbers.items()},
        )
        for index, (rows, columns) in enumerate(shapes)
    )
