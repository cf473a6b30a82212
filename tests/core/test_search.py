import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmex_core.parts.part import Status, parabola
from gmmex_core.parts.solver.eq4_problem import Solution
from gmmex_core.parts.solver.line_search import TOLERANCE, LineSearch


def run(function, start, **options):
    search = LineSearch(start, **options)
    while (margin := search.next_margin) is not None:
        slope = (function(margin + 1e-9) - function(margin - 1e-9)) / 2e-9
        search.record(Solution(margin, function(margin), slope, np.ones(1), Status.CONVERGED, 1))
    return search


@settings(max_examples=200, derandomize=True)
@given(st.floats(0.3, 5), st.floats(1, 3), st.floats(0.02, 50))
def test_the_peak_is_found_however_sharp_lopsided_or_far(peak, power, lean):
    search = run(lambda x: -(abs(x - peak) ** power) * (lean if x > peak else 1), 1.0)
    assert search.best.status == Status.CONVERGED
    assert abs(search.best.margin / peak - 1) <= TOLERANCE
    assert all(step.region[0] <= step.margin <= step.region[1] for step in search.steps)


def test_the_fourth_step_is_the_vertex_of_the_first_three():
    steps = run(lambda x: -((x - 5.1) ** 2), 5.0).steps
    assert steps[3].margin == pytest.approx(5.1)
    assert parabola([steps[index] for index in steps[3].pattern]) == pytest.approx((-1, 10.2, -26.01))


def test_the_trust_region_grows_toward_a_distant_peak():
    steps = run(lambda x: -((x - 3) ** 2), 1.0).steps
    assert steps[0].region[1] < 1.1 and steps[-1].region[1] >= 3 and steps[-1].region[0] == steps[0].region[0]


def test_a_function_with_no_peak_is_called_unbounded():
    assert run(lambda x: x / 10, 1.0).best.status == Status.UNBOUNDED


def test_a_fixed_margin_is_solved_once():
    assert [step.margin for step in run(lambda x: x, 2.5, fixed=True).steps] == [2.5]
