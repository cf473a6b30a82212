"""Pascal VOC: one XML file an image, with boxes that count from one and include their last pixel."""

from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from gmmex.formats.reading import Label, Reading, Sheet, clean_name, is_set, number, recorded_size
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files, add_texts, plain, xml_text
from gmmex_core import boxes
from gmmex_core.errors import GmmexError

SPLITS = ("train", "val", "test")


def read(path: Path, root: Element, report: Report) -> Reading:
    # The file's own name comes first: the name inside goes stale when files are renamed.
    names = [path.with_suffix("").as_posix() + ".*", *filter(None, [root.findtext("filename", "").strip()])]
    sheet = Sheet(path, names, size=recorded_size(root.findtext("size/width"), root.findtext("size/height")))
    for position, element in enumerate(root.findall("object"), 1):
        with sheet.trying(f"object {position}", report):
            sheet.labels.append(_label(element, report))
    return Reading([sheet])


def _label(element: Element, report: Report) -> Label:
    if not (name := clean_name(element.findtext("name", ""))):
        raise GmmexError("it has no name")
    given = tuple(number(element.findtext(f"bndbox/{tag}"), tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
    x0, y0, x1, y1 = corners = boxes.spanning(*given)
    if not boxes.area(corners):
        raise GmmexError("the box has no area")
    if corners != given:
        report.repaired["boxes had their corners swapped"] += 1
    return Label(name, (x0 - 1, y0 - 1, x1, y1), difficult=is_set(element.findtext("difficult")))


def write(bundle: Bundle) -> Files:
    """A crowd becomes a difficult object."""
    lists: dict[str, list[str]] = {}
    for item in bundle.items:
        yield f"JPEGImages/{item.name}", item
        root = add_texts(Element("annotation"), folder="JPEGImages", filename=item.name)
        add_texts(SubElement(root, "size"), width=item.size[0], height=item.size[1], depth=3)
        for each in item.labels:
            facts = {
                "name": each.category,
                "pose": "Unspecified",
                "truncated": 0,
                "difficult": int(each.difficult or each.crowd),
            }
            x0, y0, x1, y1 = each.box
            corners = {"xmin": plain(x0 + 1), "ymin": plain(y0 + 1), "xmax": plain(x1), "ymax": plain(y1)}
            add_texts(SubElement(add_texts(SubElement(root, "object"), **facts), "bndbox"), **corners)
            bundle.lost.update({"keypoints": len(each.keypoints), "crowd flags": int(each.crowd)})
        yield f"Annotations/{item.stem}.xml", xml_text(root)
        if item.split in SPLITS:
            lists.setdefault(item.split, []).append(f"{item.stem}\n")
        bundle.lost["splits other than train, val and test"] += item.split not in (None, *SPLITS)
    for split, stems in lists.items():
        yield f"ImageSets/Main/{split}.txt", "".join(stems)


class ImageSets:
    """The splits that `ImageSets/Main` gives, for files anywhere in a VOC folder."""

    def __init__(self) -> None:
        self._lists = cache(self._read_lists)

    def split_of(self, file: Path) -> str | None:
        for folder in file.parents[:4]:
            if listed := self._lists(folder):
                inside = file.relative_to(folder).with_suffix("").parts[1:]
                return listed.get("/".join(inside)) or listed.get(file.stem) or listed.get(file.name)
        return None

    def _read_lists(self, folder: Path) -> dict[str, str]:
        listed: dict[str, str] = {}
        # Later lists win: trainval stands in for a missing train, and what is held out stays held out.
        for name in ("trainval", *SPLITS):
            path = folder / "ImageSets" / "Main" / f"{name}.txt"
            try:
                lines = path.read_text("utf-8-sig").splitlines() if path.is_file() else []
            except UnicodeDecodeError:
                raise GmmexError(f"{path} is not UTF-8 text, so the splits cannot be told apart.") from None
            listed |= {line.strip().replace("\\", "/"): name.replace("trainval", "train") for line in lines}
        return listed
