"""The HOG descriptor as nodes in ONNX's text format, for exported models. A test checks it against `hog`."""

import numpy as np
import onnx

from gmmex_core.features.hog import descriptor
from gmmex_core.features.hog.descriptor import CELL, SIGNED, UNSIGNED

_STEPS = len(descriptor.TANGENTS) + 1  # of steepness, in a quadrant
_SLOTS = 2 * 3 * _STEPS  # down or up, by leftward, vertical or rightward, by steepness

# From `colours`, uint8 (3, height, width), to `features` (1, 31, rows, columns). Those are at least one cell each way,
# so that no operator meets an empty tensor, and `size` is the rows and columns that are real.
NODES = """
    sides = Shape <start = 1> (colours)
    cells = Div (sides, cell)
    inner = Sub (cells, two)
    size = Max (inner, zero)
    grid = Max (cells, three)

    # The pixels of whole cells, from half a cell before them to half a cell after, with one more for the gradient.
    used = Mul (cells, cell)
    cut = Slice (colours, origin, used, plane)
    wanted = Mul (grid, cell)
    lacking = Sub (wanted, used)
    after = Add (lacking, rim)
    pads = Concat <axis = 0> (rim, after)
    padded = Pad (cut, pads, "", plane)
    pixels = Cast <to = 1> (padded)
    right = Slice (pixels, right_start, right_end, plane)
    left = Slice (pixels, left_start, left_end, plane)
    below = Slice (pixels, below_start, below_end, plane)
    above = Slice (pixels, above_start, above_end, plane)
    across = Sub (right, left)
    down = Sub (below, above)

    # The strongest colour's gradient. Of equal ones, the first wins.
    across2 = Mul (across, across)
    down2 = Mul (down, down)
    strengths = Add (across2, down2)
    ranks = Add (strengths, quarters)
    best_rank = ReduceMax (ranks, zero)
    is_best = Equal (ranks, best_rank)
    chosen = Cast <to = 1> (is_best)
    chosen_across = Mul (across, chosen)
    chosen_down = Mul (down, chosen)
    dx = ReduceSum (chosen_across, zero)
    dy = ReduceSum (chosen_down, zero)
    strength = Floor (best_rank)
    length = Sqrt (strength)
    units = Mul (length, unit)
    raised = Add (units, half)
    rounded = Floor (raised)

    # Only the inner pixels vote.
    voting = Sub (used, two)
    voters_end = Add (voting, rim)
    voters = Slice (rounded, rim, voters_end, plane)
    voters_size = Shape <start = 1> (voters)
    voters_stop = Add (voters_size, rim)
    all_size = Shape <start = 1> (rounded)
    silent = Sub (all_size, voters_stop)
    voters_pads = Concat <axis = 0> (rim, silent)
    magnitudes = Pad (voters, voters_pads, "", plane)

    # A gradient's slot says which way it points, and how steeply.
    run = Abs (dx)
    rise = Abs (dy)
    bounds = Mul (run, tangents)
    steeper = Greater (rise, bounds)
    steps = Cast <to = 1> (steeper)
    steepness = ReduceSum (steps, zero)
    heading = Sign (dx)
    sideways = Mul (heading, step_count)
    upward = Less (dy, nothing)
    up = Cast <to = 1> (upward)
    upper = Mul (up, half_of_slots)
    slot = Sum (steepness, sideways, step_count, upper)
    slots = Cast <to = 6> (slot)

    # The pixels between four cell centres form a tile, and vote for each of the four.
    tiles = Add (grid, one)
    tile_rows, tile_columns = Split <num_outputs = 2> (tiles)
    tiling = Concat <axis = 0> (tile_rows, cell, tile_columns, cell)
    by_tile = Concat <axis = 0> (tiles, tile_pixels)
    magnitudes_4 = Reshape (magnitudes, tiling)
    magnitudes_t = Transpose <perm = [0, 2, 1, 3]> (magnitudes_4)
    tile_magnitudes = Reshape (magnitudes_t, by_tile)
    slots_4 = Reshape (slots, tiling)
    slots_t = Transpose <perm = [0, 2, 1, 3]> (slots_4)
    tile_slots = Reshape (slots_t, by_tile)
    votes = Mul (tile_magnitudes, nearness)
    votes_shape = Shape (votes)
    vote_slots = Expand (tile_slots, votes_shape)
    sums_shape = Concat <axis = 0> (tiles, corner_slots)
    blank = ConstantOfShape (sums_shape)
    sums = ScatterElements <axis = 3, reduction = "add"> (blank, vote_slots, votes)
    stack_shape = Concat <axis = 0> (one, tiles, any)
    stack = Reshape (sums, stack_shape)
    planes = Transpose <perm = [0, 3, 1, 2]> (stack)
    bins = Conv (planes, binning)

    # Each cell's signed and unsigned bins, under the gains of its four blocks.
    folded = Slice (bins, first_unsigned, end, one)
    squares = Mul (folded, folded)
    blocks = Conv (squares, block)
    damped = Add (blocks, damping)
    roots = Sqrt (damped)
    gains = Reciprocal (roots)
    four_gains = Conv (gains, corners)
    gain = Unsqueeze (four_gains, two)
    kept = Slice (bins, inset, inset_end, maps)
    scaled = Mul (kept, gain)
    clipped = Min (scaled, clip)
    orientations_sum = ReduceSum <keepdims = 0> (clipped, one)
    orientations = Mul (orientations_sum, half)
    signed_only = Slice (clipped, zero, first_unsigned, two)
    energies_sum = ReduceSum <keepdims = 0> (signed_only, two)
    energies = Mul (energies_sum, texture)
    features = Concat <axis = 1> (orientations, energies)
"""


