"""YOLO: one text file an image. A line is a class, then a box's centre and size as shares of the image."""

import re
from collections.abc import Iterable
from pathlib import Path

from gmmex.formats.reading import Label, Reading, Sheet, label_text, number, split_in
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files, Item, safe_name
from gmmex.formats.yolo_sets import NAME_LISTS, Description
from gmmex.records import HELD_OUT, Category, Keypoint
from gmmex_core import boxes
from gmmex_core.errors import GmmexError
from gmmex_core.labels import mirrored_name

_ROW = re.compile(rb"^\W*\d\S*([ \t,;]+[-+.\d][^ \t,;\r\n]*){3}", re.MULTILINE)


def looks_like_labels(path: Path) -> bool:
    """Rows of numbers, or nothing at all. Notes, captions and lists of files are neither."""
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"")
    return path.name not in NAME_LISTS and (not start.strip(b" \t\r\n\xef\xbb\xbf\xff\xfe") or bool(_ROW.search(start)))


def read(path: Path, description: Description, report: Report) -> Reading:
    parts = list(path.with_suffix("").parts)
    if "labels" in parts[:-1]:
        parts[len(parts) - 2 - parts[-2::-1].index("labels")] = "images"
    names = dict.fromkeys(f"{each.as_posix()}.*" for each in (Path(*parts), path.with_suffix("")))
    if (split := description.split_of(path)) is None:
        split = next(filter(None, (split_in(each.name, whole=True) for each in path.parents[:2])), None)
    sheet, reading = Sheet(path, list(names), split=split, relative=True), Reading()
    for position, line in enumerate(label_text(path).splitlines(), 1):
        with sheet.trying(f"line {position}", report):
            if tokens := line.partition("#")[0].split():
                sheet.labels.append(
                    _label([number(token, "a value") for token in tokens], description, reading, report)
                )
    sheet.optional = not (sheet.labels or sheet.partial or description.source)
    reading.sheets.append(sheet)
    return reading


