"""Results on generated pictures stay as they are, to within what another processor's rounding can change."""

import json

import numpy as np
import pytest

from tests.pinned.results import EXPECTED, JOBS, result_of


@pytest.mark.parametrize("job", JOBS)
def test_the_results_are_unchanged(job):
    found, expected = result_of(job), np.array(json.loads(EXPECTED.read_text())[job])
    np.testing.assert_allclose(found[:, :4], expected[:, :4], atol=0.5)
    np.testing.assert_allclose(found[:, 4], expected[:, 4], rtol=0.005, atol=0.015)
