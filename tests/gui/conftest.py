import gc
import sys

import pytest
from PySide6.QtCore import QSettings

from gmmex.gui import application
from tests.gui.driver import Driver
from tests.support import write_image


@pytest.fixture
def ui(qapp, qtbot, tmp_path):
    """The real window, started as the gmmex command starts it. No job or widget may outlive it."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    interval = sys.getswitchinterval()
    driver = Driver(application.start(qapp), qtbot)
    QSettings().setValue("fetch_weights", "no")
    yield driver
    driver.quit()
    assert not [widget for widget in qapp.topLevelWidgets() if widget.isVisible()]
    sys.setswitchinterval(interval)
    gc.collect()
    gc.enable()


@pytest.fixture
def opened(ui, sample):
    ui.open(sample)
    return ui


@pytest.fixture
def blank(ui, tmp_path):
    """Two unlabelled images, which the canvas shows enlarged."""
    for name in "ab":
        write_image(tmp_path / f"set/{name}.jpg", 200, 150)
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    return ui
