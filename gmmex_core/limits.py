"""Limits on the size and number of exemplars and objects.

Nothing here needs a compiled kernel, so the window can check them while the user draws.
"""

from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.settings import detector_method

SAMPLED_CELLS = 25  # sampled exemplars have the paper's 5×5 template
FEWEST_OBJECTS = 4  # with fewer boxes or keypoints than this, they are not worth confining a search to
FEWEST_TO_CROSS_VALIDATE = 5  # boxes: one for each fold
SMALLEST_OBJECT = 8  # √area, in pixels
FLAT_DEVIATION = 0.5  # grey levels: a patch that varies less has no edge to learn
MAX_ASPECT = 8  # a box's longer side over its shorter
MIN_PIXELS = 8  # on the shorter side

# What finished images must hold before precision and recall are forecast. Near-copies count as one image.
FORECAST_OBJECTS, FORECAST_IMAGES = 10, 2
NO_FORECAST = (
    f"Precision and recall cannot be forecast yet. Box every object in {FORECAST_IMAGES} or more different images, "
    f"with at least {FORECAST_OBJECTS} objects among them, mark those finished, and train again."
)


def fewest_boxes(method: str) -> int:
    """Return how many object boxes a detector needs. The default method needs only one."""
    return 1 if method == detector_method(True) else FEWEST_TO_CROSS_VALIDATE


def boxes_needed(method: str) -> str:
    """Say how many object boxes a detector needs, as the start of a sentence."""
    fewest = fewest_boxes(method)
    return "A detector needs an object box" if fewest == 1 else f"This method needs at least {fewest} object boxes"


def parts_for_detector(objects: int, images: int, *, with_network: bool) -> int:
    """Return how many parts are sampled for a detector with this many objects and images, unless the user says.

    Parts add little to the network until many images are labelled.
    """
    parts = min(200, 10 * objects)
    return min(parts, 8 + 2 * images) if with_network else parts


def box_fault(box: Box) -> str | None:
    """Return why a box cannot be an exemplar, as a clause for a message, or None if it can."""
    short, long = sorted(boxes.extent(box))
    if not short >= MIN_PIXELS:
        return "the box is {:.0f}×{:.0f} pixels, and each side needs {}".format(*boxes.extent(box), MIN_PIXELS)
    if long > MAX_ASPECT * short:
        return f"the box is {long / short:.1f} times as long as it is wide, and the limit is {MAX_ASPECT}"
    return None
