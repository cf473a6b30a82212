"""Recognising a label file's format from what it holds."""

import json
from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from gmmex.formats import coco, voc
from gmmex.formats.reading import NotLabels, Reading, label_bytes
from gmmex.formats.report import Report
from gmmex_core.errors import GmmexError

SUFFIXES = frozenset((".xml", ".json"))


def read_labels(path: Path, report: Report) -> Reading:
    """Raises `GmmexError` if the whole file is unusable. Single bad labels go to the report."""
    try:
        if path.suffix.lower() == ".xml":
            root = ElementTree.fromstring(label_bytes(path).lstrip())
            if root.tag == "annotation":
                return voc.read(path, root, report)
        else:
            document = json.loads(label_bytes(path))
            if isinstance(document, dict) and "images" in document:
                return coco.read(path, document, report)
    except DefusedXmlException:
        raise GmmexError("XML entities are not allowed") from None
    except (UnicodeDecodeError, LookupError) as error:
        raise GmmexError(f"the text cannot be decoded ({error}); save it as UTF-8") from None
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise GmmexError(f"it is not valid {path.suffix[1:].upper()} ({error})") from None
    except OSError as error:
        raise GmmexError(f"the file cannot be read ({error.strerror})") from None
    raise NotLabels("it is neither Pascal VOC nor COCO")
