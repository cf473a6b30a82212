"""One category's labelled objects and their images, in the form that the engine trains on and scores against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.records import ImageInfo, ObjectBox
from gmmex.store import labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance, pairs_by_name


@dataclass(frozen=True)
class CategoryDataset:
    """Some images and one category's objects in them. The engine knows an image by its place in `images`."""

    images: list[ImageInfo]
    photos: list[Photo]
    instances: list[Instance]  # no crowds, and nothing marked difficult
    objects: Sequence[ObjectBox] = ()  # all of them, as they are stored

    @classmethod
    def read(cls, project: Project, db: Connection, chosen: Sequence[ImageInfo], category_id: int) -> "CategoryDataset":
        """Read a category's objects on the chosen images. Crowds and difficult objects become regions to ignore."""
        index = {image.id: position for position, image in enumerate(chosen)}
        objects = [shape for shape in labels.list_objects(db, category_id=category_id) if shape.image_id in index]
        ignored: dict[tuple[int, bool], list[Box]] = {}
        for shape in objects:
            if shape.crowd or shape.difficult:
                ignored.setdefault((shape.image_id, shape.crowd), []).append(shape.box)
        photos = [
            replace(
                photo,
                complete=image.finished,
                difficult=tuple(ignored.get((image.id, False), ())),
                crowds=tuple(ignored.get((image.id, True), ())),
            )
            for image, photo in zip(chosen, photos_of(project, chosen), strict=True)
        ]
        category = next((category for category in list_categories(db) if category.id == category_id), None)
        pairs = category.mirror_pairs if category else None
        if category and pairs is None:
            pairs = pairs_by_name(category.keypoints)
        instances = [
            Instance(
                index[shape.image_id],
                shape.box,
                {point.name: (point.x, point.y) for point in shape.keypoints if point.visible},
                mirror_pairs=pairs,
            )
            for shape in objects
            if not (shape.crowd or shape.difficult)
        ]
        return cls(list(chosen), photos, instances, objects)

    @property
    def positions(self) -> dict[int, int]:
        """Each image's position in `images`, by its id."""
        return {image.id: position for position, image in enumerate(self.images)}
