import shutil

import pytest
from defusedxml import ElementTree
from PIL import Image
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from gmmex.store.project import Project
from gmmex.workflows.train.request import TrainRequest
from gmmex.workflows.train.training import train
from gmmex_core import Settings
from gmmex_core.geometry import boxes
from gmmex_core.runtime.progress import Progress
from tests.gui.driver import LEFT, click_tab


@pytest.fixture(scope="module")
def trained_file(sample_file, tmp_path_factory):
    path = shutil.copy(sample_file, tmp_path_factory.mktemp("trained") / "trained.gmmex")
    with Project(path) as project:
        for name, settings in (("<b>lda", Settings("elda")), ("ours", Settings(n_positives=8))):
            train(project, TrainRequest(name, settings, at_keypoints=3), Progress())
    return path


@pytest.fixture
def trained(ui, trained_file, tmp_path):
    ui.open(shutil.copy(trained_file, tmp_path))
    return ui


def click_point(plot, x, y):
    spot = plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))
    QTest.mouseClick(plot.viewport(), LEFT, pos=spot)


def test_sampled_parts_are_added_and_fill_the_margin_plot_whose_points_open_them(trained):
    trained.keys("Ctrl+4")
    view, form = trained.training, trained.training.form
    trained.pick(form.source, "Sampled from objects")
    trained.type(form.count, "5")
    QTest.mouseClick(form.add, LEFT, pos=form.add.rect().topLeft() + form.add.rect().center() / 8)
    assert "added to 'ours'" in view.summary.text()
    trained.click(view.start)
    trained.settle()
    assert (
        trained.session.model.name == "ours"
        and len(view.results.margins.points.points()) == len(trained.session.parts) == 17
    )
    click_tab(view.results.plots.tabBar(), 1)
    trained.qtbot.wait(50)
    index, part = min(enumerate(trained.session.parts), key=lambda pair: pair[1].margin)
    click_point(view.results.margins.plot, part.margin, part.predicted_margin)
    assert trained.parts.isVisible() and trained.session.part_index == index


def test_tuning_fills_in_the_form(opened, monkeypatch):
    for name, values in (("_NU", (0.6,)), ("_BETA", (0.5,)), ("_SPARSITY", (0.002,))):
        monkeypatch.setattr(f"gmmex_core.parts.tuning.{name}", values)
    opened.keys("Ctrl+4")
    opened.pick(opened.training.form.source, "Sampled on keypoints")
    opened.type(opened.training.form.count, "1")
    opened.click(opened.training.tune)
    opened.settle()
    filled = [opened.training.form.fields[name].text() for name in ("nu", "beta", "sparsity")]
    assert filled in (["0.6", "0.5", "0.002"], ["0.8", "2.0", "0.0035"]) and "part AP" in opened.window.notice.text()


def test_two_models_are_compared_on_every_task_and_the_results_exported(trained, tmp_path):
    trained.keys("Ctrl+6")
    view = trained.evaluate
    box = view.models.visualItemRect(view.models.item(0))
    QTest.mouseClick(view.models.viewport(), LEFT, pos=(QPointF(box.left() + 14, box.center().y())).toPoint())
    for index in (2, 1, 0):
        click_tab(view.tasks, index)
        trained.click(view.run)
        trained.settle()
        assert [row[0] for row in view.summary.table.rows] == ["<b>lda", "ours"]
        assert "16 images of 'test', all held out" in view.scored_on.text()
    for saver, name in (
        (view.save_summary, "s.csv"),
        (view.save_details, "d.csv"),
        (view.save_plot, "p.png"),
        (view.save_plot, "p.svg"),
    ):
        trained.answering(lambda saver=saver: trained.click(saver), tmp_path / name)
    assert [len((tmp_path / name).read_text().splitlines()) for name in ("s.csv", "d.csv")] == [3, 13]
    assert len(Image.open(tmp_path / "p.png").getcolors(10**6)) > 20
    assert {"Average precision (%)", "<b>lda"} <= {
        text.strip() for text in ElementTree.parse(tmp_path / "p.svg").getroot().itertext()
    }

    table = view.page.table
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(4, 0)).center())
    trained.settle()
    assert trained.parts.isVisible() and (trained.session.model.name, trained.session.part_index) == ("<b>lda", 4)
    trained.activate()
    trained.pick(trained.parts.gallery.order, "Worst AP")
    ap = [table.table.rows[index][2] for index in trained.parts.gallery.tiles.items]
    assert ap == sorted(ap)

    trained.keys("Ctrl+6")
    click_tab(view.tasks, 1)
    errors = [error for _, error in view.page.gallery.items]
    assert errors == sorted(errors, reverse=True)
    trained.click_tile(view.page.gallery, 0)
    assert trained.annotate.isVisible() and trained.session.image.split == "test"

    trained.keys("Ctrl+5", "X", "Ctrl+6")
    assert [row[0] for row in view.summary.table.rows] == ["ours"]  # the other's score no longer holds


def test_parts_are_filtered_disabled_and_compared(trained):
    trained.keys("Ctrl+5")
    gallery, inspector = trained.parts.gallery, trained.parts.inspector
    trained.pick(gallery.filter, "On nose")
    assert gallery.tiles.items == [6, 7, 8]
    trained.click_tile(gallery.tiles, 0)
    second = gallery.tiles.visualRect(gallery.tiles.model().index(2)).center()
    QTest.mouseClick(gallery.tiles.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, second)
    click_tab(inspector.tabs.tabBar(), 3)
    assert [title for title, _ in inspector.comparison.rows.items] == ["Part 6", "Part 8"]
    trained.keys("X")
    trained.pick(gallery.filter, "Disabled")
    assert gallery.tiles.items == [6, 8]
    trained.click_tile(gallery.tiles, 0)
    trained.click(gallery.disable)
    assert trained.session.disabled == {8}

    trained.click_tile(gallery.tiles, 0)
    trained.click(inspector.comparison.others)
    trained.settle()
    rows = inspector.comparison.rows.items
    assert [title for title, _ in rows] == ["gmmex", "elda", "mlda", "paper", "lda-rounds"]
    assert {part.positives[0].box for _, part in rows} == {trained.session.parts[8].positives[0].box}


def test_the_overlay_fades_and_says_which_part_explains_a_place(trained):
    def shown():
        return trained.canvas.grab().toImage()

    plain, middle = shown(), boxes.centre(trained.stored()[0].box)
    trained.keys("O")
    trained.settle()
    assert shown() != plain
    trained.annotate.side.opacity.setValue(0)
    assert shown() == plain
    pixel = trained.canvas.view.map(QPointF(*middle)).toPoint()
    middle = trained.canvas.view.inverted()[0].map(QPointF(pixel)).toTuple()
    number, window = trained.canvas.overlay.explain(*middle)
    assert boxes.contains(window, *middle)
    QTest.mouseDClick(trained.canvas, LEFT, pos=pixel)
    assert trained.parts.isVisible() and trained.session.part_index == number
