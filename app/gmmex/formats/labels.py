"""Recognising a label file's format from what it holds, and the writer of each format."""

import json
from collections.abc import Callable
from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from gmmex.formats import coco, cvat, imglab, labelme, voc, yolo, yolo_sets
from gmmex.formats.reading import NotLabels, Reading, label_bytes
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files
from gmmex_core.errors import GmmexError

SUFFIXES = frozenset((".xml", ".json", ".txt"))
WRITERS: dict[str, Callable[[Bundle], Files]] = {
    "coco": coco.write,
    "voc": voc.write,
    "yolo": yolo.write,
    "darknet": yolo.write_darknet,
    "labelme": labelme.write,
    "imglab": imglab.write,
}
_BY_ROOT = {"annotation": voc.read, "annotations": cvat.read, "dataset": imglab.read}


def read_labels(path: Path, describe: Callable[[Path], yolo_sets.Description], report: Report) -> Reading:
    """Raises `GmmexError` if the whole file is unusable. Single bad labels go to the report."""
    try:
        if path.suffix.lower() == ".txt":
            if yolo.looks_like_labels(path):
                return yolo.read(path, describe(path), report)
        elif path.suffix.lower() == ".xml":
            root = ElementTree.fromstring(label_bytes(path).lstrip())
            if root.tag in _BY_ROOT:
                return _BY_ROOT[root.tag](path, root, report)
        else:
            document = json.loads(label_bytes(path))
            if isinstance(document, dict) and document.keys() & {"images", "shapes"}:
                return (coco.read if "images" in document else labelme.read)(path, document, report)
    except DefusedXmlException:
        raise GmmexError("XML entities are not allowed") from None
    except (UnicodeDecodeError, LookupError) as error:
        raise GmmexError(f"the text cannot be decoded ({error}); save it as UTF-8") from None
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise GmmexError(f"it is not valid {path.suffix[1:].upper()} ({error})") from None
    except OSError as error:
        raise GmmexError(f"the file cannot be read ({error.strerror})") from None
    raise NotLabels("it is not Pascal VOC, COCO, YOLO, LabelMe, CVAT or imglab")
