"""Training one part again by the other methods, to compare them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmmex.records import ModelInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex_core.errors import GmmexError
from gmmex_core.features.registry import feature_map_named
from gmmex_core.labels import Exemplar
from gmmex_core.limits import SAMPLED_CELLS
from gmmex_core.parts.part import Part
from gmmex_core.parts.training import PartTrainer
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import Settings

COMPARED = ("elda", "mlda", "paper", "lda-rounds", "gmmex")


def under_other_methods(
    project: Project, model: ModelInfo, part: Part, progress: Progress
) -> Iterator[tuple[str, Part]]:
    """Yield each other method's name, and the part that it trains from the same exemplar and images.

    Nothing is stored. The parts' matches name images by id.
    """
    with project.reading() as db:
        seen = set(model.image_ids)
        data = CategoryDataset.read(
            project, db, [image for image in images.list_images(db) if image.id in seen], model.category.id
        )
    source = part.positives[0]
    rows, columns, _ = part.weights.shape
    if source.image not in data.positions:
        raise GmmexError("This part cannot be trained again, since the image of its exemplar has been removed.")
    cells = SAMPLED_CELLS if rows == columns and rows * columns == SAMPLED_CELLS else None
    exemplar = Exemplar(data.positions[source.image], source.box, cells)
    for method in COMPARED:
        if method != model.settings.method:
            settings = Settings(method, cells=model.settings.cells, seed=model.settings.seed)
            other = (
                PartTrainer(feature_map_named(part.features), data.photos, data.instances, settings)
                .run([exemplar], progress)
                .parts[0]
            )
            yield method, replace(other, positives=other.positives.renumbered(np.array(list(data.positions))))
