"""Keeps every test, the examples in docstrings too, away from the user's own files and screen."""

import os
import tempfile

import pytest

from gmmex.gui.system import check_system
from gmmex_core.errors import GmmexError
from gmmex_core.features.pretrained.weights import weights_path

os.environ.setdefault("GMMEX_TEST_WEIGHTS", str(weights_path().parent))  # the real ones, for the tests that ask
os.environ.pop("GMMEX_WEIGHTS_DIR", None)
os.environ["HF_HUB_OFFLINE"] = "1"  # all other tests are those of a user with no network
_HOME = tempfile.TemporaryDirectory(prefix="gmmex-tests-")
for _name in ("GMMEX_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GMMEX_WEIGHTS_DIR"):
    os.environ[_name] = _HOME.name
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

try:
    check_system()
except GmmexError as error:
    raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows would take the keyboard from each other, so they share one process. Other tests go by their file."""
    for item in items:
        uses_the_screen = "qapp" in getattr(item, "fixturenames", ())
        item.add_marker(pytest.mark.xdist_group("window" if uses_the_screen else item.path.stem))
