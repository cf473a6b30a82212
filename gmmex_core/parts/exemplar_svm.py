"""The exemplar SVM baseline for parts (Malisiewicz et al.): one positive, and hard negatives from other images."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.parts.part_ap import true_boxes
from gmmex_core.parts.prepared_exemplars import PreparedExemplar
from gmmex_core.parts.solver.eq4_problem import SharedCovariances
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.hard_negative_svm import SvmTarget, mined_svms


def exemplar_svms(
    covariances: SharedCovariances,
    exemplars: Sequence[PreparedExemplar],
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    seed: int,
    progress: Progress,
) -> list[tuple[np.ndarray, float, bool]]:
    """Train an SVM for each exemplar, and return its flattened weights, its bias, and whether mining converged.

    Negatives avoid the exemplar's own image, and the part's place in each object, or with no anchor, the whole object.
    """
    images = [image for image, photo in enumerate(photos) if photo.complete and not (photo.difficult or photo.crowds)]
    if any(not set(images) - {exemplar.source.image} for exemplar in exemplars):
        raise GmmexError("The exemplar SVM needs negatives: other images that are marked as finished.")
    by_photo = indices_by_image(instances)
    objects = np.array([instance.box for instance in instances], float).reshape(-1, 1, 4)

    def target_of(exemplar: PreparedExemplar) -> SvmTarget:
        template, own_image = exemplar.template, exemplar.source.image
        places = true_boxes(exemplar.anchor, template.extent, instances) if exemplar.anchor else objects

        def avoided(image: int) -> np.ndarray | None:
            return None if image == own_image else places[by_photo.get(image, [])].reshape(-1, 4)

        return SvmTarget(exemplar.features[None], template.extent, template.cell, own_image, avoided)

    targets = [target_of(exemplar) for exemplar in exemplars]
    svms = mined_svms(
        covariances.feature_map, covariances.shape, covariances.mean, targets, photos, images, seed, progress
    )
    return [(svm.weights, float(svm.offset), svm.converged) for svm in svms]
