import json
import os
import shutil
import subprocess
import sys

import pytest

from gmmex.cli.main import main
from gmmex.store.project import Project
from gmmex.workflows.sample.project import create_sample
from gmmex_core.runtime.progress import Progress
from tests.support import DATA, cat_scenes


@pytest.fixture(scope="session")
def sample_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.gmmex"
    create_sample(path, Progress())
    return path


@pytest.fixture
def sample(sample_file, tmp_path):
    """A copy of the sample project, to change at will."""
    return shutil.copy(sample_file, tmp_path / "sample.gmmex")


@pytest.fixture(scope="session")
def trained_file(sample_file, tmp_path_factory):
    """The sample with a set of detectors called `all`, which is exported beside it as all.npz."""
    folder = tmp_path_factory.mktemp("detectors")
    path = shutil.copy(sample_file, folder / "sample.gmmex")
    main(["train", str(path), "--model", "all", "--detector", "--parts", "24"])
    main(["export", str(path), str(folder / "all.npz")])
    return path


@pytest.fixture
def trained(trained_file, tmp_path):
    return shutil.copy(trained_file, tmp_path / "sample.gmmex")


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "empty.gmmex", create=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def cats():
    return cat_scenes(range(24))


@pytest.fixture(scope="session")
def weights_folder():
    """The folder of the network's real weights, which are fetched if this computer lacks them."""
    folder = os.environ["GMMEX_TEST_WEIGHTS"]
    online = os.environ | {"GMMEX_WEIGHTS_DIR": folder, "HF_HUB_OFFLINE": "0"}
    done = subprocess.run([sys.executable, "-m", "gmmex", "weights"], env=online, capture_output=True, text=True)
    if done.returncode and not os.environ.get("GMMEX_TESTS_NEED_WEIGHTS"):
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def weights(weights_folder, monkeypatch):
    monkeypatch.setenv("GMMEX_WEIGHTS_DIR", weights_folder)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the real data, ../shared/data, is not beside this checkout")
    return DATA


@pytest.fixture
def gmmex(capsys):
    """Runs a command with --json, and returns its object. With `fails`, returns its one line of error."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        arguments = [*map(str, arguments), "--json"]
        if not fails:
            main(arguments)
            return json.loads(capsys.readouterr().out)
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        out, err = capsys.readouterr()
        assert ended.value.code != 0 and isinstance(json.loads(out), dict)
        (line,) = err.splitlines()
        return line

    return run