def _label(values: list[float], description: Description, reading: Reading, report: Report) -> Label:
    index, rest = int(values[0]), values[5:]
    if index != values[0] or index < 0 or (description.source and index not in description.names):
        raise GmmexError(
            f"class {values[0]:g} has no name" + (f" in {description.source.name}" if description.source else "")
        )
    states = set(rest[2::3]) if len(rest) % 3 == 0 else set()
    count, each = description.pose or (
        (len(rest) // 3, 3) if states and states <= {0, 1, 2} and (2 in states or len(rest) % 2) else (0, 3)
    )
    points: tuple[Keypoint, ...] = ()
    category = description.names.get(index, f"class {index}")
    if len(values) >= 5 and len(rest) in (0, 1, count * each):  # one more number is a detector's confidence
        x, y, width, height = values[1:5]
        box = boxes.spanning(*boxes.around(x, y, width, height))
        if len(rest) > 1:
            names = description.keypoints.get(index, tuple(map(str, range(1, count + 1))))
            reading.categories[category] = Category(0, category, names)
            seen = (
                rest[2::3] if each == 3 else [2 * (x > 0 or y > 0) for x, y in zip(rest[::2], rest[1::2], strict=True)]
            )
            triples = zip(names, rest[::each], rest[1::each], seen, strict=False)
            points = tuple(Keypoint(name, x, y, state != 1) for name, x, y, state in triples if state > 0)
    elif len(values) >= 7 and len(values) % 2 and not description.pose:
        box = boxes.holding(values[1:])
        report.repaired["boxes were taken from polygons"] += 1
    else:
        raise GmmexError(
            f"it has {len(values)} numbers, and a box has 5" + f", or {5 + count * each} with keypoints" * bool(count)
        )
    if max(box) > 2.5:
        raise GmmexError("its coordinates are not shares of the image, from 0 to 1")
    if not description.source:
        report.repaired["boxes are named by their class's number, since no file names the classes"] += 1
    return Label(category, box, points)


def _rows(item: Item, bundle: Bundle, keypoints: int) -> str:
    classes, (width, height), rows = {name: i for i, name in enumerate(bundle.categories)}, item.size, []
    for each in item.labels:
        bundle.lost["crowds"] += each.crowd
        bundle.lost["difficult flags"] += each.difficult and not each.crowd
        bundle.lost["keypoints"] += 0 if keypoints else len(each.keypoints)
        box, whole = each.box, (0, 0, width, height)
        if not boxes.contains(whole, *boxes.centre(box)) or not boxes.contains(whole, *boxes.extent(box)):
            box = boxes.intersection(box, whole)  # Ultralytics drops an image with any number beyond 0 to 1
            bundle.lost["parts of boxes outside their images"] += 1
        (x, y), (across, down) = boxes.centre(box), boxes.extent(box)
        values = [classes[each.category], x / width, y / height, across / width, down / height]
        placed, names = (
            {p.name: p for p in each.keypoints if boxes.contains(whole, p.x, p.y)},
            bundle.categories[each.category],
        )
        bundle.lost["keypoints outside their images"] += len(each.keypoints) - len(placed) if keypoints else 0
        for point in map(placed.get, (*names, *[""] * keypoints)[:keypoints]):
            values += [point.x / width, point.y / height, 1 + point.visible] if point else [0, 0, 0]
        rows += [" ".join(f"{value:.9f}".rstrip("0").rstrip(".") for value in values)] * (not each.crowd)
    return _lines(rows)


def _lines(rows: Iterable[str]) -> str:
    return "".join(f"{row}\n" for row in rows)


def write(bundle: Bundle) -> Files:
    """Ultralytics' layout: for pose if any object has keypoints, and otherwise for detection."""
    import yaml

    posed = any(each.keypoints for item in bundle.items for each in item.labels)
    keypoints = max(map(len, bundle.categories.values())) if posed else 0
    folders: dict[str | None, str] = {}
    for item in bundle.items:
        if item.split not in folders:
            name = safe_name(item.split or "unsplit")
            taken = name.casefold() in {"images", "labels", *map(str.casefold, folders.values())}
            folders[item.split] = f"{name}-{len(folders)}" if taken else name
        yield f"images/{folders[item.split]}/{item.name}", item
        yield f"labels/{folders[item.split]}/{item.stem}.txt", _rows(item, bundle, keypoints)
    used = {split: f"images/{folders[split]}" for split in folders}
    train = [folder for split, folder in used.items() if split not in HELD_OUT] or ["images/train"]
    document: dict[str, object] = {"train": train[0] if len(train) == 1 else train}
    document["val"] = used.get("val") or used.get("test") or document["train"]
    document |= {"test": used["test"]} if "test" in used else {}
    document["names"] = dict(enumerate(bundle.categories))
    if keypoints:
        document |= {"kpt_shape": [keypoints, 3], "kpt_names": dict(enumerate(map(list, bundle.categories.values())))}
        if len(kinds := set(filter(None, bundle.categories.values()))) == 1:
            (names,) = kinds
            document["flip_idx"] = [names.index(mirrored_name(n) if mirrored_name(n) in names else n) for n in names]
    document["splits"] = {folder: split or "" for split, folder in folders.items()}
    yield "data.yaml", yaml.safe_dump(document, allow_unicode=True, sort_keys=False)


def write_darknet(bundle: Bundle) -> Files:
    """Darknet's layout, whose lists name images from the export's own folder."""
    lists: dict[str, list[str]] = {"train": []}
    for item in bundle.items:
        yield f"obj/{item.name}", item
        yield f"obj/{item.stem}.txt", _rows(item, bundle, 0)
        lists.setdefault(item.split if item.split in HELD_OUT else "train", []).append(f"obj/{item.name}")
        bundle.lost["splits other than train, val and test"] += item.split not in (None, "train", *HELD_OUT)
    for split, names in lists.items():
        yield f"{split}.txt", _lines(names)
    valid = next(split for split in (*HELD_OUT, "train") if split in lists)
    yield "obj.names", _lines(bundle.categories)
    yield (
        "obj.data",
        _lines(
            [
                f"classes = {len(bundle.categories)}",
                "train = train.txt",
                f"valid = {valid}.txt",
                "names = obj.names",
                "backup = backup/",
            ]
        ),
    )
