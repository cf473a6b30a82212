"""The gmmex engine: arrays in, arrays out. docs/api.md describes the names exported here.

They load on first use, so that importing one light module does not import NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gmmex_core.api import Found, find, train
    from gmmex_core.errors import GmmexError
    from gmmex_core.features.hog.descriptor import hog
    from gmmex_core.io.model_file import load_model, save_model
    from gmmex_core.io.onnx_file import save_onnx
    from gmmex_core.model import Detection, Model, ModelSet, detect_each
    from gmmex_core.parts.part import Part
    from gmmex_core.settings import Settings

__all__ = [
    "Detection",
    "Found",
    "GmmexError",
    "Model",
    "ModelSet",
    "Part",
    "Settings",
    "detect_each",
    "find",
    "hog",
    "load_model",
    "save_model",
    "save_onnx",
    "train",
]

_HOMES = {
    "Detection": "model",
    "Found": "api",
    "GmmexError": "errors",
    "Model": "model",
    "ModelSet": "model",
    "Part": "parts.part",
    "Settings": "settings",
    "detect_each": "model",
    "find": "api",
    "hog": "features.hog.descriptor",
    "load_model": "io.model_file",
    "save_model": "io.model_file",
    "save_onnx": "io.onnx_file",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gmmex_core' has no attribute '{name}'")
    return getattr(import_module(f"gmmex_core.{_HOMES[name]}"), name)
