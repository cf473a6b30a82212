"""Reading what a project holds, each time in one short transaction."""

from typing import NamedTuple

from gmmex.records import AnyShape, Category, ExemplarBox, ImageInfo, ObjectBox, Proposal
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project


class ProjectContents(NamedTuple):
    """A project's images and categories by id, and how many shapes of each kind each image has."""

    images: dict[int, ImageInfo]
    categories: dict[int, Category]
    counts: dict[type, dict[int, int]]


def read_contents(project: Project) -> ProjectContents:
    """Read the images, categories and counts of shapes, all from one state of the project."""
    with project.reading() as db:
        return ProjectContents(
            {image.id: image for image in images.list_images(db)},
            read_categories(project),
            {kind: labels.count_of(db, kind, "image_id") for kind in (ObjectBox, ExemplarBox, Proposal)},
        )


def read_categories(project: Project) -> dict[int, Category]:
    """Read the categories, by id."""
    with project.reading() as db:
        return {category.id: category for category in list_categories(db)}


def read_thumbnail(project: Project, image: ImageInfo) -> bytes:
    """Read the encoded thumbnail of an image."""
    with project.reading() as db:
        return images.thumbnail_bytes(db, image.digest)


def read_shapes(project: Project, image_id: int) -> list[AnyShape]:
    """Read an image's objects, exemplars and proposals."""
    with project.reading() as db:
        return [*labels.shapes_on(db, image_id), *labels.list_proposals(db, image_id=image_id)]


def read_objects(project: Project, image_id: int) -> list[ObjectBox]:
    """Read an image's labelled objects."""
    with project.reading() as db:
        return labels.list_objects(db, image_id=image_id)


def read_exemplars(project: Project) -> list[ExemplarBox]:
    """Read every exemplar, in the order in which they were drawn."""
    with project.reading() as db:
        return labels.list_exemplars(db)


def count_by_image(project: Project, kind: type, category_id: int) -> dict[int, int]:
    """Count a category's shapes of one kind, by image id. Images that have none are left out."""
    with project.reading() as db:
        return labels.count_of(db, kind, "image_id", category_id=category_id)


def count_by_category(project: Project) -> tuple[dict[int, int], dict[int, int]]:
    """Count the objects, and the exemplars, by category id. Categories that have none are left out."""
    with project.reading() as db:
        return labels.counts_by(db, "category_id")


def check_project_file(project: Project) -> None:
    """Follow the project's file if it was renamed. Raises `ProjectUnusable` if it is gone, replaced or damaged."""
    with project.reading():
        pass
