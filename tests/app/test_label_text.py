"""Label files in any encoding are read rightly, and those that cannot be read are named."""

import json

import pytest

from gmmex.workflows.export.label_export import export_labels
from gmmex_core.runtime.progress import Progress
from tests.label_files import categories, cvat, cvat_image, imglab, labelme, reasons, state, write_set
from tests.support import bring_in, coco, voc, voc_object

BOX = (1, 1, 9, 9)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("GB2312", "种子"), ("Shift_JIS", "種"), ("windows-1251", "зерно"), ("ISO-8859-1", "épi"), ("UTF-16", "épi")],
)
def test_xml_is_read_in_the_encoding_that_it_declares(project, tmp_path, encoding, name):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + voc(voc_object(BOX, name))
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.xml": text.encode(encoding)}))
    assert list(categories(project)) == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_imglab_is_utf_8_whatever_dlib_declares(project, tmp_path, encoding):
    text = imglab("café.jpg", BOX, "Möwe", header="<?xml version='1.0' encoding='ISO-8859-1'?>")
    bring_in(project, write_set(tmp_path / "set", ["café.jpg"], {"faces.xml": text.encode(encoding)}))
    assert state(project) == {"café.jpg": (None, True, ["Möwe"])}


def test_a_bare_ampersand_is_named(project, tmp_path):
    report = bring_in(project, write_set(tmp_path / "set", ["R&D.jpg"], {"faces.xml": imglab("R&D.jpg", BOX)}))
    assert "line 1 has a bare '&'" in reasons(report)


def test_an_export_for_dlib_has_no_ampersand_in_any_name(project, tmp_path):
    files = {"faces.xml": imglab("R&amp;D.jpg", BOX)}
    bring_in(project, write_set(tmp_path / "set", ["R&D.jpg", "R_D.jpg", "Q&A.jpg"], files))
    export_labels(project, tmp_path / "out", "imglab", Progress())
    names = {path.name for path in (tmp_path / "out").rglob("*.jpg")}
    assert len(names) == 3 and "&" not in "".join(names) + (tmp_path / "out/train.xml").read_text()


RESAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "trailing space": lambda text: text.replace("\n", " \n") + "\n \n",
    "decomposed accents": lambda text: text.replace("ö", "o\u0308"),
}
SETS = {
    "VOC": {"a.xml": voc("\n", voc_object(BOX, "Möwe"), "\n")},
    "COCO": {
        "a.json": json.dumps(coco({"bbox": BOX}), indent=1).replace('"cat"', '"Möwe"'),
    },
    "LabelMe": {"a.json": json.dumps(labelme("a.jpg", BOX), indent=1).replace('"cat"', '"Möwe"')},
    "CVAT": {"a.xml": cvat("\n", cvat_image("a.jpg", BOX)).replace("cat", "Möwe")},
    "imglab": {"a.xml": imglab("a.jpg", BOX, "\nMöwe\n")},
    "Ultralytics": {"a.txt": "1 0.5 0.5 0.5 0.5\n", "data.yaml": "names:\n  0: cat\n  1: Möwe\n"},
    "Darknet": {"a.txt": "1 0.5 0.5 0.5 0.5\n", "obj.names": "cat\nMöwe\n"},
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("kind", SETS)
def test_a_file_that_an_editor_saved_again_means_the_same(project, tmp_path, kind, change):
    files = {name: RESAVED[change](text) for name, text in SETS[kind].items()}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    assert state(project) == {"a.jpg": (None, True, ["Möwe"])}


def test_files_that_are_not_understood_are_listed_by_kind(project, tmp_path):
    files = {
        "labels.csv": "filename,xmin,ymin,xmax,ymax\na.jpg,1,1,9,9",
        "a.txt": "cat 1 1 9 9",
        "a.json": '[{"image": "a.jpg", "annotations": []}]',
        "via.json": {"a.jpg123": {"regions": []}},
        "clip.mp4": "video",
        "Thumbs.db": "litter",
    }
    report = bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    assert {kind: [path.name for path in paths] for kind, paths in report.passed_over.items()} == {
        "CSV tables": ["labels.csv"],
        "JSON files that are no known label format": ["a.json", "via.json"],
        "text files that are no known label format": ["a.txt"],
        "videos": ["clip.mp4"],
    }
    assert state(project) == {"a.jpg": (None, False, [])}
