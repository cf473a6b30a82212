"""Ways of correlating 100 filters and their mirror images with one feature map, on one thread.

The alternatives are sketches in NumPy and SciPy, with whatever depends on the filters alone made beforehand.
"""

import numpy as np
import onnxruntime
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

import gmmex_core as gm
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.parts.part_search import bank_of
from gmmex_core.runtime.parallel import serial_blas
from gmmex_core.scan.correlate import correlate
from tests.benchmarks.common import SCRATCH, thousand_parts
from tests.benchmarks.racing import photographs, race


def windows_of(cells):
    return sliding_window_view(cells, (5, 5, cells.shape[2]))[:, :, 0]


def by_product(weights):
    flat = weights.reshape(len(weights), -1)
    return lambda cells: (flat @ windows_of(cells).reshape(-1, flat.shape[1]).T).reshape(len(flat), len(cells) - 4, -1)


def by_fft(weights, shape):
    size = [scipy.fft.next_fast_len(side, real=True) for side in shape]
    spectra = scipy.fft.rfft2(weights, size, axes=(1, 2)).conj().transpose(1, 2, 0, 3).copy()

    def run(cells):
        products = (spectra @ scipy.fft.rfft2(cells, size, axes=(0, 1))[..., None])[..., 0]
        return scipy.fft.irfft2(products, size, axes=(0, 1))[: shape[0] - 4, : shape[1] - 4].transpose(2, 0, 1)

    return run


def by_winograd(weights):
    """F(4×4, 5×5), from interpolation at eight points: 64 products for 16 windows, in place of 400."""
    points = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
    out, taps, whole = (np.vstack([np.vander(points, n, True), np.eye(n)[-1]]) for n in (4, 5, 8))
    forth, back = (np.kron(each, each).astype(np.float32) for each in (np.linalg.inv(whole).T, out.T))
    filters = np.einsum("ay,bx,pyxc->abcp", taps, taps, weights).reshape(64, -1, len(weights)).astype(np.float32)

    def run(cells):
        rows, columns = len(cells) - 4, cells.shape[1] - 4
        padded = np.pad(cells, ((0, -rows % 4), (0, -columns % 4), (0, 0)))
        tiles = sliding_window_view(padded, (8, 8), (0, 1))[::4, ::4].transpose(3, 4, 0, 1, 2)
        products = (forth @ tiles.reshape(64, -1)).reshape(64, -1, cells.shape[2]) @ filters
        sums = (back @ products.reshape(64, -1)).reshape(4, 4, *tiles.shape[2:4], -1).transpose(2, 0, 3, 1, 4)
        return sums.reshape(4 * len(sums), -1, len(weights))[:rows, :columns].transpose(2, 0, 1)

    return run


def by_shared_basis(weights, rank):
    mix, strengths, basis = np.linalg.svd(weights.reshape(len(weights), -1), full_matrices=False)
    few, mix = by_product(basis[:rank]), mix[:, :rank] * strengths[:rank]
    return lambda cells: np.tensordot(mix, few(cells), 1)


def by_fewer_channels(weights, rank):
    axes = np.linalg.svd(weights.reshape(-1, weights.shape[3]), full_matrices=False)[2][:rank].T.copy()
    product = by_product(weights @ axes)
    return lambda cells: product(cells @ axes)


def by_engine(filters, cells):
    stored, (rows, columns) = np.rint(cells / HOG.quantum).astype(np.uint8), np.subtract(cells.shape[:2], 4).tolist()

    def run(_):
        out = np.empty((len(filters.weights), 2, rows * columns), np.float32)
        correlate(stored, (0, 0, rows, columns), filters.packed, 0, out, 0)
        return out.reshape(-1, rows, columns)

    return run


def main():
    model, pictures = thousand_parts().keeping(range(100)), photographs(20)
    ((_, filters),), cells = bank_of(model.parts).groups, gm.hog(pictures[0])
    weights = np.stack([filters.weights, HOG.mirror(filters.weights)], axis=1).reshape(-1, *filters.weights.shape[1:])
    exact = by_product(weights)
    ways = {
        "gmmex: 16-bit pairs, on features kept as bytes": by_engine(filters, cells),
        "One matrix product": exact,
        "Winograd": by_winograd(weights),
        "FFT": by_fft(weights, cells.shape[:2]),
        "A shared basis of 64 filters": by_shared_basis(weights, 64),
        "16 of the 31 channels' components": by_fewer_channels(weights, 16),
    }
    with serial_blas():
        for name, milliseconds in race(ways, [cells], 31).items():
            errors = np.abs(ways[name](cells) - exact(cells))
            print(f"| {name} | {milliseconds:.2f} ms | {errors.std():.1g} | {errors.max():.1g} |")
    gm.save_onnx(model, SCRATCH / "parts.onnx")
    session, worst = onnxruntime.InferenceSession(SCRATCH / "parts.onnx"), 0
    for picture in pictures:
        responses = (
            session.run(["responses"], {"image": picture})[0][..., :-4, :-4] + filters.offsets[:, None, None, None]
        )
        worst = max(worst, np.abs(responses.reshape(len(weights), *responses.shape[2:]) - exact(gm.hog(picture))).max())
    (milliseconds,) = race({"": lambda picture: session.run(None, {"image": picture})}, pictures[:4], 3).values()
    print(f"onnxruntime, from pixels: {milliseconds:.1f} ms, and at most {worst:.1g} from the engine's HOG and filters")
