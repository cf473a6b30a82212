"""What the workspaces of one open project share: its contents, and what is selected."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from gmmex.gui.common.jobs import Job, Jobs
from gmmex.gui.common.pictures import Pictures, tones
from gmmex.records import Category, ExemplarBox, ImageInfo, ModelInfo, ObjectBox, Proposal, Record
from gmmex.store.project import Project
from gmmex.workflows.dataset.contents import ProjectContents, read_categories, read_contents
from gmmex.workflows.dataset.removing import delete_unused_files
from gmmex.workflows.dataset.selection import training_images
from gmmex.workflows.models.managing import ModelChoice, choose_model, free_model_name, read_models, set_parts_enabled
from gmmex_core.errors import GmmexError
from gmmex_core.geometry.boxes import Box
from gmmex_core.parts.part import Part

if TYPE_CHECKING:
    from gmmex_core.model import Model


def _version(model: ModelInfo) -> tuple[object, ...]:
    """Return what changes whenever a model is trained again, or one of its images is removed."""
    return model.id, model.created, model.removed_digests


class Session(QObject):
    """The open project as the window holds it: its images, categories and models, and the current one of each."""

    contents_changed = Signal()  # the images or the categories
    image_changed = Signal()
    model_changed = Signal()  # the list of models, or the current one's parts
    part_changed = Signal()
    part_wanted = Signal()  # the current part is to be shown to the user
    part_status_changed = Signal()  # which parts are disabled, or their scores
    place_wanted = Signal(tuple)  # a box on the current image, to be shown to the user
    detections_wanted = Signal()  # on an image that the model has not seen
    notice = Signal(str)
    caught_up = Signal()  # the images and categories are as another program left them, but boxes may have moved
    edited_in_background = Signal(object)  # a job has stored an edit, which this one takes back

    def __init__(self, parent: QObject, project: Project, jobs: Jobs) -> None:
        super().__init__(parent)
        self.project = project
        self.jobs = jobs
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
        self._reloading: Job | None = None

    @property
    def contents(self) -> ProjectContents:
        return ProjectContents(self.images, self.categories, self.counts)

    @property
    def image(self) -> ImageInfo | None:
        return None if self.image_id is None else self.images[self.image_id]

    @property
    def part(self) -> Part | None:
        return self.parts[self.part_index] if self.parts else None

    @property
    def models_in_set(self) -> list[ModelInfo]:
        """The current model, with the others of its set."""
        model = self.model
        return [
            other
            for other in self.models
            if model and (other == model or (model.set_name and other.set_name == model.set_name))
        ]

    @property
    def splits(self) -> list[str]:
        return sorted({image.split for image in self.images.values() if image.split})

    def close(self) -> None:
        """Close the project. Removals can then no longer be undone, so the bytes of removed images are deleted."""
        with suppress(GmmexError):  # the file is gone, full or busy; the next window to close it deletes them
            delete_unused_files(self.project)
        self.project.close()

    def reload(self) -> None:
        """Read the images and categories again, in the background."""

        def take(contents: ProjectContents) -> None:
            # The categories are read again: they are few, and the user may have added one meanwhile.
            self._take_contents(contents._replace(categories=read_categories(self.project)))

        self._reloading = self.jobs.start(
            self, lambda job: read_contents(self.project), take, replaces=(self, "images")
        )

    def reload_now(self) -> None:
        """Read the images and categories again at once, so that no view goes on showing one that has been removed."""
        if self._reloading:
            self._reloading.drop()
        self._take_contents(read_contents(self.project))

    def _take_contents(self, contents: ProjectContents) -> None:
        """Take newly read contents, and move to another image if the current one has gone."""
        self.images, self.categories, self.counts = contents
        shown = self.image_id
        if not self.images:
            self.image_id = None
        elif shown is None:
            self.image_id = training_images(list(self.images.values()), None)[0].id  # one that is worth drawing on
        elif shown not in self.images:
            self.image_id = next((image_id for image_id in self.images if image_id > shown), max(self.images))
        self.contents_changed.emit()
        if self.image_id != shown:
            self.image_changed.emit()

    def catch_up(self) -> None:
        """Show what commands have done meanwhile to the images, labels and models."""

        def read(job: Job) -> tuple[ProjectContents, list[ModelInfo]]:
            return read_contents(self.project), read_models(self.project)

        def take(result: tuple[ProjectContents, list[ModelInfo]]) -> None:
            stored, listed = result
            same_counts = all(Counter(stored.counts[kind]) == Counter(own) for kind, own in self.counts.items())
            if same_counts and (stored.images, stored.categories) == (self.images, self.categories):
                self.caught_up.emit()
            else:
                self.reload()
            if list(map(_version, listed)) != list(map(_version, self.models)):
                self.load_model(self.model.name if self.model else None)

        if not self.jobs.busy:
            self.jobs.start(self, read, take, replaces=(self, "catching up"))

    def reload_categories(self) -> None:
        """Read the categories again at once."""
        self.categories = read_categories(self.project)
        self.contents_changed.emit()

    def count(self, added: Sequence[Record], removed: Sequence[Record]) -> None:
        """Update the counts of shapes on each image after an edit."""
        for change, records in ((1, added), (-1, removed)):
            for (kind, image_id), number in Counter([(type(record), record.image_id) for record in records]).items():
                if (counts := self.counts.get(kind)) is not None:
                    counts[image_id] = counts.get(image_id, 0) + change * number

    def free_name(self, stem: str) -> str:
        """Return a name for a new model that starts with `stem`."""
        return free_model_name(self.models, stem)

    def select_image(self, image_id: int) -> None:
        if image_id != self.image_id and image_id in self.images:
            self.image_id = image_id
            self.image_changed.emit()

    def show_place(self, image_id: int, box: Box) -> None:
        """Ask for a box to be shown in its image."""
        if image_id in self.images:
            self.select_image(image_id)
            self.place_wanted.emit(box)
        else:
            self.notice.emit("That image has been removed from the project.")

    def load_model(self, name: str | None = None, show: int | None = None) -> None:
        """Make the model of this name the current one, or else the newest. `show` opens one of its parts."""

        def take(result: ModelChoice) -> None:
            self.models, self.model, self.parts, self.disabled = result
            self.part_index = max(0, min(show or 0, len(self.parts) - 1))
            self._applied = {}
            if self.model and max(self.model.image_ids, default=0) > max(self.images, default=0):
                self.reload()  # a command has added images meanwhile
            self.model_changed.emit()
            self.part_changed.emit()
            if show is not None:
                self.part_wanted.emit()

        self.jobs.start(self, lambda job: choose_model(self.project, name), take, replaces=(self, "model"))

    def select_part(self, index: int) -> None:
        if index != self.part_index and 0 <= index < len(self.parts):
            self.part_index = index
            self.part_changed.emit()

    def show_part(self, index: int, model: ModelInfo | None = None) -> None:
        """Ask for a part to be shown, first loading its model if that is not the current one."""
        if model and self.model and model.id != self.model.id:
            self.load_model(model.name, index)
        else:
            self.select_part(index)
            self.part_wanted.emit()

    def set_enabled(self, indices: Sequence[int], enabled: bool) -> None:
        """Enable or disable some of the current model's parts."""
        assert self.model is not None
        set_parts_enabled(self.project, self.model, indices, enabled)
        self.disabled = self.disabled - set(indices) if enabled else self.disabled | set(indices)
        self._applied = {}
        self.part_status_changed.emit()

    def applied_model(self, model: ModelInfo) -> "Callable[[], tuple[Model, list[int]]]":
        """Return a function for jobs to call, which loads a model once and gives it with its enabled parts' numbers."""

        def load() -> "tuple[Model, list[int]]":
            from gmmex.workflows.models.loading import load_project_model

            return load_project_model(self.project, model)

        return self._applied.setdefault(model.id, cache(load))

    def exemplar_of(self, part: Part) -> QImage | None:
        """Return a crop of a part's exemplar.

        If the part was imported, or that image removed, its own picture stands in.
        """
        if part.exemplar and part.exemplar.image in self.images:
            return self.crop(part.exemplar.image, part.exemplar.box)
        return self.picture_of(part)

    def picture_of(self, part: Part) -> QImage | None:
        """Return the picture of what a part's filter looks for, or None while it is being made."""
        return self.pictures.get(part, lambda: tones(part.picture))

    def crop(self, image_id: int, box: Box, mirrored: bool = False) -> QImage | None:
        """Return a crop of an image, or None while it is being made or if the image has been removed."""
        image = self.images.get(image_id)
        return self.pictures.crop(image, box, mirrored) if image else None
