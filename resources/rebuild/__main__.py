"""Train the box head and the ranker again, from the train splits of labelled projects.

    cd resources && python -m rebuild PROJECT... [--hold-out CATEGORY]... [--projection]

docs/find.md says which data the shipped files were made from.
"""

from pathlib import Path

import click
import numpy as np

import gmmex_resources
from gmmex.store import categories, images, labels
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.dataset.selection import training_images
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.runtime.parallel import thread_map
from rebuild.box_head import train_box_head
from rebuild.part_tasks import part_tasks
from rebuild.projection import estimate_projection
from rebuild.ranker import Ranker, first_ranker, simulate_search, train_ranker
from rebuild.tasks import Label, LabelledSet, draw_tasks

_SEARCHES = (80, 600)  # simulated with the starting rule, and then with the ranker that those give


def read_set(project: Project, most_images: int) -> LabelledSet:
    """Read an evenly spaced sample of a project's finished training images."""
    with project.reading() as db:
        chosen = [image for image in training_images(images.list_images(db), None) if image.finished]
        chosen = [chosen[index] for index in np.unique(np.linspace(0, len(chosen) - 1, most_images).astype(int))]
        names = {category.id: category.name for category in categories.list_categories(db)}
        objects = [
            [
                Label(
                    names[box.category_id],
                    box.box,
                    box.difficult or box.crowd,
                    {point.name: (point.x, point.y) for point in box.keypoints if point.visible},
                )
                for box in labels.list_objects(db, image_id=image.id)
            ]
            for image in chosen
        ]
    return LabelledSet(project.path.stem, photos_of(project, chosen), objects)


@click.command()
@click.argument("projects", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--hold-out", multiple=True, metavar="CATEGORY", help="Never learn from this category.")
@click.option("--images", "most_images", default=800, help="The most images to take from a project.")
@click.option("--projection", is_flag=True, help="Only estimate the projection. Its features then need a new KEY.")
def rebuild(projects: tuple[Path, ...], hold_out: tuple[str, ...], most_images: int, projection: bool) -> None:
    """Rebuild the learned files of gmmex_resources."""
    context = click.get_current_context()
    sets = [read_set(context.with_resource(Project(path)), most_images) for path in projects]
    if projection:
        estimated = estimate_projection([photo for labelled in sets for photo in labelled.photos[::6]])
        position_means, axes = estimated.position_means.astype(np.float16), estimated.axes.astype(np.float16)
        np.savez_compressed(gmmex_resources.PROJECTION, position_means=position_means, axes=axes)
        return
    tasks = []
    for labelled in sets:
        tasks += labelled.tasks(1) + labelled.cropped().tasks(0) if labelled.has_small_objects else labelled.tasks(0)
    tasks = [task for task in tasks if task.category not in hold_out] + part_tasks(sets, hold_out)
    click.echo(f"Training the box head on {len(tasks)} tasks.")
    train_box_head(tasks).save(gmmex_resources.BOX_HEAD)

    def retrained(ranker: Ranker, count: int, first_seed: int) -> Perceptron:
        click.echo(f"Training the ranker on {count} searches.")
        numbered = list(enumerate(draw_tasks(tasks, count), first_seed))
        searches = thread_map(lambda pair: simulate_search(pair[1], pair[0], ranker), numbered)
        return train_ranker([one_pass for search in searches for one_pass in search])

    retrained(retrained(first_ranker, _SEARCHES[0], 0), _SEARCHES[1], 1000).save(gmmex_resources.RANKER)


rebuild()
