"""dlib's HOG detector as a peer. It needs `pip install dlib`.

Its window, C and enlargement are chosen for each category on the train split: a third of it scores, and up to
120 of the other images that hold the category train.
"""

import itertools
import re
import resource
import tempfile
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree as ET

import dlib
import numpy as np

from gmmex_core.geometry.iou import box_iou, box_sizes
from gmmex_core.metrics.detection_matching import MatchResult
from gmmex_core.runtime.parallel import CORES

WINDOWS = (28, 40, 56, 80, 112, 160, 224)  # pixels; the search starts at 80, dlib's default
COSTS = (0.003, 0.015, 0.075, 0.375, 1.875)  # C for each training image, since dlib averages its loss
PATIENCE = 900  # processor seconds for a trial


def _fit(boxes, shape):
    """The IoU of each box with a window of these proportions and the same area, or of this size if that is more."""
    windows = shape * np.maximum(box_sizes(boxes) / np.sqrt(shape.prod()), 1)[:, None]
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2
    return box_iou(np.hstack([-halves, halves]), np.hstack([-windows, windows]) / 2)


def train(files, truths, window, cost, may_enlarge, epsilon=0.01):
    """The detector, and the processor seconds that it took. Boxes out of its window's reach are ignored."""
    every = np.concatenate([truth.objects for truth in truths])
    shape = (every[:, 2:] - every[:, :2]).mean(axis=0)
    enlarged = int(may_enlarge and np.median(box_sizes(every)) < window)
    if enlarged:  # dlib holds every pyramid in memory, and for all of voc those would need over 20 GB
        kept = sorted(sorted(range(len(files)), key=lambda i: not len(truths[i].objects))[:400])
        files, truths = [files[i] for i in kept], [truths[i] for i in kept]
    fits = [_fit(truth.objects, shape * window / np.sqrt(shape.prod()) / 2**enlarged) for truth in truths]
    fits = [np.where(fit > 0.55, fit, np.inf) for fit in fits]
    options = dlib.simple_object_detector_training_options()
    options.C, options.detection_window_size, options.upsample_limit = cost * len(files), window**2, enlarged
    options.add_left_right_image_flips, options.num_threads, options.epsilon = True, CORES, epsilon
    with tempfile.TemporaryDirectory() as folder:
        labels, saved = str(Path(folder, "labels.xml")), str(Path(folder, "detector.svm"))
        while True:
            images = ET.SubElement(root := ET.Element("dataset"), "images")
            for file, truth, fit in zip(files, truths, fits, strict=True):
                image = ET.SubElement(images, "image", file=str(file))
                boxes = np.concatenate([truth.objects, truth.difficult]).round().astype(int).tolist()
                for (x0, y0, x1, y1), each in itertools.zip_longest(boxes, fit, fillvalue=np.inf):
                    facts = {"left": x0, "top": y0, "width": x1 - x0, "height": y1 - y0, "ignore": int(each > 1)}
                    ET.SubElement(image, "box", {name: str(value) for name, value in facts.items()})
            ET.ElementTree(root).write(labels)
            started = time.process_time()
            try:
                dlib.train_simple_object_detector(labels, saved, options)
                return dlib.simple_object_detector(saved), time.process_time() - started
            except RuntimeError as error:
                refused = set(re.findall(r"^  (.+)$", str(error), re.MULTILINE))
                refused |= {str(files[int(i) % len(files)]) for i in re.findall(r"image index +(\d+)", str(error))}
                if not refused:
                    raise
                for file, fit in zip(files, fits, strict=True):
                    if str(file) in refused:
                        fit[fit.argmin()] = np.inf


def score(detector, files, truths, enlargements):
    found = []
    for file in files:
        image = dlib.load_rgb_image(str(file))
        boxes, scores, _ = dlib.simple_object_detector.run_multiple([detector], image, enlargements, -1.5)
        boxes = np.array([(b.left(), b.top(), b.right() + 1, b.bottom() + 1) for b in boxes], float).reshape(-1, 4)
        found.append((np.clip(boxes, 0, image.shape[1::-1] * 2)[:100], np.array(scores)[:100]))
    return MatchResult.of(found, truths)


def train_briefly(files, truths, window, cost, may_enlarge):
    """As a trial does: on some of the images, and to a looser tolerance than dlib's default."""
    fitted = [i for i in range(len(files)) if i % 3 and len(truths[i].objects)][:120]
    return train([files[i] for i in fitted], [truths[i] for i in fitted], window, cost, may_enlarge, 0.05)


def _trial(files, truths, window, cost, may_enlarge):
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    detector, _ = train_briefly(files, truths, window, cost, may_enlarge)
    return max((score(detector, files[::3], truths[::3], n).ap, may_enlarge, n) for n in (0, 1))


def trial(files, truths, window, cost):
    """(AP, whether training may enlarge images, enlargements in scoring). If enlarging is too slow, it goes without."""
    for may_enlarge in (True, False):
        with ProcessPoolExecutor(1) as pool, suppress(BrokenExecutor):
            return pool.submit(_trial, files, truths, window, cost, may_enlarge).result()
    return 0, False, 0


def choose(files, truths):
    """(window, cost, may_enlarge, enlargements), by climbing along the window and then along C while AP improves."""
    trials = {}

    def tried(window, cost):
        if (window, cost) not in trials:
            trials[window, cost] = trial(files, truths, WINDOWS[window], COSTS[cost])
            print(f"  window {WINDOWS[window]}, C {COSTS[cost]} an image: {trials[window, cost]}", flush=True)
        return trials[window, cost]

    best = WINDOWS.index(80), 2
    for across, along in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        while 0 <= (window := best[0] + across) < len(WINDOWS) and 0 <= (cost := best[1] + along) < len(COSTS):
            if tried(window, cost) <= tried(*best):
                break
            best = window, cost
    return WINDOWS[best[0]], COSTS[best[1]], *tried(*best)[1:]
