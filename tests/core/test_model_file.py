import json
import zipfile

import numpy as np
import pytest
from skimage import data

from gmmex_core import GmmexError, hog, load_model, save_model, train
from gmmex_core.io import model_file


@pytest.fixture(scope="module")
def model():
    return train([data.astronaut()], [(0, (168, 72, 216, 120)), (0, (360, 20, 460, 280))], category="=1+1 <b>é")


@pytest.fixture
def file(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_model_survives_its_file(model, file):
    loaded = load_model(file)
    assert (loaded.category, loaded.settings) == (model.category, model.settings)
    assert loaded.detect(data.astronaut()) == model.detect(data.astronaut())
    np.testing.assert_array_equal(loaded.parts[1].picture, model.parts[1].picture)


def test_the_documented_arrays_are_enough_to_score_a_window(model, file):
    with np.load(file) as arrays:
        rows, columns = arrays["shape"][0]
        weights = arrays["weights"][: rows * columns * 31].reshape(rows, columns, 31)
        window = hog(data.astronaut()[64:128, 160:224])
        score = ((weights * window).sum() - arrays["mean_response"][0]) / arrays["deviation"][0]
    assert score == pytest.approx(model.parts[0].positives[0].score, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": np.array([{"pickled": 1}])}, "not a gmmex model"),
        ({"weights": np.zeros(7)}, "'weights' should hold"),
        ({"shape": np.array([[6, 6], [10**9, 10**9]])}, "'shape' should hold"),
        ({"deviation": np.array([1.0, np.nan])}, "'deviation' should hold"),
        ({"smallest_cell": np.array([1e-9, 8.0])}, "'smallest_cell' should hold"),
        ({"status": np.array([], str)}, "no parts"),
        ({"gmmex": np.array("[1]")}, "not a gmmex model"),
        ({"gmmex": np.array(json.dumps({"format": 99}))}, "newer gmmex"),
    ],
)
def test_a_strangers_file_is_checked(file, change, message):
    with np.load(file) as arrays:
        changed = dict(arrays) | change
    np.savez(file, **changed)
    with pytest.raises(GmmexError, match=message):
        load_model(file)


def test_a_cut_or_oversized_file_is_refused(file, monkeypatch):
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(GmmexError, match=r"no whole \.npz"):
        load_model(file)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("weights.npy", bytes(2000))
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(GmmexError, match="limit"):
        load_model(file)


def test_a_failed_save_leaves_the_old_file(model, file, monkeypatch):
    def fill_disk(handle, **_):
        handle.write(b"half")
        raise OSError(28, "No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(model, file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]
