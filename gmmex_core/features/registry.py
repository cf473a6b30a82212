"""Finding a feature map by the key that a model file or a user gives."""

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.pretrained.feature_map import FAINT_PRETRAINED_MAP, PRETRAINED_MAP

_FEATURE_MAPS: dict[str, FeatureMap] = {
    feature_map.key: feature_map for feature_map in (HOG, PRETRAINED_MAP, FAINT_PRETRAINED_MAP)
}


def register_feature_map(feature_map: FeatureMap) -> None:
    """Make a feature map available to `train`, `find` and `load_model` under its key.

    Parameters
    ----------
    feature_map : FeatureMap
        It takes the place of any with the same key. A process that loads a model trained on it must register it too.

    Examples
    --------
    >>> gm.register_feature_map(MeanRed())  # doctest: +SKIP
    >>> model = gm.train(images, exemplars, features="mean-red")  # doctest: +SKIP
    """
    _FEATURE_MAPS[feature_map.key] = feature_map


def feature_map_named(key: str) -> FeatureMap:
    """Return the feature map with this key. Raises `GmmexError` if there is none."""
    if key not in _FEATURE_MAPS:
        raise GmmexError(f"This gmmex has no features called '{key}'. It has: {', '.join(_FEATURE_MAPS)}.")
    return _FEATURE_MAPS[key]
