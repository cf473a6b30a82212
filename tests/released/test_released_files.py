"""Projects and models that released commits wrote open whole, and give the results that they gave.

`write_files.py` made each archive, and recorded beside it what the commit itself read and detected.
"""

import json
import math
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import gmmex_core as gm
from gmmex.store import categories, images, labels, models, parts, removal
from gmmex.store.project import Project
from gmmex.store.schema import REVISION
from tests.released.write_files import IMPORTED_IMAGES, PROJECT, digest, part_record, results_of

HERE = Path(__file__).parent
# Each commit's project schema, and the formats of the model files that it wrote.
RELEASES = {
    "7f45187": ("0001", {1}),
    "c5af376": ("0001", {1}),
    "c02ed2c": ("0002", {1, 2}),
    "c381c26": ("0003", {1, 2}),
    "bab94d6": ("0004", {1, 2}),
    "318c8dd": ("0005", {3}),
}
each_kind_of_model = pytest.mark.parametrize(
    ("commit", "on_network"),
    [(commit, False) for commit in RELEASES] + [(commit, True) for commit in RELEASES if RELEASES[commit][0] >= "0005"],
)


@pytest.fixture(params=RELEASES)
def commit(request):
    return request.param


@pytest.fixture
def record(commit):
    return json.loads((HERE / f"{commit}.json").read_text())


@pytest.fixture
def folder(commit, tmp_path):
    with tarfile.open(HERE / f"{commit}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := tmp_path / member.name).parent.mkdir(exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    return tmp_path


@pytest.fixture
def db(folder):
    with Project(folder / PROJECT) as project, project.reading() as connection:
        yield connection


@pytest.fixture
def results(request, record, on_network):
    """The recorded results of the models on HOG alone, or of those that need the network, with its weights at hand."""
    if on_network:
        request.getfixturevalue("weights")
    need_network = record.get("need_network", ())
    return {name: hits for name, hits in record["results"].items() if (name in need_network) == on_network}


def as_json(value):
    return json.loads(json.dumps(value, default=sorted))


def assert_same_records(today, recorded, but=()):
    """Every recorded field, except those named, has the same value today."""
    expected = [{key: value for key, value in fields.items() if key not in but} for fields in recorded]
    found = [{key: asdict(item)[key] for key in fields} for item, fields in zip(today, expected, strict=True)]
    assert as_json(found) == expected


def assert_same_results(path, recorded, on_network):
    """Allow for another processor's rounding, and for the 16-bit weights that scans have had since 0.2.0.

    The network's 8-bit arithmetic magnifies rounding. Changing the lowest bit of a few pixels moves its boxes by up to
    1.3 pixels and its probabilities by 0.01. Its part's weak matches move by 1.7 pixels and 0.06, and change order.
    """
    pixels, share, difference = (3, 0, 0.04) if on_network else (0.5, 0.005, 0.015)
    found = results_of(path)
    if on_network and not gm.load_model(path).models[0].detector:
        best = results_of(path, top=12)
        found = [min(best, key=lambda hit: math.dist(hit["box"], expected["box"])) for expected in recorded]
        difference = 0.15
    assert recorded and [hit["category"] for hit in found] == [hit["category"] for hit in recorded]
    for hit, expected in zip(found, recorded, strict=True):
        np.testing.assert_allclose(hit["box"], expected["box"], atol=pixels)
        assert hit["score"] == pytest.approx(expected["score"], rel=share, abs=difference)


def query(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def test_the_project_moves_to_the_current_schema(commit, folder):
    path, version = folder / PROJECT, "SELECT version_num FROM alembic_version"
    assert query(path, version) == [(RELEASES[commit][0],)]
    Project(path).close()
    assert query(path, version) == [(REVISION,)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)] and not query(path, "PRAGMA foreign_key_check")


def test_every_image_is_kept_and_those_with_imported_labels_are_finished(db, record, folder):
    listed = images.list_images(db)
    assert_same_records(listed, record["images"], but=["reviewed"])
    for image in listed:
        assert images.image_bytes(db, image.digest) == (folder / "pictures" / image.name).read_bytes()
        assert images.thumbnail_bytes(db, image.digest)
    assert [image.finished for image in listed] == [True] * IMPORTED_IMAGES + [False, False]
    assert_same_records(removal.list_removed_images(db), record.get("removed_images", []))


def test_every_label_decision_and_proposal_is_kept(db, record):
    listed = categories.list_categories(db)
    assert_same_records(listed, record["categories"], but=["reach", "search_range"])
    assert_same_records(
        [category.search_range for category in listed],
        [fields.get("search_range") or fields.get("reach", {}) for fields in record["categories"]],
    )
    assert_same_records(labels.list_objects(db), record["objects"], but=["imported_as", "imported_in"])
    assert_same_records(labels.list_exemplars(db), record["exemplars"])
    if record["schema"] >= "0003":
        assert record["decisions"] and record["proposals"]
    assert_same_records(labels.list_decisions(db), record.get("decisions", []))
    assert_same_records(labels.list_proposals(db), record.get("proposals", []))


def test_every_model_is_kept_and_only_a_search_filter_is_relabelled(db, record):
    listed = models.list_models(db)
    assert_same_records(listed, record["models"], but=["category", "settings", "parts", "disabled", "arrays"])
    for model, expected in zip(listed, record["models"], strict=True):
        stored_parts = parts.list_parts(db, model.id)
        expected_parts = [{"features": "hog"} | part for part in expected["parts"]]
        if model.name == "found":
            assert model.settings.method == "find"
            expected_parts = [part | {"status": "not-solved", "objective": None} for part in expected_parts]
        else:
            assert_same_records([model.settings], [expected["settings"]])
        assert as_json(list(map(part_record, stored_parts))) == expected_parts
        assert model.category.id == expected["category"]
        assert sorted(parts.disabled_parts(db, model.id)) == expected["disabled"]
        assert {name: digest(array) for name, array in parts.get_arrays(db, model.id).items()} == expected["arrays"]


@each_kind_of_model
def test_model_files_give_the_results_that_they_gave(commit, folder, results, on_network):
    formats = set()
    for name, recorded in results.items():
        with np.load(path := folder / f"{name}.npz") as arrays:
            formats.add(json.loads(arrays["gmmex"].item())["format"])
        assert_same_results(path, recorded, on_network)
    assert formats == RELEASES[commit][1]


@each_kind_of_model
def test_the_projects_models_give_the_results_that_they_gave(folder, results, on_network, gmmex):
    for name, recorded in results.items():
        gmmex("export", folder / PROJECT, path := folder / f"{name}-today.npz", "--model", name)
        assert_same_results(path, recorded, on_network)
