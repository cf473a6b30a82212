"""Writing YOLO data sets, in Ultralytics' layout and in Darknet's."""

from collections import Counter
from collections.abc import Iterable

from gmmex.formats.mirror_pairs import flip_indices
from gmmex.formats.reading import Label
from gmmex.formats.splits import SPLITS
from gmmex.formats.writing import OTHER_SPLITS, ExportDataset, ExportImage, Files, lines, safe_name
from gmmex.records import HELD_OUT, Category
from gmmex_core.geometry import boxes


def validation_split(splits: Iterable[str | None]) -> str | None:
    """Return the split that an export of these splits validates on, or None if that is its training images."""
    present = set(splits)
    return next((split for split in HELD_OUT if split in present), None)


def write_ultralytics(dataset: ExportDataset) -> Files:
    """Write Ultralytics' layout: for pose if any object has keypoints, and otherwise for detection."""
    import yaml

    categories = list(dataset.categories.values())
    has_poses = any(label.keypoints for image in dataset.images for label in image.labels)
    keypoint_count = max(len(category.keypoints) for category in categories) if has_poses else 0
    rows = _RowWriter(dataset, keypoint_count)
    folders = _split_folders(dataset.images)
    for image in dataset.images:
        yield f"images/{folders[image.split]}/{image.name}", image
        yield f"labels/{folders[image.split]}/{image.stem}.txt", rows.text_for(image)

    paths = {split: f"images/{folder}" for split, folder in folders.items()}
    training = [path for split, path in paths.items() if split not in HELD_OUT] or ["images/train"]
    document: dict[str, object] = {"train": training[0] if len(training) == 1 else training}
    validation = validation_split(paths)
    document["val"] = paths[validation] if validation else document["train"]
    if "test" in paths:
        document["test"] = paths["test"]
    document["names"] = dict(enumerate(dataset.categories))
    if keypoint_count:
        document["kpt_shape"] = [keypoint_count, 3]
        document["kpt_names"] = {index: list(category.keypoints) for index, category in enumerate(categories)}
        if indices := _shared_flip_indices(categories, keypoint_count):
            document["flip_idx"] = indices
    document["splits"] = {folder: split or "" for split, folder in folders.items()}
    yield "data.yaml", yaml.safe_dump(document, allow_unicode=True, sort_keys=False)


def write_darknet(dataset: ExportDataset) -> Files:
    """Write Darknet's layout, whose lists name images from the export's own folder."""
    rows = _RowWriter(dataset, keypoint_count=0)
    lists: dict[str, list[str]] = {"train": []}
    for image in dataset.images:
        yield f"obj/{image.name}", image
        yield f"obj/{image.stem}.txt", rows.text_for(image)
        lists.setdefault(image.split if image.split in HELD_OUT else "train", []).append(f"obj/{image.name}")
        if image.split not in (None, *SPLITS):
            dataset.lost[OTHER_SPLITS] += 1
    for split, names in lists.items():
        yield f"{split}.txt", lines(names)
    settings = {
        "classes": len(dataset.categories),
        "train": "train.txt",
        "valid": f"{validation_split(lists) or 'train'}.txt",
        "names": "obj.names",
        "backup": "backup/",
    }
    if "test" in lists:
        settings["test"] = "test.txt"
    yield "obj.names", lines(dataset.categories)
    yield "obj.data", lines(f"{key} = {value}" for key, value in settings.items())


def _split_folders(images: Iterable[ExportImage]) -> dict[str | None, str]:
    """Give each split a folder name that differs from the others in more than case."""
    folders: dict[str | None, str] = {}
    for split in dict.fromkeys(image.split for image in images):
        name = safe_name(split or "unsplit")
        is_taken = name.casefold() in {"images", "labels", *map(str.casefold, folders.values())}
        folders[split] = f"{name}-{len(folders)}" if is_taken else name
    return folders


def _shared_flip_indices(categories: Iterable[Category], keypoint_count: int) -> list[int] | None:
    """Return the one `flip_idx` that is right for every category with keypoints, or None if none is known to be."""
    shared: list[int] = []
    for category in (category for category in categories if category.keypoints):
        indices = flip_indices(category)
        if indices is None or indices[: len(shared)] != shared[: len(indices)]:
            return None
        shared = max(shared, indices, key=len)
    return shared if len(shared) == keypoint_count else None


class _RowWriter:
    """Turns labels into rows, and counts what the rows cannot hold."""

    def __init__(self, dataset: ExportDataset, keypoint_count: int) -> None:
        self._categories = dataset.categories
        self._keypoint_count = keypoint_count
        self._class_indices = {name: index for index, name in enumerate(dataset.categories)}
        self._lost: Counter[str] = dataset.lost

    def text_for(self, image: ExportImage) -> str:
        """Return an image's label file."""
        rows = []
        for label in image.labels:
            if label.crowd:
                self._lost["crowds"] += 1
                continue
            if label.difficult:
                self._lost["difficult flags"] += 1
            values = [*self._box_values(label, image.size), *self._keypoint_values(label, image.size)]
            numbers = (f"{value:.9f}".rstrip("0").rstrip(".") for value in values)
            rows.append(" ".join([str(self._class_indices[label.category]), *numbers]))
        return lines(rows)

    def _box_values(self, label: Label, size: tuple[int, int]) -> list[float]:
        box = label.box
        whole_image = (0, 0, *size)
        if not (boxes.contains(whole_image, *boxes.centre(box)) and boxes.contains(whole_image, *boxes.extent(box))):
            box = boxes.intersection(box, whole_image)  # Ultralytics drops an image with any number beyond 0 to 1
            self._lost["parts of boxes outside their images"] += 1
        x, y = boxes.centre(box)
        width, height = boxes.extent(box)
        return [x / size[0], y / size[1], width / size[0], height / size[1]]

    def _keypoint_values(self, label: Label, size: tuple[int, int]) -> list[float]:
        if not self._keypoint_count:
            self._lost["keypoints"] += len(label.keypoints)
            return []
        inside = {point.name: point for point in label.keypoints if boxes.contains((0, 0, *size), point.x, point.y)}
        self._lost["keypoints outside their images"] += len(label.keypoints) - len(inside)
        values: list[float] = []
        for point in map(inside.get, self._categories[label.category].keypoints):
            values += [point.x / size[0], point.y / size[1], 2 if point.visible else 1] if point else [0, 0, 0]
        return values + [0] * (3 * self._keypoint_count - len(values))
