"""How closely the whole detector's ONNX graph follows the engine, with detectors that are trained on five images.

python -m tests.benchmarks.onnx_detector [CATEGORY...]

Times are processor seconds an image, from pixels. A category with "-hog" after its name is trained on HOG alone.
"""

import sys
import time

import numpy as np

import gmmex_core as gm
from gmmex.store import images
from gmmex.store.categories import list_categories
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.selection import find_category
from gmmex_core.geometry.iou import best_ious
from gmmex_core.keypoints.locator import CORRECT_WITHIN
from gmmex_core.keypoints.pck import KeypointErrors
from gmmex_core.metrics.detection_matching import MatchResult, ground_truths
from tests.benchmarks.common import SCRATCH, project_of
from tests.core.onnx_support import exported

SETS = {
    "raccoon": "raccoons",
    "RBC": "blood-cells",
    "RBC-hog": "blood-cells",
    "airplane": "aerial/test.json",
    "bird": "birds/test.json",
}
TRAINING_IMAGES, TEST_IMAGES = 5, 20


def labelled_images(path, category):
    """The pixels, the objects and the ground truth of an even sample of the images that have the category."""
    with project_of(path) as project, project.reading() as db:
        data = CategoryDataset.read(
            project, db, images.list_images(db), find_category(list_categories(db), category).id
        )
        shown, truths = sorted({one.image for one in data.instances}), ground_truths(data.photos, data.instances)
        chosen = [shown[row] for row in np.linspace(0, len(shown) - 1, TRAINING_IMAGES + TEST_IMAGES).astype(int)]
        return [
            (data.photos[image].load(), [one for one in data.instances if one.image == image], truths[image])
            for image in chosen
        ]


def by_the_engine(model, picture):
    """The engine's detections as the graph's boxes, scores and keypoints."""
    found = model.detect(picture, min_score=0)
    keypoints = [[(point.x, point.y, point.confidence) for point in one.keypoints.values()] for one in found]
    return np.reshape([one.box for one in found], (-1, 4)), np.array([one.score for one in found]), np.array(keypoints)


def results_and_seconds(detect, pictures):
    detect(pictures[0])
    started = time.process_time()
    return [detect(picture) for picture in pictures], (time.process_time() - started) / len(pictures)


def pck(model, labels, results):
    """Of each image's best detection, for images of one object."""
    placed = [model.locator.named(found[-1][0]) for found in results]
    errors = KeypointErrors.of(placed, [one for (one,) in labels]).errors
    return 100 * np.mean(errors[~np.isnan(errors)] <= CORRECT_WITHIN)


def compare(name):
    rows = labelled_images(SETS[name], name.removesuffix("-hog"))
    step = len(rows) // TRAINING_IMAGES
    training = rows[::step]
    del rows[::step]
    objects = [(image, one.box, one.keypoints) for image, (_, own, _) in enumerate(training) for one in own]
    features = "hog" if name.endswith("-hog") else "auto"
    model = gm.train([picture for picture, _, _ in training], objects=objects, detector=True, features=features)
    graph, threshold = exported(model, SCRATCH), model.detector.threshold
    pictures, labels, truths = zip(*rows, strict=True)
    engines, engine_seconds = results_and_seconds(lambda picture: by_the_engine(model, picture), pictures)
    graphs, graph_seconds = results_and_seconds(lambda picture: graph(picture, 0), pictures)

    matched, distances = [], []
    for (boxes, scores, keypoints), (own_boxes, _, _, own_keypoints) in zip(engines, graphs, strict=True):
        nearest, ious = best_ious(boxes[scores >= threshold], own_boxes)
        matched += (ious >= 0.8).tolist()
        if model.locator and len(nearest):
            offsets = keypoints[scores >= threshold, :, :2] - own_keypoints[nearest, :, :2]
            distances += np.linalg.norm(offsets, axis=2).ravel().tolist()
    counts = [sum((found[1] >= threshold).sum() for found in results) for results in (engines, graphs)]
    aps = [MatchResult.of([found[:2] for found in results], truths).ap for results in (engines, graphs)]
    cells = [
        name,
        f"{100 * np.mean(matched):.1f}%",
        "{}, {}".format(*counts),
        "{:.1f}, {:.1f}".format(*aps),
        "{:.1f}, {:.1f}".format(*np.quantile(distances, [0.5, 0.9])) if distances else "",
        f"{pck(model, labels, engines):.1f}, {pck(model, labels, graphs):.1f}" if model.locator else "",
        f"{engine_seconds:.2f}, {graph_seconds:.2f}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print("| Category | Matched at IoU 0.8 | Count | AP | Keypoints' distance: median, 90% | PCK | Seconds |")
    for name in sys.argv[1:] or SETS:
        compare(name)
