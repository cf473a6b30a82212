"""The engine against other libraries, on one thread each, taking turns on the same inputs."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import dlib
from skimage.feature import hog as skimage_hog

import gmmex_core as gm
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.parts.fitting import Fitter
from gmmex_core.parts.sampling import sample
from gmmex_core.parts.solver.reference import ReferenceSolver
from gmmex_core.runtime.parallel import ONE_OF_MANY, serial_blas
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import arrays_of, project_of, thousand_parts, timed
from tests.benchmarks.racing import photographs, race
from tests.problems import mined_problems


def opencv_hog(shape):
    """One window as large as the image, so that no block is computed or copied twice."""
    size = shape[1] // 8 * 8, shape[0] // 8 * 8
    descriptor = cv2.HOGDescriptor(size, (16, 16), (8, 8), (8, 8), 9)
    return descriptor.compute


def hog(zoom):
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
    """Both start at the photograph's own resolution. gmmex has more levels below it, and scans mirror images too.

    gmmex returns its best 100, and dlib is spared that work by a threshold that nothing passes.
    """
    ours, detectors = model.keeping(range(count)), [theirs] * count
    runners = {
        "gmmex": ours.detect,
        "dlib": lambda image: dlib.fhog_object_detector.run_multiple(detectors, image, 0, 1e3),
    }
    return race(runners, photographs(8 if count * zoom <= 100 else 2 if zoom == 1 else 1, zoom), 3 if count > 1 else 7)


def solving():
    """One part at its searched γ, alone and from a cold start."""
    with project_of("birds/train.json") as project:
        photos, instances = arrays_of(project)
        fitter, problems = mined_problems(
            photos, sample(HOG, photos, instances, 1, 0, 1, Progress()), instances, gm.Settings()
        )
    ((found, _),) = fitter.solve(problems)
    seconds, _ = timed(list, Fitter(fitter.covariances, gm.Settings().resolved()).solve(problems, [found.margin]))
    (reference := ReferenceSolver(fitter.covariances, problems)).solve([0], [found.margin])
    return {"gmmex": 1000 * seconds, "Clarabel": 1000 * reference.clarabel_seconds}


def main():
    def show(job, times):
        ours = times.pop("gmmex")
        peers = ", ".join(f"{name} {each:,.1f} ms ({each / ours:.1f}×)" for name, each in times.items())
        print(f"| {job} | {ours:,.2f} ms | {peers} |", flush=True)

    cv2.setNumThreads(1)
    alone = ONE_OF_MANY.set(True)
    # Parts whose cells were 16 pixels are sought down to cells of 8, as dlib's filters are.
    model = gm.Model(tuple(replace(part, smallest_cell=16.0, image_size=1.0) for part in thousand_parts().parts))
    theirs = dlib_filter()
    with serial_blas():
        for size, zoom in (("500×375", 1), ("1581×1186", 10**0.5)):
            show(f"HOG, {size}", hog(zoom))
            for count in (1, 100, 1000):
                show(f"{count:,} of 5×5, {size}", detection(model, theirs, count, zoom))
        show("One solve", solving())
    ONE_OF_MANY.reset(alone)
