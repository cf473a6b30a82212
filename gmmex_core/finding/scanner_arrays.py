"""A combined scanner that was made from labels alone, as the arrays of a model file.

The box head and the ranker are kept with it, so that a model's results do not change when gmmex ships better ones.
"""

from collections.abc import Sequence

import numpy as np

import gmmex_resources
from gmmex_core.arrays import Arrays, checked, prefixed, under
from gmmex_core.features.pretrained.patch_maps import KEY
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.features.pretrained.weights import SHA256
from gmmex_core.finding import box_head
from gmmex_core.finding.combined_scanner import CombinedScanner
from gmmex_core.finding.network_examples import NetworkModel, ZoomRule
from gmmex_core.finding.patch_filter import RESPONSES, PatchFilter, PatchStatistics
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.ranker_inputs import INPUTS, SearchContext, search_summary
from gmmex_core.finding.search_range import SearchRange


def scanner_of_labels(
    model: NetworkModel, zoom: ZoomRule, colours: np.ndarray, networks: Sequence[Perceptron] = ()
) -> CombinedScanner:
    """Return the scanner for a model of labelled boxes with these colours. `networks` are the head and the ranker."""
    head, ranker = networks or map(Perceptron.load, (gmmex_resources.BOX_HEAD, gmmex_resources.RANKER))
    context = SearchContext(
        search_summary(len(model.accepted), 0, 0, 0, True), 0, 0, 0, 0, colours, colours, colours[:0]
    )
    return CombinedScanner(None, model, zoom, context, SearchRange(), head, ranker)


def scanner_arrays(scanner: CombinedScanner) -> dict[str, np.ndarray]:
    """Return what `read_scanner` needs."""
    model, usual = scanner.model, scanner.model.usual
    assert isinstance(scanner.ranker, Perceptron)
    own = {
        "features": np.array(KEY),
        "weights_sha256": np.array(SHA256),
        "background_mean": model.statistics.mean,
        "background_covariance": model.statistics.covariance,
        "filter": model.patch_filter.weights,
        "filter_offsets": model.patch_filter.offsets,
        "shape": np.array([usual.log_size, usual.log_share, usual.log_aspect, model.size_spread, model.aspect_spread]),
        "profile": usual.profile,
        "directions": np.vstack([model.plain_mean, model.mean, model.accepted]),
        "colours": scanner.context.accepted_colours,
        "zoom": np.array([scanner.zoom.size, scanner.zoom.finest]),
    }
    return own | prefixed("head_", scanner.head.arrays()) | prefixed("ranker_", scanner.ranker.arrays())


def check_network(arrays: Arrays) -> None:
    """Raise `ValueError` unless the arrays name the features and the weights that this gmmex has."""
    if (str(arrays["features"]), str(arrays["weights_sha256"])) != (KEY, SHA256):
        raise ValueError(f"it needs the pretrained features '{arrays['features']}', and this gmmex has '{KEY}'")


def read_scanner(arrays: Arrays) -> CombinedScanner:
    """Make a scanner from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""

    def floats(name: str, *shape: int) -> np.ndarray:
        return checked(arrays, name, shape, -1e3, 1e3).astype(np.float32)

    check_network(arrays)
    head, ranker = (Perceptron.read(under(prefix, arrays)) for prefix in ("head_", "ranker_"))
    sizes = [(len(network.layers[0]) - 1, network.layers[-1].shape[1]) for network in (head, ranker)]
    directions = floats("directions", -1, CHANNELS)
    if sizes != [(box_head.INPUTS, 6), (INPUTS, 2)] or len(directions) < 3:
        raise ValueError("its box head, its ranker or its examples have the wrong size")
    log_size, log_share, log_aspect, size_spread, aspect_spread = checked(arrays, "shape", (5,), -20, 20).tolist()
    patch_filter = PatchFilter(floats("filter", CHANNELS, RESPONSES), floats("filter_offsets", RESPONSES))
    model = NetworkModel(
        PatchStatistics(floats("background_mean", CHANNELS), floats("background_covariance", CHANNELS, CHANNELS)),
        patch_filter,
        patch_filter,
        box_head.UsualBox(log_size, log_share, log_aspect, floats("profile", box_head.PROFILE_LENGTH)),
        size_spread,
        aspect_spread,
        directions[0],
        directions[1],
        directions[2:],
        directions[:0],
    )
    size, finest = checked(arrays, "zoom", (2,), 0, 1e6).tolist()
    colours = checked(arrays, "colours", (-1, 3), -1e3, 1e3).astype(float)
    return scanner_of_labels(model, ZoomRule(max(size, 1), int(finest)), colours, (head, ranker))
