"""The engine against other libraries, on one thread each, taking turns on the same decoded photographs."""

import tempfile
import time
from pathlib import Path

import cv2
import dlib
import numpy as np
from PIL import Image
from skimage.feature import hog as skimage_hog

import gmmex_core as gm
from tests.support import DATA


def photographs(count, zoom=1.0):
    """Those of voc that are 500×375, enlarged by `zoom` each way."""
    found = []
    for path in sorted((DATA / "voc" / "JPEGImages").iterdir(), reverse=True):
        with Image.open(path) as image:
            if image.size == (500, 375):
                size = round(500 * zoom), round(375 * zoom)
                found.append(np.array(image.convert("RGB").resize(size, Image.Resampling.BICUBIC)))
        if len(found) == count:
            break
    return found


def race(runners, images, rounds):
    """Each runner's milliseconds an image: the mean over the images of the median over the rounds."""
    seconds = np.empty((len(runners), len(images), rounds + 1))
    for turn in range(rounds + 1):
        for row, run in enumerate(runners.values()):
            for column, image in enumerate(images if turn else images[:1]):
                started = time.perf_counter()
                run(image)
                seconds[row, column, turn] = time.perf_counter() - started
    return dict(zip(runners, 1000 * np.median(seconds[..., 1:], axis=2).mean(axis=1), strict=True))


def opencv_hog(shape):
    """One window as large as the image, so that no block is computed or copied twice."""
    size = shape[1] // 8 * 8, shape[0] // 8 * 8
    descriptor = cv2.HOGDescriptor(size, (16, 16), (8, 8), (8, 8), 9)
    return descriptor.compute


def features(zoom):
    images = photographs(8 if zoom == 1 else 2, zoom)
    runners = {
        "gmmex": gm.hog,
        "OpenCV": opencv_hog(images[0].shape),
        "scikit-image": lambda image: skimage_hog(image, 9, (8, 8), (2, 2), channel_axis=2),
    }
    return race(runners, images, 5)


def dlib_filter():
    """A trained detector whose filter is 5×5 cells: a window of 3×3, and the ring that dlib adds."""
    images, options = photographs(4), dlib.simple_object_detector_training_options()
    options.detection_window_size, options.upsample_limit, options.C = 24 * 24, 0, 1
    boxes = [[dlib.rectangle(200, 150, 223, 173)] for _ in images]
    with tempfile.TemporaryDirectory() as folder:
        dlib.train_simple_object_detector(images, boxes, options).save(saved := str(Path(folder, "filter.svm")))
        assert dlib.num_separable_filters(dlib.simple_object_detector(saved)) == 31 * 5
        return dlib.fhog_object_detector(saved)


def detection(model, theirs, count, zoom):
    """Both start at the photograph's own resolution. gmmex has more levels below it, and scans mirror images too."""
    ours, detectors = model.keeping(range(count)), [theirs] * count
    runners = {
        "gmmex": ours.detect,
        "dlib": lambda image: dlib.fhog_object_detector.run_multiple(detectors, image, 0, 0.0),
    }
    return race(runners, photographs(2 if count * zoom > 100 else 8, zoom), 3 if count > 1 else 7)
