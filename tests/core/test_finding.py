"""Searching from one box."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

import gmmex_core as gm
from gmmex_core.features.pyramid import cell_count, plan_levels
from gmmex_core.features.tiles import tiles_of
from gmmex_core.finding.exemplar_filter import penalise_rejected
from gmmex_core.geometry import boxes
from tests.support import noise


def letter(side=60, bars=2):
    """An F, which has no symmetry, or with three bars an E."""
    picture = Image.new("L", (60, 60))
    for stroke in [(14, 6, 22, 54), (14, 6, 48, 13), (14, 26, 40, 33), (14, 47, 48, 54)][: bars + 1]:
        ImageDraw.Draw(picture).rectangle(stroke, 255)
    return picture.resize((side, side), Image.Resampling.LANCZOS)


def page(*placed, size=(400, 300), seed=0):
    """Masks at (x, y), in white on faint noise."""
    picture = Image.fromarray(
        np.tile(100 + noise(200, 200, seed)[..., 0] // 10, (-(-size[1] // 200), -(-size[0] // 200)))[
            : size[1], : size[0]
        ]
    )
    for mask, corner in placed:
        picture.paste(255, corner, mask)
    return np.asarray(picture)


QUERY, BOX = page((letter(), (20, 20))), (20, 20, 80, 80)


def at(found, image, x, y, side=60):
    """The match on a square, if there is one."""
    return next(
        (each for each in found if each.image == image and boxes.iou(each.box, (x, y, x + side, y + side)) > 0.6), None
    )


def test_several_in_an_image_are_found_at_other_sizes_and_mirrored():
    other = page((letter(), (10, 10)), (letter(110), (200, 20)), (ImageOps.mirror(letter(40)), (50, 200)), seed=1)
    found = gm.find([QUERY, other], (0, BOX), 4)
    assert (
        at(found, 0, 20, 20)
        and not at(found, 1, 10, 10).mirrored
        and at(found, 1, 200, 20, 110)
        and at(found, 1, 50, 200, 40).mirrored
    )
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert not any(each.mirrored for each in gm.find([QUERY, other], (0, BOX), mirrored=False))
    sizes = [boxes.size(each.box) for each in gm.find([QUERY, other], (0, BOX), 3, min_size=90, max_size=130)]
    assert 80 < min(sizes) <= max(sizes) < 140


@pytest.mark.parametrize(("angle", "mirrored"), [(90, False), (45, False), (210, True)])
def test_rotations_are_found_with_their_angle_only_when_asked_for(angle, mirrored):
    turned = ImageOps.expand(letter(), 10).rotate(angle, Image.Resampling.BICUBIC)
    other = page((ImageOps.mirror(turned) if mirrored else turned, (190, 90)), seed=1)
    own, match = gm.find([QUERY, other], (0, BOX), 2, rotations=True)
    assert at([own, match], 1, 200, 100) and (match.angle + own.angle, match.mirrored != own.mirrored) == (
        angle,
        mirrored,
    )
    upright = at(gm.find([QUERY, other], (0, BOX)), 1, 200, 100)
    assert upright is None or upright.score < 0.75 * match.score


def test_rejecting_one_lookalike_demotes_the_others_and_accepting_promotes_them():
    other = page(
        (letter(), (10, 10)), (letter(bars=3), (110, 10)), (ImageOps.mirror(letter(bars=3)), (210, 150)), seed=1
    )

    def lead(**decided):
        found = gm.find([QUERY, other], (0, BOX), refine=False, **decided)
        lookalike = at(found, 1, 110, 10)
        return at(found, 1, 10, 10).score - (lookalike.score if lookalike else 1)

    mirrored_e = [(1, (210, 150, 270, 210))]
    assert lead(reject=mirrored_e) - 0.5 > lead() > lead(accept=mirrored_e) + 0.5


def test_a_rejection_teaches_colour():
    mask = page((letter(), (10, 10)), (letter(), (110, 10)), (letter(), (210, 150)), (letter(), (310, 150)), seed=1)
    picture = np.repeat(mask[..., None], 3, axis=2)
    picture[:, 200:, 1] //= 3
    for decided, least, most in (({}, -1, 1), ({"reject": [(0, (210, 150, 270, 210))]}, 3, 6)):
        found = gm.find([picture], (0, (10, 10, 70, 70)), refine=False, **decided)
        assert least < at(found, 0, 110, 10).score - at(found, 0, 310, 150).score < most


def test_the_constrained_filter_is_the_optimum_of_its_problem():
    random = np.random.default_rng(0)
    start, rejected = random.normal(size=30), random.normal(size=(8, 30))
    v, cost = cp.Variable(30), 0.3 / (rejected**2).sum(axis=1).mean()
    cp.Problem(cp.Minimize(cp.sum_squares(v - start) + cost * cp.sum_squares(cp.pos(rejected @ v)))).solve()
    assert (
        penalise_rejected(start, rejected) == pytest.approx(v.value, abs=1e-4) and np.abs(v.value - start).max() > 0.01
    )


@given(
    st.integers(1, 16_000),
    st.integers(1, 16_000),
    st.integers(-8, 12),
    st.floats(0, 1),
    st.floats(0, 1),
    st.integers(0, 25),
)
def test_each_window_lies_whole_in_just_one_tile_and_no_tile_is_large(width, height, finest, x, y, above):
    half, tiles = 6 * 8 * 2 ** ((finest + above) / 5), list(tiles_of(width, height, finest))
    window = np.array([[x * width - half, y * height - half, x * width + half, y * height + half]])
    (owner,) = [tile for tile in tiles if tile.finest <= finest + above <= tile.coarsest and tile.owns(window)[0]]
    visible = boxes.intersection(tuple(window[0]), (0, 0, width, height))
    assert boxes.intersection(visible, owner.region) == visible
    assert cell_count(plan_levels(owner.region, owner.finest)) < 1_500_000


def test_small_things_are_found_on_the_seams_of_a_very_large_image():
    corners = [(2976, 2976), (5980, 100), (8950, 8950), (4000, 6000)]
    large = page(*((letter(48), corner) for corner in corners), (letter(900), (500, 7000)), size=(9000, 9000))
    found = gm.find([QUERY, large], (0, BOX), 12, refine=False, min_size=48)
    assert all(at(found, 1, *corner, 48) for corner in corners) and at(found, 1, 500, 7000, 900)
    assert sum(boxes.iou(each.box, (2976, 2976, 3024, 3024)) > 0.3 for each in found) == 1


def test_a_part_is_matched_across_tiles():
    model = gm.train([QUERY], [(0, BOX)], settings=gm.Settings("elda"))
    found = model.detect(page((letter(), (1470, 20)), (letter(), (100, 1700)), size=(3000, 1800)), 3)
    assert sorted(round(each.box[0], -1) for each in found[:2]) == [100, 1470] and found[2].score < 0.7 * found[1].score


def test_images_too_small_or_thin_for_the_box_are_passed_over():
    found = gm.find([QUERY, noise(12, 12), noise(40_000, 8), np.zeros((90, 90), np.uint8)], (0, BOX))
    assert found[0].image == 0 and not {1, 2} & {each.image for each in found}


@pytest.mark.parametrize(
    ("box", "limits", "cause"),
    [
        ((0, 0, 3, 40), {}, "each side needs"),
        ((380, 280, 500, 400), {}, "outside"),
        (BOX, {"min_size": 90, "max_size": 50}, "smallest"),
    ],
)
def test_what_cannot_be_searched_for_says_why(box, limits, cause):
    with pytest.raises(gm.GmmexError, match=cause):
        gm.find([QUERY], (0, box), **limits)
