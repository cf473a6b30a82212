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
    """Each seed's flattened weights, its bias, and whether its mining ran dry."""
    images = [i for i, photo in enumerate(photos) if photo.complete and not (photo.difficult or photo.crowds)]
    if any(not set(images) - {each.exemplar.image} for each in exemplars):
        raise GmmexError("The exemplar SVM needs negatives: other images that are marked as finished.")
    by_photo, objects = indices_by_image(instances), np.array([each.box for each in instances], float).reshape(-1, 1, 4)

    def sought(each: PreparedExemplar) -> SvmTarget:
        places = true_boxes(each.anchor, each.template.extent, instances) if each.anchor else objects
        home, template = each.exemplar.image, each.template
        return SvmTarget(
            each.features[None],
            template.extent,
            template.cell,
            home,
            lambda image: None if image == home else places[by_photo.get(image, [])].reshape(-1, 4),
        )

    machines = mined_svms(
        covariances.feature_map,
        covariances.shape,
        covariances.mean,
        list(map(sought, exemplars)),
        photos,
        images,
        seed,
        progress,
    )
    return [(machine.weights, float(machine.offset), machine.settled) for machine in machines]
