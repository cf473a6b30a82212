"""Felzenszwalb's 31-channel histogram of oriented gradients.

Channels 0 to 17 are signed orientations, 20° apart from the x axis; 18 to 26 are unsigned; 27 to 30 are
the gradient energy under the blocks above-left, above-right, below-left and below-right of the cell.

One departure: an exactly vertical gradient lies between two bins, and gives half its vote to each. That,
and summing votes as integers, makes `MIRROR_ORDER` agree with mirroring the image.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gmmex_core.features.raster import pack
from gmmex_core.runtime.compiled import kernel
from gmmex_core.runtime.llvm_emitter import WORD, Emitter

CELL = 8  # pixels across
CHANNELS = 31
SIGNED = 18  # orientation bins over 360°
UNSIGNED = 9  # and over 180°

MIRROR_ORDER = np.array(
    [(UNSIGNED - orientation) % SIGNED for orientation in range(SIGNED)]
    + [SIGNED + -orientation % UNSIGNED for orientation in range(UNSIGNED)]
    + [28, 27, 30, 29]
)
TANGENTS = _TAN_10, _TAN_30, _TAN_50, _TAN_70 = [np.float32(math.tan(math.radians(a))) for a in (10, 30, 50, 70)]
SLOTS = SIGNED + 2  # the last two hold exactly vertical gradients
UNIT = 1024  # fixed-point magnitudes: a cell's sum stays below 2³¹
DAMPING = 1e-4  # added to a block's energy
CLIP = 0.2  # the most that a normalised bin may hold
TEXTURE = 0.2357  # 1 / √18, the weight of the four energy channels


def hog(image: np.ndarray) -> np.ndarray:
    """Compute Felzenszwalb's 31-channel histograms of oriented gradients, in cells of 8×8 pixels.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width, 3) or (height, width)
        RGB or grey. At each pixel, the colour with the strongest gradient is used.

    Returns
    -------
    ndarray of float32, shape (height // 8 − 2, width // 8 − 2, 31)
        The outer ring of cells is dropped, since it lacks the neighbours to be normalised by. Channels 0 to 17 are
        signed orientations, 18 to 26 are unsigned ones, and 27 to 30 are gradient energies.

    Examples
    --------
    >>> hog(np.zeros((56, 64, 3), np.uint8)).shape
    (5, 6, 31)
    """
    return hog_of_packed(pack(image))


def hog_of_packed(packed: np.ndarray) -> np.ndarray:
    """Return `hog` of a packed image: uint32 (height, width), with red in the low byte."""
    rows, columns = packed.shape[0] // CELL, packed.shape[1] // CELL
    if min(rows, columns) < 3:
        return np.zeros((max(rows - 2, 0), max(columns - 2, 0), CHANNELS), np.float32)
    return _normalise(_histograms(packed))


@kernel
def _colour_value(pixel: int, colour: int) -> np.float32:
    return np.float32(np.int32(pixel >> 8 * colour & 255))


@kernel
def _gradients(packed: np.ndarray, y: int, magnitudes: np.ndarray, slots: np.ndarray) -> None:
    """Fill in the fixed-point magnitude and the orientation slot of each inner pixel of row y.

    The gradient is that of the pixel's strongest colour.
    """
    above, here, below = packed[y - 1], packed[y], packed[y + 1]
    for x in range(len(magnitudes)):
        dx = dy = np.float32(0)
        for colour in range(3):
            colour_dx = _colour_value(here[x + 2], colour) - _colour_value(here[x], colour)
            colour_dy = _colour_value(below[x + 1], colour) - _colour_value(above[x + 1], colour)
            if colour_dx * colour_dx + colour_dy * colour_dy > dx * dx + dy * dy:
                dx, dy = colour_dx, colour_dy
        run, rise = abs(dx), abs(dy)
        slot = (
            np.float32(rise > run * _TAN_10)
            + np.float32(rise > run * _TAN_30)
            + np.float32(rise > run * _TAN_50)
            + np.float32(rise > run * _TAN_70)
        )
        slot = np.float32(UNSIGNED) - slot if dx < 0 else slot
        slot = np.float32(SIGNED) - slot if (dy < 0) & (slot > 0) else slot
        slot = np.float32(SIGNED) + np.float32(dy < 0) if dx == 0 else slot
        slots[x] = np.int32(slot)
        magnitudes[x] = np.int32(np.sqrt(dx * dx + dy * dy) * np.float32(UNIT) + np.float32(0.5))


@intrinsic
def _vote(typing, sums, at, magnitude, bilinear_weights):  # type: ignore[no-untyped-def]
    """Add the magnitude times each of the four bilinear weights to the flat `sums`, from index `at` on."""

    def generate(*arguments: Any) -> None:
        emit = Emitter(*arguments)
        four = ir.VectorType(WORD, 4)
        builder = emit.builder
        sums, at, magnitude, bilinear_weights = emit.arguments
        shares = four(None)
        for lane in range(4):
            shares = builder.insert_element(
                shares, builder.trunc(builder.extract_value(bilinear_weights, lane), WORD), WORD(lane)
            )
        place = emit.at(sums, at)
        emit.store(builder.add(emit.load(place, four), builder.mul(emit.broadcast(magnitude, 4), shares)), place)

    return types.void(sums, types.intp, types.uint32, bilinear_weights), generate


@kernel
def _histograms(packed: np.ndarray) -> np.ndarray:
    """Return each cell's orientation histogram, (rows + 2, columns + 2, 18). The outer ring catches what spills over.

    The pixels between four cell centres form a tile. A pixel votes bilinearly for all four in one addition.
    """
    rows, columns = packed.shape[0] // CELL, packed.shape[1] // CELL
    votes = np.zeros((rows + 2, columns + 2, SIGNED), np.float32)
    magnitudes = np.zeros((columns + 1) * CELL, np.uint32)
    slots = np.zeros((columns + 1) * CELL, np.uint32)
    sums = np.zeros((columns + 1, SLOTS, 4), np.uint32)
    inner = slice(CELL // 2 + 1, columns * CELL + CELL // 2 - 1)
    scale = np.float32(1 / (UNIT * 4 * CELL * CELL))
    for tile_row in range(rows + 1):
        for line in range(CELL):
            y = tile_row * CELL - CELL // 2 + line
            if y < 1 or y > rows * CELL - 2:
                continue
            _gradients(packed, y, magnitudes[inner], slots[inner])
            upper, lower = 2 * (CELL - line) - 1, 2 * line + 1
            # Neighbouring pixels often share a bin, and would wait for each other: so a tile's come far apart.
            for i in range(CELL):
                left, right = 2 * (CELL - i) - 1, 2 * i + 1
                for tile in range(columns + 1):
                    x = np.uint64(tile * CELL + i)
                    bilinear_weights = upper * left, upper * right, lower * left, lower * right
                    _vote(sums, 4 * (tile * SLOTS + np.int64(slots[x])), magnitudes[x], bilinear_weights)
        for tile in range(columns + 1):
            for corner in range(4):
                cell = votes[tile_row + corner // 2, tile + corner % 2]
                for orientation in range(SIGNED):
                    cell[orientation] += np.float32(np.int32(sums[tile, orientation, corner])) * scale
                down = np.float32(sums[tile, SIGNED, corner]) * scale * np.float32(0.5)
                up = np.float32(sums[tile, SIGNED + 1, corner]) * scale * np.float32(0.5)
                cell[4] += down
                cell[5] += down
                cell[13] += up
                cell[14] += up
        sums[:] = 0
    return votes


@kernel
def _normalise(votes: np.ndarray) -> np.ndarray:
    """Return the 31 channels of each inner cell: its histogram under the gains of its four 2×2 blocks, clipped."""
    rows, columns = votes.shape[0] - 2, votes.shape[1] - 2
    energy = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            total = np.float32(0)
            for orientation in range(UNSIGNED):
                both = votes[y + 1, x + 1, orientation] + votes[y + 1, x + 1, orientation + UNSIGNED]
                total += both * both
            energy[y, x] = total
    gain = np.empty((rows - 1, columns - 1), np.float32)
    for y in range(rows - 1):
        for x in range(columns - 1):
            block = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
            gain[y, x] = np.float32(1) / np.sqrt(block + np.float32(DAMPING))
    out = np.empty((rows - 2, columns - 2, CHANNELS), np.float32)
    clip, half, texture = np.float32(CLIP), np.float32(0.5), np.float32(TEXTURE)
    for y in range(rows - 2):
        for x in range(columns - 2):
            g0, g1, g2, g3 = gain[y, x], gain[y, x + 1], gain[y + 1, x], gain[y + 1, x + 1]
            t0 = t1 = t2 = t3 = np.float32(0)
            for orientation in range(SIGNED):
                h = votes[y + 2, x + 2, orientation]
                h0, h1, h2, h3 = min(h * g0, clip), min(h * g1, clip), min(h * g2, clip), min(h * g3, clip)
                out[y, x, orientation] = half * (h0 + h1 + h2 + h3)
                t0, t1, t2, t3 = t0 + h0, t1 + h1, t2 + h2, t3 + h3
            for orientation in range(UNSIGNED):
                h = votes[y + 2, x + 2, orientation] + votes[y + 2, x + 2, orientation + UNSIGNED]
                total = min(h * g0, clip) + min(h * g1, clip) + min(h * g2, clip) + min(h * g3, clip)
                out[y, x, SIGNED + orientation] = half * total
            out[y, x, 27] = texture * t0
            out[y, x, 28] = texture * t1
            out[y, x, 29] = texture * t2
            out[y, x, 30] = texture * t3
    return out
