"""What a project's labels, exemplars and decisions teach a search of one category."""

from collections.abc import Container, Sequence
from itertools import zip_longest
from typing import TypeVar

from gmmex.records import ExemplarBox
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex.workflows.find.searching import examples_of, is_part
from gmmex_core.finding.examples import Example
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.geometry import boxes
from gmmex_core.limits import box_fault
from gmmex_core.runtime.progress import Progress

T = TypeVar("T")

_POSITIVES, _NEGATIVES = 40, 24  # of more, an evenly spaced sample
_SAME_THING_IOU = 0.3


def category_examples(
    project: Project,
    search: ExemplarSearch,
    exemplar: ExemplarBox,
    accepted: Sequence[Example],
    rejected: Sequence[Example],
    progress: Progress,
) -> tuple[list[Example], list[Example]]:
    """Return a search's positives and negatives: these decisions on its own matches, and what its category adds.

    The category's labels and other exemplars are positives, and other categories' labels are negatives. The decisions
    on its other exemplars' matches count too. An exemplar on only a part of an object learns from none of these.
    """
    with project.reading() as db:
        objects = [label for label in labels.list_objects(db) if not (label.crowd or label.difficult)]
        own_boxes = labels.boxes_by_image(db, exemplar.category_id)
        siblings = [
            other
            for other in labels.list_exemplars(db, category_id=exemplar.category_id)
            if other.id != exemplar.id and not is_part(other.box, own_boxes.get(other.image_id, ()))
        ]
        decisions = [
            decision for other in siblings for decision in labels.list_decisions(db, exemplar_id=other.id or 0)
        ]
    if is_part(exemplar.box, own_boxes.get(exemplar.image_id, ())):
        return list(accepted), list(rejected)

    by_category: dict[int, list[Example]] = {}
    for label in objects:
        by_category.setdefault(label.category_id, []).append(Example(label.image_id, label.box))
    drawn = [Example(other.image_id, other.box) for other in siblings]
    drawn += _spaced(by_category.pop(exemplar.category_id, []), _POSITIVES)
    in_turn = zip_longest(*(_spaced(examples, _NEGATIVES) for examples in by_category.values()))
    others = [example for turn in in_turn for example in turn if example][:_NEGATIVES]

    taken, images = [search.exemplar, *accepted, *rejected], search.filter.photos
    drawn, others = (
        search.filter.with_best_poses(_new(examples, taken, images), progress) for examples in (drawn, others)
    )
    right, wrong = (
        _new(_spaced(examples_of(decisions, verdict), _POSITIVES), taken, images) for verdict in (True, False)
    )
    return [*drawn, *right, *accepted], [*others, *wrong, *rejected]


def _spaced(items: list[T], count: int) -> list[T]:
    return items[:: max(1, len(items) // count)][:count]


def _new(examples: Sequence[Example], taken: list[Example], images: Container[int]) -> list[Example]:
    """Return the usable examples that show nothing in `taken`, and add them to it."""
    new = []
    for example in examples:
        is_known = any(
            other.image == example.image and boxes.iou(other.box, example.box) > _SAME_THING_IOU for other in taken
        )
        if example.image in images and not is_known and not box_fault(example.box):
            new.append(example)
            taken.append(example)
    return new
