"""Running DINOv2-small with onnxruntime. Each call uses one thread, and threads may call at the same time."""

from functools import cache, lru_cache
from threading import Lock
from typing import Any

import numpy as np

from gmmex_core.features.pretrained import onnx_graph
from gmmex_core.features.pretrained.onnx_graph import PATCH, WIDTH
from gmmex_core.features.pretrained.weights import read_weights

_loading = Lock()


class Network:
    """The network, ready to run. `signed` chooses the form of its weights; by default the processor does."""

    def __init__(self, signed: bool | None = None) -> None:
        import safetensors.numpy

        weights = safetensors.numpy.load(read_weights())
        self._session = _session(onnx_graph.build_graph(weights, signed=sums_exactly() if signed is None else signed))
        self._table = onnx_graph.position_table(weights)
        self._positions = lru_cache(16)(self._resized_positions)

    def patch_features(self, image: np.ndarray) -> np.ndarray:
        """Return float32 (rows, columns, 384) for a uint8 RGB image whose sides are multiples of 14 pixels."""
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        pixels = image.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2).reshape(1, rows * columns, -1)
        (tokens,) = self._session.run(None, {"pixels": pixels, "positions": self._positions(rows, columns)})
        return tokens[0, 1:].reshape(rows, columns, WIDTH)

    def _resized_positions(self, rows: int, columns: int) -> np.ndarray:
        down, across = (_bicubic_weights(len(self._table), count) for count in (rows, columns))
        return (across @ np.tensordot(down, self._table, 1)).reshape(1, -1, WIDTH)


def shared_network() -> Network:
    """Return the process's network, which is loaded on first use."""
    with _loading:
        return _load()


@cache
def _load() -> Network:
    return Network()


def sums_exactly() -> bool:
    """Return whether this processor multiplies unsigned by signed bytes without saturating."""
    (total,) = _session(onnx_graph.product_graph()).run(None, {"row": np.full((1, 64), 255, np.uint8)})
    return total.item() == 64 * 255 * 127


def _session(graph: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `thread_map` spreads images over the cores
    options.enable_mem_pattern = False  # every shape of image would keep its own block of memory
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _bicubic_weights(source: int, target: int) -> np.ndarray:
    """Return the (target, source) matrix of Keys' cubic interpolation with a = −0.75, as in training."""
    places = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    distances = np.abs(taps - places[:, None])
    values = np.where(
        distances <= 1, np.polyval([1.25, -2.25, 0, 1], distances), np.polyval([-0.75, 3.75, -6, 3], distances)
    )
    weights = np.zeros((target, source), np.float32)
    np.add.at(weights, (np.arange(target)[:, None], taps.clip(0, source - 1)), values)
    return weights
