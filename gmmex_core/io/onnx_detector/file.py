"""The .onnx that a whole detector is exported as: what it can hold, its inputs, its outputs and its metadata."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_tensor_value_info

from gmmex_core.detector.second_stage_features import PooledParts
from gmmex_core.errors import GmmexError
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.io.onnx_detector.detections import Detections, ExportedCategory, detect
from gmmex_core.io.tracing.control_flow import either
from gmmex_core.io.tracing.graph import GraphWriter
from gmmex_core.io.tracing.symbol import Symbol, node
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.atomic_files import replacing


def save_onnx_detector(model: Model | ModelSet, path: str | PathLike[str], *, keypoints: bool = True) -> None:
    """Write a whole detector as an ONNX graph, from pixels to objects, that runs with onnxruntime alone.

    The graph takes `image`, uint8 (height, width, 3), and perhaps `min_score`. It gives what `detect` gives, as
    `boxes`, `scores`, `categories` and `keypoints`. It holds the pretrained network, if the model uses that.

    Parameters
    ----------
    model : Model or ModelSet
    path : str or path-like
        An existing file is replaced only once the new one is whole.
    keypoints : bool, default True
        With False, the model's keypoints are left out.

    Raises
    ------
    GmmexError
        If a model has no detector, or has something that the graph cannot hold.

    Examples
    --------
    >>> save_onnx_detector(model, "cups.onnx")  # doctest: +SKIP
    """
    categories = [_exportable(member, keypoints) for member in model.models]
    thresholds = np.array([category.detector.threshold for category in categories])
    with GraphWriter.open() as writer:
        min_score = Symbol("min_score", float, 0)
        is_given = node("OptionalHasElement", min_score, dtype=bool)
        min_scores = either(
            is_given, lambda: node("OptionalGetElement", min_score) + 0 * thresholds, lambda: thresholds
        )
        found = detect(categories, Symbol("image", np.uint8, 3), min_scores)
        shapes = Detections([4], [], [], [max(len(category.keypoint_names) for category in categories), 3])
        outputs = []
        for name, value, shape in zip(Detections._fields, found, shapes, strict=True):
            writer.nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
            outputs.append(make_tensor_value_info(name, value.onnx_type, ["detections", *shape]))
        optional = onnx.helper.make_optional_type_proto(onnx.helper.make_tensor_type_proto(min_score.onnx_type, []))
        image = make_tensor_value_info("image", onnx.TensorProto.UINT8, ["height", "width", 3])
        onnx_model = writer.model([image, onnx.helper.make_value_info(min_score.name, optional)], outputs)
    metadata = [
        {"name": category.name, "threshold": category.detector.threshold, "keypoints": category.keypoint_names}
        for category in categories
    ]
    onnx.helper.set_model_props(onnx_model, {"categories": json.dumps(metadata)})
    with replacing(Path(path)) as draft:
        draft.write_bytes(onnx_model.SerializeToString())


def _exportable(model: Model, keypoints: bool) -> ExportedCategory:
    """Return what the graph holds of a model. Raises `GmmexError` unless that is all that it detects with."""
    subject = f"The model of '{model.category}'"
    if (detector := model.detector) is None:
        raise GmmexError(f"{subject} has no object detector. Train one, or export its parts.")
    feature_maps = {detector.feature_map}
    if detector.rescorer:
        if not isinstance(detector.rescorer.extractor, PooledParts):
            raise GmmexError(
                f"{subject} has the second stage of the method '{detector.method}', which an ONNX detector cannot "
                "hold. Train it by the default method."
            )
        feature_maps.add(detector.rescorer.extractor.pooler.parts.feature_map)
    if others := feature_maps - {HOG}:
        raise GmmexError(
            f"{subject} has filters on the features '{others.pop().key}', and an ONNX detector holds only those on "
            "HOG. Train it with the default features, or on HOG."
        )
    locator = model.locator if keypoints else None
    if locator and not locator.heat_maps:
        raise GmmexError(
            f"{subject} places keypoints by its parts' votes, which an ONNX detector cannot hold. Train it with the "
            "pretrained network, or export it without keypoints."
        )
    return ExportedCategory(model.category, detector, locator)
