"""A few kills of each kind. `python -m tests.benchmarks.kills` makes a hundred."""

import random

import pytest

from tests.faults.victims import Victims


@pytest.fixture(scope="module")
def victims(trained_file, tmp_path_factory):
    return Victims(trained_file, tmp_path_factory.mktemp("kills"), random.Random(0))


@pytest.mark.parametrize("job", ["edit", "import_", "training"])
def test_a_kill_loses_no_finished_edit_and_breaks_nothing(victims, job):
    assert any([getattr(victims, job)(aimed) for aimed in (True, False)])  # noqa: C419 (both are to run)


@pytest.mark.parametrize("kind", ["npz", "onnx", "labels"])
def test_a_killed_export_is_whole_or_absent(victims, kind):
    assert any(victims.export(True, kind) for _ in range(5))
