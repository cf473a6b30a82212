import sys

import platformdirs
import pytest

from gmmex.gui import application
from gmmex.store import labels
from gmmex.workflows.train import training

pytestmark = pytest.mark.qt_no_exception_capture


def fail(*_):
    raise LookupError("<b>a fault</b> of this test's")


@pytest.fixture(autouse=True)
def hooked(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", application.report_error)


def test_an_error_in_a_job_is_shown_and_logged_and_the_job_can_be_run_again(opened, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(training, "train_category", fail)
        opened.keys("Ctrl+L")
        text, log = opened.message(), platformdirs.user_log_path("gmmex") / "errors.log"
    assert "<b>a fault</b>" in text and str(log) in text and "in fail" in log.read_text()
    opened.settle()
    opened.keys("Ctrl+L")
    opened.settle()
    assert len(opened.session.parts) == 3


def test_an_error_halfway_through_an_edit_undoes_it_even_if_no_log_can_be_written(opened, monkeypatch, sample):
    before = opened.stored()
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(sample))
        patch.setattr(labels, "add_shapes", fail)
        opened.keys("Ctrl+A", "Ctrl+D")
        assert "could not be logged" in opened.message()
    assert opened.stored() == before
    opened.keys("Del")
    assert opened.stored() == []
    opened.keys("Ctrl+Z")
    assert opened.stored() == before
