"""Queries from one box, with the truth that their matches are scored against."""

from dataclasses import dataclass, replace

import numpy as np

from gmmex.store import images
from gmmex.store.categories import list_categories
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.selection import find_category, in_split
from gmmex_core.finding.examples import Example
from gmmex_core.geometry import boxes
from gmmex_core.metrics.detection_matching import MatchResult, Outcome, ground_truths

HEAD = ("beak", "crown", "forehead", "left_eye", "right_eye", "nape", "throat")
_SMALLEST = 32  # pixels: nobody would choose a smaller object to search by


def head_of(bird):
    """A square of 0.4 of the bird's size, on the mean of its head's visible keypoints."""
    points = [point for name, point in bird.keypoints.items() if name.replace(" ", "_") in HEAD]
    side = 0.4 * boxes.size(bird.box)
    return replace(bird, box=boxes.around(*np.mean(points, axis=0).tolist(), side, side)) if points else None


@dataclass(frozen=True)
class Task:
    photos: dict
    truths: list
    queries: list

    @classmethod
    def of(cls, project, category, split, count, most=None):
        """`category` is "head" for birds. `most` limits the images."""
        with project.reading() as db:
            categories = list_categories(db)
            chosen = categories[0] if category == "head" else find_category(categories, category)
            data = CategoryDataset.read(project, db, in_split(images.list_images(db), split)[:most], chosen.id)
        sought = list(filter(None, map(head_of, data.instances))) if category == "head" else data.instances
        large = [each for each in sought if boxes.size(each.box) >= _SMALLEST]
        picked = (large[index] for index in np.random.default_rng(0).permutation(len(large))[:count])
        return cls(
            dict(enumerate(data.photos)),
            ground_truths(data.photos, sought),
            [Example(each.image, each.box) for each in picked],
        )

    def ap(self, found, without):
        """All-point AP of a FOUND array, on all the images but these."""
        scored, order = (
            [image for image in self.photos if image not in without],
            np.argsort(found["image"], kind="stable"),
        )
        pieces = np.split(found[order], np.searchsorted(found["image"][order], np.arange(1, len(self.photos))))
        return MatchResult.of(
            [(pieces[i]["box"], pieces[i]["score"]) for i in scored], [self.truths[i] for i in scored]
        ).ap

    def is_right(self, example):
        """What a user who agreed with the labels would decide. A difficult object is accepted."""
        return self.truths[example.image].match(np.array([example.box]))[0][0] <= Outcome.IGNORED
