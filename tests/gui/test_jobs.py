import threading

import pytest

from gmmex.gui.common import theme
from gmmex.gui.system import check_system
from gmmex.records import ExemplarBox
from gmmex.store import labels, models
from gmmex.store.project import Project
from gmmex_core import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.parts import training
from tests.support import write


@pytest.fixture
def midway(ui, sample, monkeypatch):
    """Training of 43 parts, held after its first group until `ui.release` is set."""
    with Project(sample) as project, project.writing() as db:
        noses = [(cat.image_id, cat.keypoints[2]) for cat in labels.list_objects(db, category_id=1)[:40]]
        labels.add_shapes(db, [ExemplarBox(None, i, 1, boxes.around(p.x, p.y, 50, 50)) for i, p in noses])
    ui.release, train_group = threading.Event(), training.PartTrainer._train_group

    def held(*arguments):
        yield from train_group(*arguments)
        ui.release.wait(60)

    monkeypatch.setattr(training.PartTrainer, "_train_group", held)
    ui.open(sample)
    ui.keys("Ctrl+4")
    ui.click(ui.training.form.advanced)
    ui.type(ui.training.form.fields["cells"], "16")
    ui.click(ui.training.start)
    ui.until(lambda: ui.training.results.tiles.items and ui.training.results.search.steps)
    yield ui
    ui.release.set()


def test_stop_keeps_the_finished_parts(midway):
    midway.click(midway.window.job_view.stop)
    midway.release.set()
    midway.settle()
    assert 0 < len(midway.session.parts) < 43 and "Stopped with" in midway.window.notice.text()


def test_cancel_keeps_none(midway):
    midway.click(midway.window.job_view.cancel)
    midway.release.set()
    midway.settle()
    assert midway.session.model is None and midway.training.start.isEnabled()


def test_editing_goes_on_and_the_model_says_that_labels_changed(midway):
    midway.keys("Ctrl+2")
    exemplar = midway.stored()[-1]
    midway.click_at(exemplar.box[0], exemplar.box[1])
    midway.keys("Del", "D")
    midway.release.set()
    midway.settle()
    midway.keys("Ctrl+5")
    midway.settle()
    assert len(midway.session.parts) == 43 and midway.parts.stale.isVisible()
    midway.keys("Ctrl+2", "Ctrl+Z", "Ctrl+5")
    midway.settle()
    assert not midway.parts.stale.isVisible()


def test_closing_the_project_asks_and_leaves_no_stale_result(midway, sample):
    midway.answering(lambda: midway.keys("Ctrl+W"), "Close anyway")
    midway.release.set()
    midway.settle()
    assert midway.session is None and midway.welcome.recent.count() == 1
    with Project(sample) as project, project.reading() as db:
        assert not models.list_models(db)


def test_quitting_midway_asks_and_leaves_a_whole_file(midway, sample):
    midway.answering(lambda: midway.keys("Ctrl+Q"), "Close anyway")
    midway.release.set()
    assert not midway.window.isVisible() and midway.window.jobs.wait(20_000)
    assert [path.name for path in sample.parent.glob("sample*")] == ["sample.gmmex"]


def test_a_bad_setting_is_named_before_training(opened):
    opened.keys("Ctrl+4")
    opened.type(opened.training.form.fields["n_positives"], "many")
    assert "Positives must be a whole number" in opened.training.summary.text()
    assert not opened.training.start.isEnabled()


def test_a_failed_open_keeps_the_open_project(opened, tmp_path):
    session = opened.session
    opened.open(write(tmp_path / "letter.gmmex", "Dear reader" * 20))
    assert "not a gmmex project" in opened.message() and opened.session is session


def test_an_import_says_what_it_skipped(opened, tmp_path):
    opened.with_files("Ctrl+I", write(tmp_path / "bad.jpg", ""))
    assert "bad.jpg: the file is empty" in opened.message()


def test_every_workspace_fits_a_small_screen_in_both_themes(opened):
    opened.keys("Ctrl+L")
    opened.settle()
    lightness = set()
    for _ in range(2):
        opened.window.commands["theme"].trigger()
        for number in "12345":
            opened.keys(f"Ctrl+{number}")
            least = opened.window.minimumSizeHint()
            assert least.width() <= 1366 and least.height() <= 700
        lightness.add(opened.window.grab().toImage().pixelColor(40, 450).name())
    assert lightness == {theme.LIGHT.panel, theme.DARK.panel}


def test_a_missing_library_is_named_with_its_package(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("gmmex.gui.system.missing_libraries", lambda _: ["libxcb-cursor.so.0", "libEGL.so.1"])
    with pytest.raises(GmmexError, match="sudo apt install libegl1 libxcb-cursor0"):
        check_system()