def graph() -> onnx.GraphProto:
    """Return `NODES` as a graph of their own, with their constants."""
    parsed = onnx.parser.parse_graph(f"hog (uint8[3, h, w] colours) => (float[1, 31, y, x] features) {{{NODES}}}")
    parsed.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants().items())
    return parsed


def constants() -> dict[str, np.ndarray]:
    """Return the constant tensors that `NODES` refers to, by name."""
    end = np.iinfo(np.int64).max
    rim = CELL // 2 + 1
    integers = {
        "zero": [0],
        "one": [1],
        "two": [2],
        "three": [3],
        "any": [-1],
        "end": [end],
        "cell": [CELL],
        "origin": [0, 0],
        "plane": [1, 2],
        "maps": [2, 3],
        "rim": [rim, rim],
        "inset": [1, 1],
        "inset_end": [-1, -1],
        "right_start": [1, 2],
        "right_end": [-1, end],
        "left_start": [1, 0],
        "left_end": [-1, -2],
        "below_start": [2, 1],
        "below_end": [end, -1],
        "above_start": [0, 1],
        "above_end": [-2, -1],
        "tile_pixels": [1, CELL * CELL],
        "corner_slots": [4, _SLOTS],
        "first_unsigned": [SIGNED],
    }
    ramp = (np.arange(CELL) + 0.5) / CELL
    sides = np.stack([1 - ramp, ramp])
    # Each slot's signed bin. An exactly vertical gradient gives half its vote to each side.
    steps, one_hot = np.arange(_STEPS), np.eye(SIGNED)
    leftward, rightward = (one_hot[np.stack([turns, -turns % SIGNED])] for turns in (UNSIGNED - steps, steps))
    signed = np.stack([leftward, (leftward + rightward) / 2, rightward], axis=1).reshape(_SLOTS, SIGNED).T
    bins = np.concatenate([signed, signed[:UNSIGNED] + signed[UNSIGNED:]])
    corners = np.eye(4).reshape(4, 1, 2, 2)
    floats = {
        "nothing": 0,
        "half": 0.5,
        "unit": descriptor.UNIT,
        "quarters": np.reshape([0.5, 0.25, 0], (3, 1, 1)),
        "tangents": np.reshape(descriptor.TANGENTS, (-1, 1, 1)),
        "step_count": _STEPS,
        "half_of_slots": _SLOTS // 2,
        "nearness": np.einsum("ay,bx->abyx", sides, sides).reshape(4, -1) / descriptor.UNIT,
        # A cell is the last corner of the tile before it, and the first of its own.
        "binning": np.einsum("bs,cyx->bcsyx", bins, corners[::-1, 0]).reshape(len(bins), -1, 2, 2),
        "block": np.ones((1, UNSIGNED, 2, 2)),
        "corners": corners,
        "damping": descriptor.DAMPING,
        "clip": descriptor.CLIP,
        "texture": descriptor.TEXTURE,
    }
    return {name: np.array(value, np.int64) for name, value in integers.items()} | {
        name: np.array(value, np.float32) for name, value in floats.items()
    }
