"""Estimate the pretrained feature map's generic statistics again, from a project's training images.

cd resources && python -m rebuild.background PROJECT
"""

from pathlib import Path

import click

import gmmex_resources
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.dataset.selection import training_images
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background

_ONE_IMAGE_IN = 4


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
def rebuild_background(path: Path) -> None:
    """Rebuild pretrained_background.npz in gmmex_resources."""
    with Project(path) as project:
        with project.reading() as db:
            chosen = training_images(images.list_images(db), None)[::_ONE_IMAGE_IN]
        statistics = Background.estimate(PRETRAINED_MAP, photos_of(project, chosen), 0, Progress())
    with gmmex_resources.PRETRAINED_BACKGROUND.open("wb") as file:
        statistics.save(file)


if __name__ == "__main__":
    rebuild_background()
