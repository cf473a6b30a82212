"""The paper's parts on the pretrained feature map."""

import numpy as np
import pytest

import gmmex_core as gm
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.reconstruction.filter_picture import mean_pictures
from gmmex_core.parts.solver.reference import ReferenceSolver
from gmmex_core.scan.matches import MATCH
from tests.problems import mined_problems
from tests.support import box_on, noise


def test_the_solver_reaches_clarabels_optimum_near_the_lda_margin(weights, cats):
    photos = Photo.of_each(cats[0][:6])
    objects = [cat for cat in cats[1] if cat[0] < len(photos)]
    exemplars, instances = [Exemplar(*box_on(objects[0], "nose"))], [Instance(*cat) for cat in objects]
    fitter, problems = mined_problems(photos, exemplars, instances, gm.Settings(cells=16), PRETRAINED_MAP)
    ((ours, _),) = fitter.solve(problems)
    (reference,) = ReferenceSolver(fitter.covariances, problems).solve([0], [ours.margin])
    assert ours.status == reference.status == "converged"
    assert ours.objective == pytest.approx(reference.objective, rel=1e-3)
    assert ours.margin > 0.7 * problems[0].lda_margin  # on too faint a map, the penalties drive it toward zero


def test_a_picture_is_the_mean_of_positives_facing_alike_and_never_one_crop():
    patch = noise(48, 32)[..., 0]
    photos = Photo.of_each([patch, patch[:, ::-1] // 2, patch // 2 + 100, patch[:, ::-1]])
    positives = np.array([(image, (0, 0, 48, 32), 0, image % 2) for image in range(4)], MATCH)
    pictures = mean_pictures(photos, [positives[:3], positives], (4, 6))
    assert pictures.keys() == {1}
    np.testing.assert_allclose(pictures[1], (patch - patch.mean()) / patch.std(), atol=0.06)
