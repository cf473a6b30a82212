"""Reading YOLO's label files: one text file for each image, with one row for each object."""

from pathlib import Path

from gmmex.formats.reading import (
    BOX_FROM_POLYGON,
    ImageAnnotations,
    Label,
    ParsedLabels,
    label_text,
    number,
    numbered_keypoints,
)
from gmmex.formats.report import Report
from gmmex.formats.splits import split_of_folders
from gmmex.formats.yolo_descriptions import MAX_CLASSES, Description, numbered_class
from gmmex.formats.yolo_rows import Row, parse_row
from gmmex.formats.yolo_sets import LabelContext
from gmmex.records import Category, Keypoint
from gmmex_core.errors import GmmexError


def read(path: Path, context: LabelContext, report: Report) -> ParsedLabels:
    """Read one label file. An image whose rows are a model's predictions is left unfinished."""
    description = context.description
    split = split_of_folders(path.parent.parts[-2:]) if context.split is None else context.split
    annotations = ImageAnnotations(path, [], split=split, relative=True, named_after_image=True)
    keypoint_counts: dict[int, int] = {}  # by class
    for line_number, line in enumerate(label_text(path).splitlines(), 1):
        with annotations.trying(f"line {line_number}", report):
            if values := [number(token, "a value") for token in line.partition("#")[0].split()]:
                class_index = _class_index(values[0], description)
                row = parse_row(values[1:], description.keypoint_shape if description else None)
                _add_row(annotations, class_index, row, description, report)
                keypoint_counts[class_index] = max(len(row.keypoints), keypoint_counts.get(class_index, 0))
    annotations.optional = not (annotations.labels or annotations.partial or context.split is not None)
    return ParsedLabels([annotations], _implied_categories(keypoint_counts, description))


def _implied_categories(keypoint_counts: dict[int, int], description: Description | None) -> dict[str, Category]:
    """Return the classes and keypoints that only the rows tell of, given each class's number of keypoints.

    Unused classes and absent keypoints are declared too, so that the others keep their numbers in an export.
    """
    if description is None:
        names = {index: numbered_class(index) for index in range(max(keypoint_counts, default=-1) + 1)}
    elif description.keypoint_shape is None:
        names = {index: description.class_names[index] for index in keypoint_counts}
    else:
        return {}
    return {name: Category(0, name, numbered_keypoints(keypoint_counts.get(index, 0))) for index, name in names.items()}


def _class_index(value: float, description: Description | None) -> int:
    """Check the number that starts a row."""
    if description and value not in description.class_names:
        raise GmmexError(f"class {value:g} has no name in {description.names_file.name}")
    if not (value.is_integer() and 0 <= value < MAX_CLASSES):
        raise GmmexError(f"{value:g} is not the number of a class")
    return int(value)


def _add_row(
    annotations: ImageAnnotations, class_index: int, row: Row, description: Description | None, report: Report
) -> None:
    """Add the object that a row describes."""
    if description and description.keypoint_shape:
        keypoint_names = description.keypoint_names_of(class_index)
    else:
        keypoint_names = numbered_keypoints(len(row.keypoints))
    named_points = zip(keypoint_names, row.keypoints, strict=False)
    keypoints = tuple(Keypoint(name, *point) for name, point in named_points if point)
    category = description.class_names[class_index] if description else numbered_class(class_index)
    annotations.labels.append(Label(category, row.box, keypoints))
    if row.is_prediction:
        annotations.partial = True
        report.repaired["boxes are a model's predictions, so their images are left unfinished"] += 1
    if row.is_polygon:
        report.repaired[BOX_FROM_POLYGON] += 1
    if description is None or not description.has_names:
        report.repaired["boxes are named by their class's number, since no file names the classes"] += 1
