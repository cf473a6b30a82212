"""A project's models and objects in the engine's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.records import ImageInfo, ObjectBox
from gmmex.store import labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance


@dataclass(frozen=True)
class CategoryDataset:
    """Some images and one category's objects in them. The engine knows an image by its place in `images`."""

    images: list[ImageInfo]
    photos: list[Photo]
    instances: list[Instance]  # no crowds, and nothing marked difficult
    objects: Sequence[ObjectBox] = ()  # all of them, as they are stored

    @classmethod
    def read(cls, project: Project, db: Connection, chosen: Sequence[ImageInfo], category_id: int) -> "CategoryDataset":
        index = {image.id: position for position, image in enumerate(chosen)}
        objects = [each for each in labels.list_objects(db, category_id=category_id) if each.image_id in index]
        ignored: dict[tuple[int, bool], list[Box]] = {}
        for each in objects:
            if each.crowd or each.difficult:
                ignored.setdefault((each.image_id, each.crowd), []).append(each.box)
        photos = [
            replace(
                photo,
                complete=image.finished,
                difficult=tuple(ignored.get((image.id, False), ())),
                crowds=tuple(ignored.get((image.id, True), ())),
            )
            for image, photo in zip(chosen, photos_of(project, chosen), strict=True)
        ]
        pairs = next((category.mirror_pairs for category in list_categories(db) if category.id == category_id), None)
        instances = [
            Instance(
                index[each.image_id],
                each.box,
                {p.name: (p.x, p.y) for p in each.keypoints if p.visible},
                mirror_pairs=pairs,
            )
            for each in objects
            if not (each.crowd or each.difficult)
        ]
        return cls(list(chosen), photos, instances, objects)

    @property
    def positions(self) -> dict[int, int]:
        """From an image's id to its place."""
        return {image.id: position for position, image in enumerate(self.images)}
