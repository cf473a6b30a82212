"""Choosing the features in the Train form, and looking inside parts on either feature map."""

import shutil

import pytest
from PySide6.QtWidgets import QApplication, QLabel

from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from tests.gui.driver import click_tab
from tests.support import cat_scenes, encoded, write


@pytest.fixture
def opened(ui, tmp_path):
    """Two pictures, with one exemplar drawn."""
    pictures, cats = cat_scenes(range(2))
    for number, picture in enumerate(pictures):
        write(tmp_path / f"set/{number}.png", encoded(picture))
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    ui.keys("E")
    ui.drag(*cats[0][1])
    ui.settle()
    return ui


def choose_the_network(ui):
    ui.keys("Ctrl+4")
    form = ui.training.form
    ui.click(form.advanced)
    assert form.features.currentText() == "Automatic" and not form.get_weights.isVisible()
    ui.pick(form.features, "Pretrained network")
    return form


def open_heat_map(ui):
    ui.keys("Ctrl+5")
    inspector = ui.parts.inspector
    click_tab(inspector.tabs.tabBar(), inspector.tabs.indexOf(inspector.heat_map))
    ui.settle()
    return inspector.heat_map


def titles(widget):
    return [label.text() for label in widget.findChildren(QLabel)]


def test_the_heat_map_follows_the_part_and_the_image(ui, trained):
    ui.open(trained)
    view = open_heat_map(ui)
    first = view.canvas.picture
    assert (first.width(), first.height()) == (ui.session.image.width, ui.session.image.height)
    assert titles(ui.parts.inspector.weights) == ["Positive weights", "Negative weights"]
    ui.click_tile(ui.parts.gallery.tiles, 1)
    ui.settle()
    assert view.canvas.picture not in (None, first)
    ui.click_tile(view.images, 4)
    ui.settle()
    assert ui.session.image == view.images.items[4] and ui.session.image.name in view.status.text()


def test_without_the_weights_the_form_waits_for_a_download(opened):
    form = choose_the_network(opened)
    assert not opened.training.start.isEnabled() and "not on this computer" in opened.training.summary.text()
    opened.click(form.get_weights)
    opened.settle()
    assert not opened.training.start.isEnabled() and form.get_weights.isVisible()  # the tests are offline
    opened.pick(form.features, "Automatic")
    assert opened.training.start.isEnabled() and form.request().features == "hog"


def test_parts_are_trained_on_the_network_and_shown(weights_folder, opened, monkeypatch, tmp_path):
    monkeypatch.setenv("GMMEX_WEIGHTS_DIR", str(tmp_path / "weights"))
    monkeypatch.setattr(
        "gmmex.gui.common.indexer.download_weights", lambda _: shutil.copytree(weights_folder, tmp_path / "weights")
    )
    form = choose_the_network(opened)
    opened.click(form.get_weights)
    opened.settle()
    assert not form.get_weights.isVisible()
    opened.click(opened.training.start)
    opened.settle()
    assert {part.features for part in opened.session.parts} == {PRETRAINED_MAP.key}

    view = open_heat_map(opened)
    assert view.canvas.picture and titles(opened.parts.inspector.weights) == ["Layout", "Emphasis"]
    click_tab(opened.parts.views, 2)
    opened.settle()
    assert opened.parts.whitening.pictures["whitened"] != opened.parts.whitening.pictures["raw"]
    assert not opened.parts.whitening.pictures["raw"].allGray()
    assert not QApplication.activeModalWidget()
