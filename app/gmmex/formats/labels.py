"""Recognising a label file's format from what it holds, and the writer of each format."""

import json
from collections.abc import Callable
from pathlib import Path

from gmmex.formats import coco, coco_export, cvat, imglab, labelme, voc, yolo, yolo_export, yolo_rows
from gmmex.formats.reading import LABEL_SUFFIXES, NotLabels, ParsedLabels, label_bytes
from gmmex.formats.report import Report
from gmmex.formats.writing import ExportDataset, Files
from gmmex.formats.xml_files import parse_xml
from gmmex.formats.yolo_sets import LabelContext
from gmmex_core.errors import GmmexError

SUFFIXES = LABEL_SUFFIXES
WRITERS: dict[str, Callable[[ExportDataset], Files]] = {
    "coco": coco_export.write,
    "voc": voc.write,
    "yolo": yolo_export.write_ultralytics,
    "darknet": yolo_export.write_darknet,
    "labelme": labelme.write,
    "imglab": imglab.write,
}
YOLO_FORMATS = ("yolo", "darknet")
FORBIDDEN_IN_FILE_NAMES = {"imglab": "&"}  # dlib does not turn `&amp;` back into `&`


def read_labels(path: Path, yolo_context: Callable[[], LabelContext], report: Report) -> ParsedLabels:
    """Read a label file in any format.

    `yolo_context` is called if the file is YOLO's, whose classes are named elsewhere. Single faulty labels go to the
    report. `GmmexError` is raised if the whole file is unusable, and `NotLabels` if it is about something else.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".txt":
            parsed = yolo.read(path, yolo_context(), report) if yolo_rows.looks_like_labels(path) else None
        elif suffix == ".xml":
            parsed = _read_xml(path, report)
        else:
            parsed = _read_json(path, report)
    except OSError as error:
        raise GmmexError(f"the file cannot be read ({error.strerror})") from None
    if parsed is None:
        raise NotLabels("it is not Pascal VOC, COCO, YOLO, LabelMe, CVAT or imglab")
    return parsed


def _read_xml(path: Path, report: Report) -> ParsedLabels | None:
    """Read a VOC, CVAT or imglab file. Returns None for any other XML."""
    data = label_bytes(path)
    root = parse_xml(data)
    if root.tag == "annotation":
        return voc.read(path, root, report)
    if root.tag == "annotations" and any(child.tag in ("image", "track", "meta") for child in root):
        return cvat.read(path, root, report)
    if root.tag == "dataset" and root.find("images") is not None:
        return imglab.read(path, imglab.as_dlib_wrote_it(root, data), report)
    return None


def _read_json(path: Path, report: Report) -> ParsedLabels | None:
    """Read a COCO or LabelMe file. Returns None for any other JSON."""
    try:
        document = json.loads(label_bytes(path))
    except UnicodeDecodeError as error:
        raise GmmexError(f"the text cannot be decoded ({error}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise GmmexError(f"it is not valid JSON ({error})") from None
    if isinstance(document, dict) and "images" in document:
        return coco.read(path, document, report)
    if isinstance(document, dict) and "shapes" in document:
        return labelme.read(path, document, report)
    return None
