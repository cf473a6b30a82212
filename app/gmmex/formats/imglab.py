"""dlib's imglab: one XML file for many images, with boxes and named parts in whole pixels."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from gmmex.formats.reading import ImageAnnotations, Label, ParsedLabels, clean_name, is_set, number, recorded_size
from gmmex.formats.report import Report
from gmmex.formats.splits import split_mentioned, standard_split
from gmmex.formats.writing import ExportDataset, Files, add_texts, xml_text
from gmmex.formats.xml_files import Element, parse_xml
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes


def as_dlib_wrote_it(root: Element, data: bytes) -> Element:
    """Parse a file again as UTF-8 if it has dlib's header, which declares ISO-8859-1 whatever bytes follow."""
    if (root.getroottree().docinfo.encoding or "").upper() == "ISO-8859-1":
        with suppress(GmmexError):  # the declaration was true after all
            return parse_xml(data, "utf-8")
    return root


def read(path: Path, root: Element, report: Report) -> ParsedLabels:
    """Read an imglab file. An image's `split` and `partial` are gmmex's own attributes."""
    parsed = ParsedLabels()
    for image in root.findall("images/image"):
        if not (file := image.get("file")):
            report.skip(path, "an image has no file")
            continue
        annotations = ImageAnnotations(
            path,
            [file],
            size=recorded_size(image.get("width"), image.get("height")),
            split=standard_split(image.get("split")) if "split" in image.attrib else split_mentioned(path.stem),
            partial=is_set(image.get("partial")),
            ignores_exif=True,
        )
        for position, element in enumerate(image.findall("box"), 1):
            with annotations.trying(f"box {position} of {file}", report):
                annotations.labels.append(_label(element))
        parsed.annotation_sets.append(annotations)
    return parsed


def _label(element: Element) -> Label:
    """Read an imglab box, whose parts are its keypoints."""
    left, top, width, height = (number(element.get(name), name) for name in ("left", "top", "width", "height"))
    keypoints = {}
    for position, part in enumerate(element.findall("part")):
        name = clean_name(part.get("name", position))
        x, y = number(part.get("x"), "a part's x"), number(part.get("y"), "a part's y")
        keypoints[name] = Keypoint(name, x, y, not is_set(part.get("occluded")))
    crowd = is_set(element.get("crowd"))
    difficult = is_set(element.get("difficult")) or (is_set(element.get("ignore")) and not crowd)
    category = clean_name(element.findtext("label", "")) or DEFAULT_CATEGORY
    box = boxes.spanning(left, top, left + width, top + height)
    return Label(category, box, tuple(keypoints.values()), difficult, crowd)


def write(dataset: ExportDataset) -> Files:
    """Write a file for training, and one for each held-out split. dlib ignores attributes that it does not know."""
    lists: dict[str, ElementTree.Element] = {}
    for image in dataset.images:
        yield f"images/{image.name}", image
        image_list = lists.setdefault(
            image.split if image.split in HELD_OUT else "train", ElementTree.Element("images")
        )
        attributes = {"file": f"images/{image.name}", "split": image.split or ""}
        attributes |= _attributes(width=image.size[0], height=image.size[1], partial=not image.finished)
        element = ElementTree.SubElement(image_list, "image", attributes)
        element.extend([_box_element(label) for label in image.labels])
    for split, image_list in lists.items():
        root = add_texts(ElementTree.Element("dataset"), name=split)
        root.append(image_list)
        yield f"{split}.xml", xml_text(root)


def _attributes(**values: float) -> dict[str, str]:
    """Write numbers and flags as whole numbers, and leave out the flags that are off."""
    return {name: str(round(value)) for name, value in values.items() if value is not False}


def _box_element(label: Label) -> ElementTree.Element:
    x0, y0, x1, y1 = map(round, label.box)
    attributes = _attributes(top=y0, left=x0, width=max(1, x1 - x0), height=max(1, y1 - y0))
    attributes |= _attributes(ignore=label.difficult or label.crowd, difficult=label.difficult, crowd=label.crowd)
    element = add_texts(ElementTree.Element("box", attributes), label=label.category)
    for point in label.keypoints:
        position = _attributes(x=point.x, y=point.y, occluded=not point.visible)
        ElementTree.SubElement(element, "part", {"name": point.name} | position)
    return element
