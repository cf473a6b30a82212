"""The graph's input image, and cutting any box from it at any size."""

import numpy as np

from gmmex_core.features import colour
from gmmex_core.features.resampling import ONE
from gmmex_core.io.onnx_detector.geometry import grid_points
from gmmex_core.io.tracing.control_flow import in_chunks, repeat
from gmmex_core.io.tracing.symbol import Tensor, arange, symbol

_BAND = 128  # rows that are resampled at once


class GraphPhoto:
    """What `Photo` and `Raster` are to the engine. Its size is known only when the graph runs."""

    def __init__(self, image: Tensor) -> None:
        self.height, self.width, _ = image.shape
        self.box = symbol([0, 0, self.width, self.height]).astype(float)
        self.size = np.sqrt(self.width * self.height)

        def halve(_: Tensor, last: Tensor, stack: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            _, rows, columns = last.shape
            height, width = (rows + 1) // 2, (columns + 1) // 2
            half = _resampled(last, (0, rows, columns), symbol([0, 0, columns, rows]), width, height)
            wide = np.pad(half, [(0, 0), (0, 0), (0, self.width - width)])
            place = symbol([stack.shape[1], height, width])
            return half, np.concatenate([stack, wide], axis=1), np.concatenate([places, place[None]])

        # The image and its halved copies lie one above another. Each one's place is its top, height and width.
        self._halvings = np.maximum(np.log2(np.maximum(self.width, self.height)) - 3, 0).astype(int)
        first_place = symbol([0, self.height, self.width])[None]
        colours = image.transpose(2, 0, 1)
        _, self._stack, self._places = repeat(self._halvings, halve, colours, colours, first_place)

    def clip(self, boxes: Tensor) -> Tensor:
        """Return boxes (..., 4) cut to the image."""
        return boxes.clip(0, (self.width, self.height) * 2)

    def resample(self, box: Tensor, width: Tensor, height: Tensor) -> Tensor:
        """Return a box as uint8 (3, height, width), antialiased. Edge pixels repeat beyond the image."""
        shrink = ((box[2:] - box[:2]) / (width, height)).min()
        place = self._places[(np.floor(np.log2(shrink)) - 1).clip(0, self._halvings).astype(int)]
        top, rows, columns = place[0], place[1], place[2]
        scales = (columns / self.width, rows / self.height) * 2
        return _resampled(self._stack, (top, rows, columns), box * scales, width, height)

    def small_copy(self, step: int) -> Tensor:
        """Return the image with one pixel for each `step` each way."""
        width, height = (self.width + step - 1) // step, (self.height + step - 1) // step
        return self.resample(step * symbol([0, 0, width, height]), width, height)


def mean_colours(pixels: Tensor, boxes: Tensor) -> Tensor:
    """Return the opponent colours (boxes, 3) of `colours_in`, for boxes in the pixels of a small copy of the image."""
    _, height, width = pixels.shape
    shares = 0.5 + colour.MIDDLE * np.linspace(-0.5, 0.5, colour.SAMPLES)
    points = boxes[:, None, :2] + (boxes[:, None, 2:] - boxes[:, None, :2]) * grid_points(shares, shares).reshape(-1, 2)
    points = points.astype(int).clip(0, (width - 1, height - 1))
    means = pixels.reshape(3, -1)[:, points[..., 1] * width + points[..., 0]].mean(axis=2).T
    return means @ np.transpose([(1 / 6, 1 / 6, 1 / 6), (1, -1, 0), (-0.5, -0.5, 1)])


def _resampled(
    stack: Tensor, place: tuple[Tensor, Tensor, Tensor], box: Tensor, width: Tensor, height: Tensor
) -> Tensor:
    """Resample a box of the image that has this top, height and width in a stack of images."""
    top, rows, columns = place
    xs, x_weights = _taps(box[0], box[2], width, columns)
    ys, y_weights = _taps(box[1], box[3], height, rows)
    source = stack[:, top + ys.min() : top + ys.max() + 1, xs.min() : xs.max() + 1]
    xs, ys = xs - xs.min(), ys - ys.min()

    def resample_band(rows: slice) -> Tensor:
        return _blend(_blend(source, ys[rows], y_weights[rows]), xs, x_weights)

    return in_chunks(height, _BAND, resample_band, axis=1)


def _taps(start: Tensor, end: Tensor, count: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Return the source pixels and the weights (count, taps) of a triangle filter, with the engine's rounding."""
    step = (end - start) / count
    radius = np.maximum(step, 1)
    middles = start + (arange(count)[:, None] + 0.5) * step - 0.5
    sources = np.floor(middles - radius) + 1 + arange(np.ceil(2 * radius))
    running = np.cumsum(np.pad(np.maximum(radius - abs(sources - middles), 0), [(0, 0), (1, 0)]), axis=1)
    rounded = np.floor(ONE * running / running[:, -1:] + 0.5) / ONE
    return sources.astype(int).clip(0, length - 1), rounded[:, 1:] - rounded[:, :-1]


def _blend(pixels: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Blend an image's rows and transpose the result, so that two passes resample both ways."""
    blended = weights[:, None] @ pixels[:, rows].astype(float)
    return (blended + 0.5).astype(np.uint8).reshape(3, rows.shape[0], -1).transpose(0, 2, 1)
