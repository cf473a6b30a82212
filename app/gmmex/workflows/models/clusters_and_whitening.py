"""The data behind the views of a detector's clusters and of whitening."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from gmmex.records import ImageInfo, ModelInfo
from gmmex.store import images, parts
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.dataset.pixels import pixels
from gmmex_core.arrays import under
from gmmex_core.features.registry import feature_map_named
from gmmex_core.features.template import Template
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.matches import Matches
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.illustrations import patch_views
from gmmex_core.whitening.stationary_statistics import CellStatistics

_MAX_AVERAGED = 80  # members
_MEAN_SIDE = 192
_PATCH_CELLS = 64


@dataclass(frozen=True, eq=False)
class StoredCluster:
    """One of a detector's templates, with the objects that it was made from."""

    number: int
    features: str  # the key of its feature map
    weights: np.ndarray
    extent: tuple[float, float]
    members: Matches  # the most typical first; they name images by id


def clusters_of(project: Project, model: ModelInfo) -> list[StoredCluster]:
    """Read a cluster for each of a detector's templates. A model without a detector has none."""
    with project.reading() as db:
        arrays = parts.get_arrays(db, model.id, "detector_template_")
        members = parts.list_members(db, model.id)
    if not arrays:
        return []
    bank = FilterBank.read(under("detector_template_", arrays))
    members = members or [Matches()] * len(bank)  # an imported model has none
    return [
        StoredCluster(i, bank.feature_map.key, bank.weights[i], tuple(bank.extents[i].tolist()), group)
        for i, group in enumerate(members)
    ]


def mean_image(project: Project, cluster: StoredCluster, known: dict[int, ImageInfo]) -> np.ndarray:
    """Return the average of a cluster's members, turned to face alike, with its contrast stretched."""
    width, height = (max(1, round(_MEAN_SIDE * side / max(cluster.extent))) for side in cluster.extent)
    remaining = [member for member in cluster.members if member.image in known]  # the others' images were removed
    total = np.zeros((height, width, 3))
    members = sorted(remaining[:_MAX_AVERAGED], key=lambda member: member.image)
    for index, member in enumerate(members):
        if index == 0 or member.image != members[index - 1].image:
            picture = Image.fromarray(pixels(project, known[member.image])).convert("RGB")
        total += np.asarray(picture.resize((width, height), box=member.box))[:, :: -1 if member.mirrored else 1]
    return np.interp(total, np.quantile(total, [0.005, 0.995]), [0, 255]).astype(np.uint8)


def background_of(project: Project, model: ModelInfo, features: str, progress: Progress) -> CellStatistics:
    """Return the statistics of the model's training images on the named features, for templates of any shape."""
    with project.reading() as db:
        seen = set(model.image_ids)
        photos = photos_of(project, [image for image in images.list_images(db) if image.id in seen])
    return Background.generic(feature_map_named(features)).adapted_cells(photos, model.settings.seed, progress)


def whitening_views(project: Project, image: ImageInfo, box: Box, statistics: CellStatistics) -> dict[str, np.ndarray]:
    """Return the features of one box: raw, centred, projected by PCA, and whitened."""
    sampler = statistics.feature_map.sampler(photos_of(project, [image])[0])
    features, _ = Template.of(boxes.checked(box), _PATCH_CELLS).describe(sampler)
    return patch_views(features, statistics)
