"""Pascal VOC: one XML file for each image, with boxes that count pixels from 1 and include their last pixel."""

import math
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from gmmex.formats.locating import Folders, folded
from gmmex.formats.reading import (
    SWAPPED_CORNERS,
    ImageAnnotations,
    Label,
    ParsedLabels,
    clean_name,
    is_set,
    label_text,
    number,
    recorded_size,
    upright_box,
)
from gmmex.formats.report import Report
from gmmex.formats.splits import SPLITS, split_named
from gmmex.formats.writing import OTHER_SPLITS, ExportDataset, ExportImage, Files, add_texts, lines, plain, xml_text
from gmmex.formats.xml_files import Element
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_WRITER = "gmmex"  # in <source><annotation>, which names who made the annotations


def read(path: Path, root: Element, report: Report) -> ParsedLabels:
    """Read one VOC file. `<partial>` is gmmex's own element."""
    file_name = root.findtext("filename", "").strip()
    annotations = ImageAnnotations(
        path,
        [file_name] if file_name else [],
        size=recorded_size(root.findtext("size/width"), root.findtext("size/height")),
        partial=is_set(root.findtext("partial")),
        named_after_image=True,
    )
    is_own_export = root.findtext("source/annotation") == _WRITER
    for position, element in enumerate(root.findall("object"), 1):
        with annotations.trying(f"object {position}", report):
            if not (name := clean_name(element.findtext("name", ""))):
                raise GmmexError("it has no name")
            box = _box(element, is_own_export, report)
            annotations.labels.append(Label(name, box, difficult=is_set(element.findtext("difficult"))))
    return ParsedLabels([annotations])


def _numbers(element: Element, parent: str, *tags: str) -> list[float]:
    return [number(element.findtext(f"{parent}/{tag}"), tag) for tag in tags]


def _box(element: Element, is_own_export: bool, report: Report) -> Box:
    """Read an object's box. A rotated one gives the upright box round it."""
    if element.find("bndbox") is None and element.find("robndbox") is not None:  # roLabelImg's
        x, y, width, height, radians = _numbers(element, "robndbox", "cx", "cy", "w", "h", "angle")
        return upright_box(boxes.around(x, y, width, height), math.degrees(radians))
    given = tuple(_numbers(element, "bndbox", "xmin", "ymin", "xmax", "ymax"))
    x0, y0, x1, y1 = corners = boxes.spanning(*given)
    if corners != given:
        report.repaired[SWAPPED_CORNERS] += 1
    if degrees := _cvat_rotation(element):
        return upright_box(corners, degrees)  # CVAT writes its own coordinates, which count from 0
    if is_own_export:
        return x0 - 1, y0 - 1, x1, y1
    if (x0, y0) == (x1, y1):
        return corners  # a stray click, which has no area
    return _first_edge(x0), _first_edge(y0), x1, y1


def _first_edge(first_pixel: float) -> float:
    """Return where a box starts. Tools that count from 0 write 0 for a box at the image's border."""
    return 0.0 if 0 <= first_pixel < 1 else first_pixel - 1


def _cvat_rotation(element: Element) -> float:
    """Return the angle in degrees that CVAT records among an object's attributes."""
    for attribute in element.findall("attributes/attribute"):
        if attribute.findtext("name", "").strip() == "rotation":
            return number(attribute.findtext("value") or 0, "rotation")
    return 0


def write(dataset: ExportDataset) -> Files:
    """Write a VOC folder. A crowd becomes a difficult object."""
    stems_by_split: dict[str, list[str]] = {}
    for image in dataset.images:
        yield f"JPEGImages/{image.name}", image
        yield f"Annotations/{image.stem}.xml", xml_text(_annotation(image))
        dataset.lost["keypoints"] += sum(len(label.keypoints) for label in image.labels)
        dataset.lost["crowd flags"] += sum(label.crowd for label in image.labels)
        if image.split in SPLITS:
            stems_by_split.setdefault(image.split, []).append(image.stem)
        elif image.split:
            dataset.lost[OTHER_SPLITS] += 1
    for split, stems in stems_by_split.items():
        yield f"ImageSets/Main/{split}.txt", lines(stems)


def _annotation(image: ExportImage) -> ElementTree.Element:
    """Make an image's VOC annotation, in which pixels count from 1."""
    root = add_texts(ElementTree.Element("annotation"), folder="JPEGImages", filename=image.name)
    add_texts(ElementTree.SubElement(root, "source"), annotation=_WRITER)
    add_texts(ElementTree.SubElement(root, "size"), width=image.size[0], height=image.size[1], depth=3)
    if not image.finished:
        add_texts(root, partial=1)
    for label in image.labels:
        element = ElementTree.SubElement(root, "object")
        difficult = int(label.difficult or label.crowd)
        add_texts(element, name=label.category, pose="Unspecified", truncated=0, difficult=difficult)
        x0, y0, x1, y1 = label.box
        # The last pixel is never before the first, so a box is at least one pixel wide and high.
        corners = {"xmin": x0 + 1, "ymin": y0 + 1, "xmax": max(x1, x0 + 1), "ymax": max(y1, y0 + 1)}
        add_texts(ElementTree.SubElement(element, "bndbox"), **{tag: plain(value) for tag, value in corners.items()})
    return root


def is_image_set(file: Path) -> bool:
    """Tell whether a file is one of the lists of images that a VOC folder keeps under `ImageSets`."""
    return file.suffix.lower() == ".txt" and "imagesets" in map(str.lower, file.parts[-3:-1])


class ImageSets:
    """The splits that `ImageSets/Main` gives, for files anywhere in a VOC folder."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._lists = cache(self._read_lists)

    def split_of(self, file: Path) -> str | None:
        """Return the split of an image or of its label file."""
        for folder in file.parents[:4]:
            if splits := self._lists(folder):
                path_inside = "/".join(file.relative_to(folder).with_suffix("").parts[1:])
                return next(
                    filter(None, (splits.get(folded(key)) for key in (path_inside, file.stem, file.name))), None
                )
        return None

    def _read_lists(self, folder: Path) -> dict[str, str]:
        """Read the lists in a VOC folder, as each folded name's split."""
        image_sets = self._folders.listing(folder).subfolder("ImageSets")
        main = image_sets and self._folders.listing(image_sets).subfolder("Main")
        if not main:
            return {}
        files = sorted(set(filter(is_image_set, self._folders.listing(main).files.values())))
        splits: dict[str, str] = {}
        # Later lists win: trainval stands in for a missing train, and what is held out stays held out.
        for wanted in ("trainval", *SPLITS):
            for file in (file for file in files if wanted in (file.stem.lower(), split_named(file.stem))):
                try:
                    names = label_text(file).splitlines()
                except GmmexError:
                    raise GmmexError(f"{file} is not UTF-8 text, so the splits cannot be told apart.") from None
                split = "train" if wanted == "trainval" else wanted
                splits |= {folded(name.strip().replace("\\", "/")): split for name in names}
        return splits
