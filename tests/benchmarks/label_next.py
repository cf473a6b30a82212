"""Whether the images that `label-next` chooses teach a detector more than random ones. Only VOC's train split is used.

python -m tests.benchmarks.label_next [CATEGORY...]

A detector is trained on three images. Five more are labelled from a pool of 40, it is trained again, and it is scored
on 40 others. Half of each have the category. Every category is tried with two seeds.
"""

import sys
from functools import cache
from itertools import product

import numpy as np
from scipy.stats import sem

from gmmex.store import images, labels, models
from gmmex.store.categories import list_categories
from gmmex.workflows.dataset.selection import find_category
from gmmex.workflows.detect.label_next import choose_images
from gmmex.workflows.evaluate.model_scores import evaluate
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.train.request import TrainRequest
from gmmex.workflows.train.training import train
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import project_of

CATEGORIES, SEEDS = ("bicycle", "car", "cat", "horse", "tvmonitor"), (0, 1)
FIRST, ADDED, POOL, SCORED = 3, 5, 40, 40


@cache
def train_split():
    """Return PASCAL VOC's project with every label taken out, the ids of its train split, and the labels."""
    project = project_of("voc")
    with project.writing() as db:
        labels.remove_shapes(db, objects := labels.list_objects(db))
        return project, [image.id for image in images.list_images(db) if image.split == "train"], objects


def compare(category, seed):
    """Return the all-point AP, the count error and the number of boxes, after chosen images and after random ones."""
    project, ids, objects = train_split()
    with project.reading() as db:
        category_id = find_category(list_categories(db), category).id
    objects = [shape for shape in objects if shape.category_id == category_id]
    random, having = np.random.default_rng(seed), {shape.image_id for shape in objects if not shape.difficult}
    positive, negative = (
        random.permutation([i for i in ids if (i in having) == has]).tolist() for has in (True, False)
    )
    first, mixed = positive[:FIRST], [i for pair in zip(positive[FIRST:], negative, strict=False) for i in pair]
    pool, scored = mixed[:POOL], mixed[POOL : POOL + SCORED]

    def train_on(labelled):
        splits = dict.fromkeys(pool, "pool") | dict.fromkeys(scored, "val") | dict.fromkeys(labelled, "labelled")
        with project.writing() as db:
            every = [image.id for image in images.list_images(db)]
            images.set_field(db, "split", {i: splits.get(i, "test") for i in every})
            images.set_field(db, "finished", {i: splits.get(i) != "pool" for i in every})
            labels.remove_shapes(db, labels.list_objects(db))
            labels.add_shapes(db, [shape for shape in objects if shape.image_id in {*labelled, *scored}])
        train(project, TrainRequest("m", category=category, split="labelled", detector="parts"), Progress())

    train_on(first)
    with project.reading() as db:
        model, _ = load_stored_model(db, models.find_model(db, "m"))
    chosen = [image.id for image in choose_images(project, [model], Progress(), count=ADDED).images]
    rows = []
    for added in (chosen, random.permutation(pool)[:ADDED].tolist()):
        train_on(first + added)
        result = evaluate(project, "m", "detection", "val", Progress())
        rows.append((result.matching.ap, result.count_error, sum(shape.image_id in added for shape in objects)))
    return rows


def show(name, rows):
    chosen, random = ("AP {:.1f}, count error {:.1f}, {:g} new boxes".format(*row) for row in rows)
    print(f"{name}: chosen: {chosen}; random: {random}", flush=True)


if __name__ == "__main__":
    results = []
    for category, seed in product(sys.argv[1:] or CATEGORIES, SEEDS):
        results.append(compare(category, seed))
        show(f"{category}, seed {seed}", results[-1])
    show("Mean", np.mean(results, axis=0))
    gains = [chosen[0] - random[0] for chosen, random in results]
    print(f"Choosing gains {np.mean(gains):.1f} of AP, with a standard error of {sem(gains):.1f}.")
