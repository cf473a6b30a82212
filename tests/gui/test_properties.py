"""Properties of the undo stack and of the canvas's geometry."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmex.gui.annotate import geometry
from gmmex.records import Decision, ExemplarBox, Keypoint, ObjectBox, Proposal
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.workflows.dataset.edits import Edit, MergeCategories, ReplaceRecords, SetCategory, SetImages
from gmmex_core.geometry import boxes

READERS = labels.list_objects, labels.list_exemplars, labels.list_proposals, labels.list_decisions
SIZE = 200, 150
WHOLE = 0, 0, *SIZE
SEEDED = settings(max_examples=150, derandomize=True, deadline=None)
NUMBER = st.integers(-1200, 1600).map(lambda quarters: quarters / 4)
BOX = st.tuples(NUMBER, NUMBER, NUMBER, NUMBER).map(lambda corners: boxes.spanning(*corners)).filter(boxes.area)


def state_of(project):
    with project.reading() as db:
        return [each for read in READERS for each in read(db)], list_categories(db), images.list_images(db)


def any_edit(state, dice):
    records, categories, _ = state
    category, image, box = dice.choice(categories), dice.randint(1, 3), (dice.randint(0, 99), 0, 120, 90)
    some, point = dice.sample(records, dice.randint(1, 3)), (Keypoint(category.keypoints[0], 5, 6, False),)
    new = [
        ObjectBox(None, image, category.id, box, point, difficult=True),
        ExemplarBox(None, image, category.id, box),
        Proposal(None, image, category.id, box, 0.5, point),
        Decision(None, image, 1, box, True),
    ]
    steps = [
        ReplaceRecords((), dice.sample(new, 2)),
        ReplaceRecords(some, ()),
        ReplaceRecords(some, [replace(each, box=box) for each in some]),
        SetImages("finished", {image: dice.random() < 0.5, 7: False}),
        SetImages("split", {image: dice.choice([None, "val"])}),
        SetCategory(replace(category, name=f"name {dice.random()}", colour="#123456")),
        *[MergeCategories(*dice.sample([each.id for each in categories], 2)) for _ in categories[1:]],
    ]
    return Edit("edit", [dice.choice(steps)])


@pytest.mark.parametrize("seed", range(3))
def test_any_walk_of_edits_undos_and_redos_returns_to_the_states_that_it_left(opened, seed):
    dice, history, project = random.Random(seed), opened.annotate.editor.history, opened.session.project
    states, at = [state_of(project)], 0
    for move in dice.choices(["edit", "undo", "redo"], [4, 3, 2], k=70) + ["undo"] * 70:
        if move == "edit":
            assert history.commit(any_edit(states[at], dice))
            states, at = [*states[: at + 1], state_of(project)], at + 1
        elif history.done if move == "undo" else history.undone:
            getattr(history, move)()
            at += 1 if move == "redo" else -1
            assert state_of(project) == states[at]
        assert (len(history.done), len(history.undone)) == (at, len(states) - 1 - at)
    assert at == 0


def inside(box):
    return boxes.intersection(box, WHOLE) == box


@SEEDED
@given(BOX, BOX)
def test_overlap_is_a_symmetric_share(a, b):
    assert 0 <= boxes.iou(a, b) == boxes.iou(b, a) <= boxes.iou(a, a) == 1
    assert boxes.area(boxes.intersection(a, b)) <= min(boxes.area(a), boxes.area(b))
    assert boxes.around(*boxes.centre(a), *boxes.extent(a)) == a == boxes.intersection(a, boxes.holding([*a, *b]))


@SEEDED
@given(NUMBER, NUMBER, NUMBER, NUMBER)
def test_a_drawn_box_is_on_whole_pixels_inside_whichever_way_it_is_dragged(x0, y0, x1, y1):
    box = geometry.drawn(x0, y0, x1, y1, SIZE)
    assert inside(box) and box == boxes.rounded(box) == geometry.drawn(x1, y0, x0, y1, SIZE) == boxes.spanning(*box)


@SEEDED
@given(BOX, NUMBER, NUMBER, st.sampled_from([(), (0,), (3,), (0, 1), (2, 3), (2, 1)]))
def test_a_drag_keeps_corners_in_order_and_takes_no_box_out_of_its_image(box, dx, dy, sides):
    moved = geometry.dragged(geometry.Grip(ExemplarBox(1, 1, 1, box), sides), dx, dy, SIZE).box
    assert moved == boxes.spanning(*moved) and boxes.holding([*moved, *box, *WHOLE]) == boxes.holding([*box, *WHOLE])
    assert sides or boxes.extent(moved) == boxes.extent(box)


@SEEDED
@given(st.lists(BOX, min_size=1, max_size=4), NUMBER, NUMBER)
def test_boxes_that_move_together_share_one_shift(some, dx, dy):
    moved = geometry.moved_together([ExemplarBox(1, 1, 1, box) for box in some], dx, dy, SIZE)
    shifts = [(new.box[0] - old[0], new.box[1] - old[1]) for new, old in zip(moved, some, strict=True)]
    assert len(set(shifts)) == 1
