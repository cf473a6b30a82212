"""Features of a patch as it would be if it were turned. Angles are in degrees, anticlockwise on the screen."""

import math

import numpy as np
from PIL import Image

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.features.hog import CELL, hog_of_packed
from gmmex_core.features.pyramid import grid_pixels
from gmmex_core.features.raster import Raster
from gmmex_core.features.template import Shape


def turned_box(box: Box, angle: float) -> Box:
    """The upright box round the ellipse in this one, once that is turned. A round thing's box stays as it is."""
    (width, height), cos, sin = boxes.extent(box), math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return boxes.around(
        *boxes.centre(box), math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos)
    )


def turned_features(raster: Raster, x: float, y: float, cell: float, shape: Shape, angle: float) -> np.ndarray:
    """HOG on a grid centred on (x, y), after the image is turned about that point."""
    rows, columns = shape
    if angle % 360 == 0:
        return hog_of_packed(grid_pixels(raster, x - columns * cell / 2, y - rows * cell / 2, cell, rows, columns))
    width, height = (columns + 2) * CELL, (rows + 2) * CELL
    side = 2 * math.ceil(math.hypot(width, height) / 2 + 2)
    patch = raster.resample(boxes.around(x, y, side * cell / CELL, side * cell / CELL), side, side)
    turned = Image.frombytes("RGBX", (side, side), patch.tobytes()).rotate(angle, Image.Resampling.BICUBIC)
    cut = turned.crop(((side - width) // 2, (side - height) // 2, (side + width) // 2, (side + height) // 2))
    return hog_of_packed(np.frombuffer(bytearray(cut.tobytes()), np.uint32).reshape(height, width))
