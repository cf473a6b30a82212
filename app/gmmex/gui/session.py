"""What the workspaces of one open project share: its contents, and what is selected."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from gmmex.gui.jobs import Job, Jobs
from gmmex.gui.pictures import Pictures, tones
from gmmex.records import Category, ExemplarBox, ImageInfo, ObjectBox, Proposal, Record
from gmmex.store import images, labels, models, parts
from gmmex.store.categories import list_categories
from gmmex.store.models import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.selection import training_images
from gmmex_core.boxes import Box
from gmmex_core.parts import Part

if TYPE_CHECKING:
    from gmmex_core.model import Model


class Session(QObject):
    contents_changed = Signal()  # the images or the categories
    image_changed = Signal()
    model_changed = Signal()  # the list of models, or the current one's parts
    part_changed = Signal()
    part_wanted = Signal()  # the current part is to be shown to the user
    standing_changed = Signal()  # which parts are disabled, or their scores
    place_wanted = Signal(tuple)  # a box on the current image, to be shown to the user
    detections_wanted = Signal()  # on an image that the model has not seen
    notice = Signal(str)

    def __init__(self, parent: QObject, project: Project, jobs: Jobs) -> None:
        super().__init__(parent)
        self.project, self.jobs = project, jobs
        self.pictures = Pictures(self, project, jobs)
        self.images: dict[int, ImageInfo] = {}
        self.categories: dict[int, Category] = {}
        self.counts: dict[type, dict[int, int]] = {ObjectBox: {}, ExemplarBox: {}, Proposal: {}}  # by image
        self.image_id: int | None = None
        self.models: list[ModelInfo] = []
        self.model: ModelInfo | None = None
        self.parts: list[Part] = []
        self.part_index = 0
        self.disabled: set[int] = set()
        self.part_ap: dict[int, dict[int, float]] = {}  # by model and part, once evaluated
        self._applied: dict[int, Callable[[], tuple[Model, list[int]]]] = {}

    @property
    def image(self) -> ImageInfo | None:
        return None if self.image_id is None else self.images[self.image_id]

    @property
    def part(self) -> Part | None:
        return self.parts[self.part_index] if self.parts else None

    @property
    def companions(self) -> list[ModelInfo]:
        """The current model, with the others of its set."""
        model = self.model
        return [
            each
            for each in self.models
            if model and (each == model or (model.set_name and each.set_name == model.set_name))
        ]

    @property
    def splits(self) -> list[str]:
        return sorted({image.split for image in self.images.values() if image.split})

    def reload(self) -> None:
        """Read the images and categories again, in the background."""

        def read(job: Job) -> tuple:
            with self.project.reading() as db:
                return images.list_images(db), {kind: labels.count_of(db, kind, "image_id") for kind in self.counts}

        def take(result: tuple) -> None:
            listed, self.counts = result
            self.images = {image.id: image for image in listed}
            self.reload_categories()
            if self.image_id is None and listed:
                self.select_image(training_images(listed, None)[0].id)  # one that is worth drawing on

        self.jobs.start(self, read, take, replaces=(self, "images"))

    def catch_up(self) -> None:
        """With the images, labels and models that commands have added meanwhile."""

        def read(job: Job) -> tuple:
            with self.project.reading() as db:
                proposed = sum(labels.count_of(db, Proposal, "category_id").values())
                return labels.totals(db), proposed, models.list_models(db)

        def take(result: tuple) -> None:
            totals, proposed, listed = result
            known = len(self.images), *(sum(self.counts[kind].values()) for kind in (ObjectBox, Proposal))
            if (totals["images"], totals["objects"], proposed) != known:
                self.reload()
            if [(each.id, each.created) for each in listed] != [(each.id, each.created) for each in self.models]:
                self.load_model(self.model.name if self.model else None)

        if not self.jobs.busy:
            self.jobs.start(self, read, take, replaces=(self, "catching up"))

    def reload_categories(self) -> None:
        with self.project.reading() as db:
            self.categories = {category.id: category for category in list_categories(db)}
        self.contents_changed.emit()

    def count(self, added: Sequence[Record], removed: Sequence[Record]) -> None:
        for change, records in ((1, added), (-1, removed)):
            for each in records:
                if (counts := self.counts.get(type(each))) is not None:
                    counts[each.image_id] = counts.get(each.image_id, 0) + change

    def free_name(self, stem: str) -> str:
        """For a new model."""
        taken = {name for model in self.models for name in (model.name, model.set_name)}
        return next(name for number in count(1) if (name := f"{stem} {number}") not in taken)

    def select_image(self, image_id: int) -> None:
        if image_id != self.image_id and image_id in self.images:
            self.image_id = image_id
            self.image_changed.emit()

    def show_place(self, image_id: int, box: Box) -> None:
        self.select_image(image_id)
        self.place_wanted.emit(box)

    def load_model(self, name: str | None = None, show: int | None = None) -> None:
        """Make the model of this name the current one, or else the newest. `show` opens one of its parts."""

        def read(job: Job) -> tuple:
            with self.project.reading() as db:
                listed = models.list_models(db)
                chosen = next(
                    (each for each in listed if name in (each.name, each.set_name or each.name)),
                    listed[-1] if listed else None,
                )
                model_id = chosen.id if chosen else 0
                return listed, chosen, parts.list_parts(db, model_id), parts.disabled_parts(db, model_id)

        def take(result: tuple) -> None:
            self.models, self.model, self.parts, self.disabled = result
            self.part_index, self._applied = max(0, min(show or 0, len(self.parts) - 1)), {}
            if self.model and not self.images.keys() >= set(self.model.image_ids):
                self.reload()  # a command has added images meanwhile
            self.model_changed.emit()
            self.part_changed.emit()
            if show is not None:
                self.part_wanted.emit()

        self.jobs.start(self, read, take, replaces=(self, "model"))

    def select_part(self, index: int) -> None:
        if index != self.part_index and 0 <= index < len(self.parts):
            self.part_index = index
            self.part_changed.emit()

    def show_part(self, index: int, model: ModelInfo | None = None) -> None:
        if model and self.model and model.id != self.model.id:
            self.load_model(model.name, index)
        else:
            self.select_part(index)
            self.part_wanted.emit()

    def set_enabled(self, indices: Sequence[int], enabled: bool) -> None:
        assert self.model is not None
        with self.project.writing() as db:
            parts.set_enabled(db, self.model.id, indices, enabled)
        self.disabled = self.disabled - set(indices) if enabled else self.disabled | set(indices)
        self._applied = {}
        self.standing_changed.emit()

    def applied_model(self, model: ModelInfo) -> "Callable[[], tuple[Model, list[int]]]":
        """A function for jobs to call: it gives a model with its enabled parts, and their numbers."""

        def load() -> "tuple[Model, list[int]]":
            from gmmex.workflows.stored import stored_model

            with self.project.reading() as db:
                return stored_model(db, model)

        return self._applied.setdefault(model.id, cache(load))

    def exemplar_of(self, part: Part) -> QImage | None:
        """An imported part has none, and its own picture stands in."""
        return self.crop(part.exemplar.image, part.exemplar.box) if part.exemplar else self.picture_of(part)

    def picture_of(self, part: Part) -> QImage | None:
        return self.pictures.get(part, lambda: tones(part.picture))

    def crop(self, image_id: int, box: Box, mirrored: bool = False) -> QImage | None:
        image = self.images.get(image_id)
        return self.pictures.crop(image, box, mirrored) if image else None
