"""Deciding what an import does to the labels of an image that the project has already.

Three sets of labels are compared: those *given* by the files, those *stored* in the project, and those that *earlier*
imports brought. Where the given labels differ from the stored ones but repeat earlier ones, the user made the
difference, and the project's labels stay. Where they differ from both, the files disagree with the project.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gmmex.formats.reading import Label
from gmmex.workflows.dataset.box_matching import one_to_one, overlapping
from gmmex.workflows.importing.label_matching import LabelMatcher, by_category, with_more_keypoints
from gmmex.workflows.importing.pictures import FileLabels

_MOVED_IOU = 0.3  # a given box that overlaps a stored one by this much is that object, moved or resized


@dataclass(frozen=True)
class Change:
    """The addition, alteration or deletion of one object."""

    stored: int | None  # the index of the stored label, or None if an object is added
    label: Label | None  # what it becomes, or None if it is deleted


@dataclass(frozen=True)
class Reconciliation:
    """The result of comparing one image's label files with its stored labels."""

    merging: list[Change]  # adds what is new in the files, and alters nothing else
    replacing: list[Change]  # makes the project say what the files say
    disputed: bool  # the files say something new that contradicts the project
    would_undo_edits: bool  # `replacing` reverses something that the user did since an earlier import
    repeated: bool  # every file says what it has said before
    covers_all: bool  # the files speak of every category that the image has objects of


def reconcile(
    files: Sequence[FileLabels],
    stored: Sequence[Label],
    earlier: Mapping[str, Sequence[Label]],
    matcher: LabelMatcher,
    *,
    renamed: Mapping[str, str],
    whole_image: bool,
) -> Reconciliation:
    """Compare an image's label files with its stored labels.

    `earlier` holds what each file said last time, by its path. `renamed` gives the present name of each category
    that the user has renamed or merged. With `whole_image`, a new file is taken to list every object in the image,
    even of categories that the import never names.
    """

    def under_present_names(labels: Sequence[Label]) -> list[Label]:
        return [
            replace(label, category=renamed[label.category]) if label.category in renamed else label for label in labels
        ]

    files = [replace(file, labels=under_present_names(file.labels)) for file in files]
    earlier = {source: under_present_names(labels) for source, labels in earlier.items()}
    given = matcher.union(file.labels for file in files)
    news = _what_is_new(files, earlier, matcher)

    covered = {renamed.get(name, name) for name in matcher.coverage.categories}
    covered |= {label.category for file in files for label in earlier.get(file.source, ())}
    if whole_image and not news.any_file_is_known:
        covered |= {label.category for label in stored}
    replaceable = [
        index
        for index, label in enumerate(stored)
        if label.category in covered and not (label.crowd and matcher.coverage.yolo)
    ]
    unchanged = matcher.same_objects(given, stored)
    matches = unchanged | _corrected_objects(given, stored, unchanged, replaceable, matcher)
    matched = set(matches.values())

    brought_before = {index for labels in earlier.values() for index in matcher.same_objects(given, labels)}
    earlier_points = {point for labels in earlier.values() for label in labels for point in label.keypoints}
    used_before = {label.category for labels in (stored, *earlier.values()) for label in labels}
    merging = []
    replacing = []
    contradicted: set[str] = set()  # categories
    for index, label in enumerate(given):
        partner = matches.get(index)
        if index not in unchanged and index not in brought_before:
            merging.append(Change(None, label))
        elif partner is not None:
            new_points = [point for point in label.keypoints if point not in earlier_points]
            if (extended := with_more_keypoints(stored[partner], new_points)) != stored[partner]:
                merging.append(Change(partner, extended))

        if partner is None:
            change = Change(None, label)
            contradicts = label.category in used_before
        else:
            corrected = matcher.corrected(stored[partner], label)
            change = Change(partner, with_more_keypoints(corrected, label.keypoints))
            contradicts = corrected != stored[partner]
        if partner is None or change.label != stored[partner]:
            replacing.append(change)
        if contradicts:
            contradicted.add(label.category)
    for index in replaceable:
        if index not in matched:
            replacing.append(Change(index, None))
            contradicted.add(stored[index].category)
    disputed = set(filter(news.includes, contradicted))
    return Reconciliation(
        merging,
        replacing,
        disputed=bool(disputed),
        would_undo_edits=disputed < contradicted or (not disputed and replacing != merging),
        repeated=news.any_file_is_known and not news.changed,
        covers_all=all(label.category in covered for label in stored),
    )


@dataclass(frozen=True)
class _News:
    """The categories of which an image's files say something that they have not said before."""

    changed: set[str]
    repeated: set[str]
    any_file_is_known: bool  # if none is, even their silence about a category is new

    def includes(self, category: str) -> bool:
        return category in self.changed or not (self.any_file_is_known or category in self.repeated)


def _what_is_new(files: Sequence[FileLabels], earlier: Mapping[str, Sequence[Label]], matcher: LabelMatcher) -> _News:
    """Compare label files with what they said at earlier imports."""

    def of_category(labels: Sequence[Label], category: str) -> list[Label]:
        return [label for label in labels if label.category == category]

    changed = set()
    repeated = set()
    any_file_is_known = False
    for file in files:
        # A file at a new path may be an earlier one that has moved, so it is compared with them all.
        versions = [earlier[file.source]] if file.source in earlier else list(earlier.values())
        if any(matcher.repeats(file.labels, version) for version in versions):
            any_file_is_known = True
            continue
        any_file_is_known |= file.source in earlier
        for category in by_category([*file.labels, *earlier.get(file.source, ())]):
            labels = of_category(file.labels, category)
            if any(matcher.repeats(labels, of_category(version, category)) for version in versions):
                repeated.add(category)
            else:
                changed.add(category)
    return _News(changed, repeated, any_file_is_known)


def _corrected_objects(
    given: Sequence[Label],
    stored: Sequence[Label],
    unchanged: Mapping[int, int],
    replaceable: Sequence[int],
    matcher: LabelMatcher,
) -> dict[int, int]:
    """Match the remaining given labels to stored ones that have been relabelled, moved or resized."""
    taken = set(unchanged.values())
    given_left = [index for index in range(len(given)) if index not in unchanged]
    stored_left = [index for index in range(len(stored)) if index not in taken]
    relabelled = matcher.same_place(given, stored, (given_left, stored_left))

    taken.update(relabelled.values())
    given_left = [index for index in given_left if index not in relabelled]
    stored_left = [index for index in replaceable if index not in taken]
    overlaps = overlapping([given[i].box for i in given_left], [stored[j].box for j in stored_left], _MOVED_IOU)
    pairs = [(given_left[i], stored_left[j]) for i, j in overlaps]
    return relabelled | one_to_one((i, j) for i, j in pairs if given[i].category == stored[j].category)
