"""Edits that can be undone. Applying a step stores it, and gives the step that takes it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from gmmex.records import Category, Decision, Record, differ_only_in_box
from gmmex.store import categories, images, labels, models
from gmmex.store.project import Connection, Project
from gmmex_core.errors import GmmexError

_CHANGED = "An import or another program has changed this {} meanwhile."


class EditConflict(GmmexError):
    """The project no longer holds what an edit expects, so trying again will not help."""


class Step(Protocol):
    """One change to a project. Applying it stores it, and returns the step that undoes it."""

    def apply(self, db: Connection) -> "Step": ...


@dataclass(frozen=True)
class ReplaceRecords:
    """The step that replaces the records `before` with those `after`, which get ids if they have none."""

    before: Sequence[Record] = ()
    after: Sequence[Record] = ()

    def apply(self, db: Connection) -> "ReplaceRecords":
        """Store the change. Raises `EditConflict` if the records, or their images or categories, have changed."""
        if not labels.are_stored(db, self.before):
            raise EditConflict(_CHANGED.format("label"))
        wanted = {record.category_id for record in self.after if not isinstance(record, Decision)}
        if wanted and not wanted <= {category.id for category in categories.list_categories(db)}:
            raise EditConflict(_CHANGED.format("category"))
        if not images.has_images(db, {record.image_id for record in self.after}):
            raise EditConflict(_CHANGED.format("image"))
        if len(self.before) == len(self.after) and all(map(differ_only_in_box, self.before, self.after)):
            labels.move_shapes(db, self.after)
            return ReplaceRecords(self.after, self.before)
        labels.remove_shapes(db, self.before)
        return ReplaceRecords(labels.add_shapes(db, self.after), self.before)


@dataclass(frozen=True)
class SetImages:
    """The step that sets one field, such as `split`, of some images."""

    field: str
    values: Mapping[int, Any]  # by image

    def apply(self, db: Connection) -> "SetImages":
        earlier = images.set_field(db, self.field, self.values)
        if len(earlier) < len(self.values):
            raise EditConflict(_CHANGED.format("image"))
        return SetImages(self.field, earlier)


@dataclass(frozen=True)
class SetCategory:
    """The step that changes a category. Keypoint names that objects use are kept, whatever the new one says."""

    category: Category

    def apply(self, db: Connection) -> "SetCategory":
        """Store the category. Raises `EditConflict` if it has gone, or its new name is taken."""
        new = self.category
        present = {category.id: category for category in categories.list_categories(db)}
        if new.id not in present:
            raise EditConflict(_CHANGED.format("category"))
        _check_name(new, present)
        old = present[new.id]
        placed = categories.placed_names(db, new.id)
        kept = (name for name in old.keypoints if name in placed)
        categories.put_category(db, replace(new, keypoints=tuple(dict.fromkeys([*new.keypoints, *kept]))))
        return SetCategory(old)


@dataclass(frozen=True)
class MergeCategories:
    """The step that moves one category's labels and models to another, and deletes it."""

    source: int
    target: int

    def apply(self, db: Connection) -> Step:
        """Merge the categories. A model leaves its set if that has one for the target category already."""
        present = {category.id: category for category in categories.list_categories(db)}
        if not {self.source, self.target} <= present.keys():
            raise EditConflict(_CHANGED.format("category"))
        source = present[self.source]
        target = present[self.target]
        members = categories.members_of(db, self.source)
        # A set has one model for each category.
        listed = models.list_models(db)
        taken = {model.set_name for model in listed if model.category.id == target.id}
        sets = {
            model.id: model.set_name for model in listed if model.category.id == source.id and model.set_name in taken
        }
        models.place_in_sets(db, dict.fromkeys(sets))
        categories.move_members(db, members, source.id, target.id)
        categories.ensure_category(db, target.name, source.keypoints)
        categories.delete_category(db, source.id)
        return _Unmerge(source, target, members, sets)


@dataclass(frozen=True)
class _Unmerge:
    """The step that undoes `MergeCategories`."""

    source: Category
    target: Category
    members: categories.CategoryRows
    sets: Mapping[int, str | None]

    def apply(self, db: Connection) -> Step:
        _check_name(self.source, {category.id: category for category in categories.list_categories(db)})
        categories.put_category(db, self.source)
        categories.move_members(db, self.members, self.target.id, self.source.id)
        models.place_in_sets(db, self.sets)
        SetCategory(self.target).apply(db)
        return MergeCategories(self.source.id, self.target.id)


def _check_name(category: Category, present: Mapping[int, Category]) -> None:
    """Raise `EditConflict` if another category has this one's name."""
    if any(other.name == category.name and other.id != category.id for other in present.values()):
        raise EditConflict(f"There is already a category called '{category.name}'.")


@dataclass(frozen=True)
class Edit:
    """Steps that are stored together and undone together."""

    text: str  # a noun, as in "Undo deletion"
    steps: Sequence[Step]
    image_id: int | None = None  # where it can be seen
    exemplar_id: int | None = None  # or in whose matches

    def apply(self, db: Connection) -> "Edit":
        """Apply the steps in order, and return the edit that undoes them."""
        return replace(self, steps=[step.apply(db) for step in self.steps][::-1])


def apply_edit(project: Project, edit: Edit) -> Edit:
    """Store an edit in one transaction, and return the edit that undoes it."""
    with project.writing() as db:
        return edit.apply(db)


def add_category(project: Project, name: str, keypoint_names: Sequence[str] = ()) -> Category:
    """Return the category of this name, first creating it or adding keypoint names to it if need be."""
    with project.writing() as db:
        return categories.ensure_category(db, name, keypoint_names)
