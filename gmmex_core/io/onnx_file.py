"""The .onnx that a model's parts are exported as. docs/formats.md says how to use it."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
import onnx

from gmmex_core.errors import GmmexError
from gmmex_core.features.hog import onnx_graph
from gmmex_core.features.hog.descriptor import CELL
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.parts.part_search import bank_of
from gmmex_core.runtime.atomic_files import replacing

_GRAPH = """
<ir_version: 8, opset_import: ["" : 18], producer_name: "gmmex">
parts (uint8[height, width, 3] image) => (float[{count}, 2, rows, columns] responses, float[{count}, 4] boxes) {{
    colours = Transpose <perm = [2, 0, 1]> (image)
    {hog}
    {groups}
    grouped = Concat <axis = 0> ({names})
    responses = Gather (grouped, order)
    boxes = Identity (first_boxes)
}}
"""
# The filters of one shape, with their mirror images. Places at which they do not fit are filled afterwards.
_GROUP = """
    sums_# = Conv <pads = [0, 0, {below}, {right}]> (features, weights_#, biases_#)
    sides_# = Reshape (sums_#, by_side)
    maps_# = Transpose <perm = [1, 0, 2, 3]> (sides_#)
    spare_# = Sub (size, overhang_#)
    fitting_# = Max (spare_#, zero)
    inside_# = Slice (maps_#, origin, fitting_#, maps)
    outside_# = Sub (size, fitting_#)
    pads_# = Concat <axis = 0> (origin, outside_#)
    responses_# = Pad (inside_#, pads_#, lowest, maps)
"""


def save_onnx(model: Model | ModelSet, path: str | PathLike[str]) -> None:
    """Write a model's parts as an ONNX graph, from an image of any size to each part's map of scores.

    The graph takes `image`, uint8 (height, width, 3). It gives `responses`, float32 (parts, 2, rows, columns), for each
    part and its mirror image in background standard deviations, and `boxes` (parts, 4), the box in pixels of each map's
    first window. It scans at one scale, and holds no object detector.

    Parameters
    ----------
    model : Model or ModelSet
        Its parts must be on HOG.
    path : str or path-like
        An existing file is replaced only once the new one is whole.

    Examples
    --------
    >>> save_onnx(model, "face.onnx")  # doctest: +SKIP
    """
    labelled_parts = [(member.category, part) for member in model.models for part in member.parts]
    if any(part.features != HOG.key for _, part in labelled_parts):
        raise GmmexError("Only parts on HOG can be written as an ONNX graph of parts.")
    groups = bank_of([part for _, part in labelled_parts]).groups
    arrays = onnx_graph.constants()
    nodes = []
    for number, (_, filters) in enumerate(groups):
        below, right = np.subtract(filters.shape, 1)
        nodes.append(_GROUP.format(below=below, right=right).replace("#", str(number)))
        with_mirrored = np.concatenate([filters.weights, HOG.mirror(filters.weights)])
        arrays[f"weights_{number}"] = with_mirrored.transpose(0, 3, 1, 2).astype(np.float32)
        arrays[f"biases_{number}"] = -np.tile(filters.offsets, 2).astype(np.float32)
        arrays[f"overhang_{number}"] = np.array([below, right], np.int64)
    # The first cell of a map is the image's second, since HOG drops the outer ring.
    centres = 1 + np.array([part.weights.shape[1::-1] for _, part in labelled_parts]) / 2
    halves = np.array([part.extent for _, part in labelled_parts]) / 2
    arrays |= {
        "first_boxes": (CELL * np.hstack([centres - halves, centres + halves])).astype(np.float32),
        "order": np.argsort(np.concatenate([indices for indices, _ in groups])).astype(np.int64),
        "by_side": np.array([2, -1, 0, 0], np.int64),
        "lowest": np.array(-np.inf, np.float32),
    }
    names = ", ".join(f"responses_{number}" for number in range(len(groups)))
    text = _GRAPH.format(count=len(labelled_parts), hog=onnx_graph.NODES, groups="".join(nodes), names=names)
    onnx_model = onnx.parser.parse_model(text)
    onnx_model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in arrays.items())
    metadata = [
        {
            "category": category,
            "keypoint": part.anchor and part.anchor.keypoint,
            "margin": part.margin,
            "zoom": CELL / part.smallest_cell,
        }
        for category, part in labelled_parts
    ]
    onnx.helper.set_model_props(onnx_model, {"parts": json.dumps(metadata)})
    with replacing(Path(path)) as draft:
        draft.write_bytes(onnx_model.SerializeToString())
