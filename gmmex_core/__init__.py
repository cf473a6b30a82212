"""The gmmex engine: arrays in, arrays out. docs/api.md describes the names exported here.

They load on first use, so that importing one light module does not import NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gmmex_core.api import Found, find, train
    from gmmex_core.detections import Contribution, CountedDetections, Detection
    from gmmex_core.detector.detector import Detector
    from gmmex_core.errors import GmmexError
    from gmmex_core.features.feature_map import FeatureMap, LocalFeatureMap
    from gmmex_core.features.hog.descriptor import hog
    from gmmex_core.features.registry import register_feature_map
    from gmmex_core.features.sampler import FeatureSampler
    from gmmex_core.io.model_file import load_model, save_model
    from gmmex_core.io.onnx_detector.file import save_onnx_detector
    from gmmex_core.io.onnx_file import save_onnx
    from gmmex_core.keypoints.locator import PlacedKeypoint
    from gmmex_core.model import Model
    from gmmex_core.model_set import ModelSet, detect_each
    from gmmex_core.parts.part import Part, SearchStep, Status
    from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
    from gmmex_core.parts.responses import response_map
    from gmmex_core.scan.matches import WindowMatch
    from gmmex_core.settings import Settings

__all__ = [
    "Contribution",
    "CountedDetections",
    "Detection",
    "Detector",
    "FeatureMap",
    "FeatureSampler",
    "Found",
    "GmmexError",
    "LocalFeatureMap",
    "Model",
    "ModelSet",
    "Part",
    "PlacedKeypoint",
    "Reconstruction",
    "SearchStep",
    "Settings",
    "Status",
    "WindowMatch",
    "detect_each",
    "find",
    "hog",
    "load_model",
    "register_feature_map",
    "response_map",
    "save_model",
    "save_onnx",
    "save_onnx_detector",
    "train",
]

_MODULES = {
    "Contribution": "detections",
    "CountedDetections": "detections",
    "Detection": "detections",
    "Detector": "detector.detector",
    "FeatureMap": "features.feature_map",
    "FeatureSampler": "features.sampler",
    "Found": "api",
    "GmmexError": "errors",
    "LocalFeatureMap": "features.feature_map",
    "Model": "model",
    "ModelSet": "model_set",
    "Part": "parts.part",
    "PlacedKeypoint": "keypoints.locator",
    "Reconstruction": "parts.reconstruction.reconstructor",
    "SearchStep": "parts.part",
    "Settings": "settings",
    "Status": "parts.part",
    "WindowMatch": "scan.matches",
    "detect_each": "model_set",
    "find": "api",
    "hog": "features.hog.descriptor",
    "load_model": "io.model_file",
    "register_feature_map": "features.registry",
    "response_map": "parts.responses",
    "save_model": "io.model_file",
    "save_onnx": "io.onnx_file",
    "save_onnx_detector": "io.onnx_detector.file",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gmmex_core' has no attribute '{name}'")
    return getattr(import_module(f"gmmex_core.{_MODULES[name]}"), name)
