"""dlib's imglab: one XML file for many images, with boxes and named parts in whole pixels."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from gmmex.formats.reading import Label, Reading, Sheet, clean_name, is_set, number, recorded_size, split_in
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files, add_texts, xml_text
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, Keypoint
from gmmex_core import boxes


def read(path: Path, root: Element, report: Report) -> Reading:
    reading = Reading()
    for image in root.findall("images/image"):
        if not (file := image.get("file")):
            report.skip(path, "an image has no file")
            continue
        split = split_in(path.stem) if image.get("split") is None else clean_name(image.get("split")) or None
        sheet = Sheet(path, [file], size=recorded_size(image.get("width"), image.get("height")), split=split)
        for position, element in enumerate(image.findall("box"), 1):
            with sheet.trying(f"box {position} of {file}", report):
                sheet.labels.append(_label(element))
        reading.sheets.append(sheet)
    return reading


def _label(element: Element) -> Label:
    left, top, width, height = (number(element.get(name), name) for name in ("left", "top", "width", "height"))
    points = {
        (name := clean_name(part.get("name", position))): Keypoint(
            name,
            number(part.get("x"), "a part's x"),
            number(part.get("y"), "a part's y"),
            not is_set(part.get("occluded")),
        )
        for position, part in enumerate(element.findall("part"))
    }
    crowd = is_set(element.get("crowd"))
    difficult = is_set(element.get("difficult")) or (is_set(element.get("ignore")) and not crowd)
    category = clean_name(element.findtext("label", "")) or DEFAULT_CATEGORY
    return Label(
        category, boxes.spanning(left, top, left + width, top + height), tuple(points.values()), difficult, crowd
    )


def write(bundle: Bundle) -> Files:
    """A file for training, and one for each held-out split. dlib passes over the attributes that it does not know."""

    def attributes(**values: float) -> dict[str, str]:
        return {name: str(round(value)) for name, value in values.items() if value is not False}

    lists: dict[str, Element] = {}
    for item in bundle.items:
        yield f"images/{item.name}", item
        images = lists.setdefault(item.split if item.split in HELD_OUT else "train", Element("images"))
        facts = {"file": f"images/{item.name}", "split": item.split or ""}
        image = SubElement(images, "image", facts | attributes(width=item.size[0], height=item.size[1]))
        for each in item.labels:
            x0, y0, x1, y1 = map(round, each.box)
            flags = attributes(ignore=each.difficult or each.crowd, difficult=each.difficult, crowd=each.crowd)
            box = SubElement(
                image, "box", attributes(top=y0, left=x0, width=max(1, x1 - x0), height=max(1, y1 - y0)) | flags
            )
            add_texts(box, label=each.category)
            for p in each.keypoints:
                SubElement(box, "part", {"name": p.name} | attributes(x=p.x, y=p.y, occluded=not p.visible))
    for name, images in lists.items():
        add_texts(root := Element("dataset"), name=name).append(images)
        yield f"{name}.xml", xml_text(root)
