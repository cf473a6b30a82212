"""Working out what an import would do to a project, without changing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from gmmex.formats.collection import Collection
from gmmex.formats.reading import Label
from gmmex.records import ImageInfo, ObjectBox
from gmmex.store import imports, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.store.removal import RemovedImage
from gmmex.wording import counted
from gmmex.workflows.importing.earlier_imports import decode_labels
from gmmex.workflows.importing.label_matching import Coverage, LabelMatcher
from gmmex.workflows.importing.pictures import FileLabels, labels_of
from gmmex.workflows.importing.recognising import Recognised, recognise
from gmmex.workflows.importing.reconciling import Change, Reconciliation, reconcile
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.progress import Progress, Stopped

_NAMED_IMAGES = 3  # in a sentence about disagreements


class Resolution(Enum):
    """What to do where label files disagree with the project."""

    REPLACE = "replace"  # take the files' labels
    MERGE = "merge"  # keep the project's labels, and add the files' new ones


@dataclass(frozen=True)
class ImportOptions:
    """The user's choices for one import."""

    resolution: Resolution | None = None
    partial: bool = False  # the images have objects that are not labelled, so they are not finished
    ignore_size: bool = False  # take labels as they are, although their file records another size of image
    model_name: str | None = None  # for a model among the files
    keep_edits: bool = False  # replace labels only in the images where the files disagree

    @property
    def undoes_edits(self) -> bool:
        """Whether files that have not changed bring back what the user has edited, deleted or removed."""
        return self.resolution is Resolution.REPLACE and not self.keep_edits


@dataclass(frozen=True)
class KnownImage:
    """An image of the project that the import has met again."""

    image: ImageInfo
    recognised: Recognised
    files: list[FileLabels]


@dataclass(frozen=True)
class Disagreement:
    """The changes that label files would make to an image on which they contradict the project."""

    image: str
    changes: list[Change]

    @property
    def counts(self) -> dict[str, int]:
        """How many boxes the files add, change and delete."""
        added = sum(change.stored is None for change in self.changes)
        deleted = sum(change.label is None for change in self.changes)
        return {"added": added, "changed": len(self.changes) - added - deleted, "deleted": deleted}

    def describe(self) -> str:
        parts = [f"{counted(count, 'box')} {what}" for what, count in self.counts.items() if count]
        return f"{self.image}: {', '.join(parts)}"


class LabelsDisagree(GmmexError):
    """Label files disagree with the project, and the user has not said what to do about it."""

    def __init__(self, plan: "ImportPlan") -> None:
        self.disagreements = disagreements = plan.disagreements
        self.edited_images = plan.edited_images
        named = [disagreement.describe() for disagreement in disagreements[:_NAMED_IMAGES]]
        if len(disagreements) > _NAMED_IMAGES:
            named.append("and others")
        images_counted = counted(len(disagreements), "image")
        super().__init__(f"The files disagree with the project's labels on {images_counted} ({'; '.join(named)}).")


@dataclass(frozen=True)
class StoredLabels:
    """An image's objects, and what earlier imports brought for it, as the project has them at one moment."""

    objects: list[ObjectBox]
    labels: list[Label]  # the same objects, with their categories' names
    earlier: dict[str, str]  # encoded, by file


@dataclass
class ImportPlan:
    """What an import has found out before it changes anything."""

    collection: Collection
    options: ImportOptions
    coverage: Coverage
    known: list[KnownImage] = field(default_factory=list)
    removed: list[Recognised] = field(default_factory=list)  # pictures that the project once had
    disagreements: list[Disagreement] = field(default_factory=list)
    edited_images: int = 0  # other images, which the user has edited or removed since their files were imported
    renamed: Mapping[str, str] = field(default_factory=dict)  # present names of categories, by the names in files
    removed_categories: list[str] = field(default_factory=list)  # named by the files, and removed by the user
    whole_images: bool = False  # the files list every object in their images, whatever its category

    def informative(self, files: Sequence[FileLabels]) -> list[FileLabels]:
        """Leave out the files that say nothing: they have no box for an image, and do not claim that it is empty."""
        return [file for file in files if file.labels or not (file.partial or self.options.partial)]

    def compare(self, project: Project, known: KnownImage) -> tuple[StoredLabels, Reconciliation]:
        """Compare an image's files with its labels as they are now."""
        image = known.image
        with project.reading() as db:
            objects = labels.list_objects(db, image_id=image.id)
            encoded = imports.imported_labels_of(db, image.id)
            names = {category.id: category.name for category in list_categories(db)}
        stored = [
            Label(names[shape.category_id], shape.box, shape.keypoints, shape.difficult, shape.crowd, shape.coco_id)
            for shape in objects
        ]
        earlier = {source: decode_labels(text) for source, text in encoded.items()}
        brought = {label.category for version in earlier.values() for label in version}
        return StoredLabels(objects, stored, encoded), reconcile(
            self.informative(known.files),
            stored,
            earlier,
            LabelMatcher((0, 0, image.width, image.height), self.coverage),
            renamed={name: present for name, present in self.renamed.items() if name in brought},
            whole_image=self.whole_images,
        )


def plan_import(project: Project, collection: Collection, options: ImportOptions, progress: Progress) -> ImportPlan:
    """Find the pictures that the project has already, and where their files disagree with it."""
    plan = ImportPlan(collection, options, Coverage.of(collection))
    try:
        _find_known_images(project, plan, progress.span(0, 0.8))
        _relate_categories(project, plan)
        if options.resolution is None:
            _find_disagreements(project, plan, progress.span(0.8, 1))
    except Stopped:
        collection.report.stopped = True
        plan.disagreements.clear()
    return plan


def _find_known_images(project: Project, plan: ImportPlan, progress: Progress) -> None:
    report = plan.collection.report
    for found in recognise(project, list(plan.collection.entries.values()), progress):
        if not isinstance(found.image, ImageInfo):
            plan.removed.append(found)
        elif found.contents:
            files = labels_of(found.picture, found.contents, report, ignore_size=plan.options.ignore_size)
            plan.known.append(KnownImage(found.image, found, files))
        else:
            plan.known.append(KnownImage(found.image, found, []))


def _relate_categories(project: Project, plan: ImportPlan) -> None:
    """Fill in which of the files' categories were renamed or removed, and whether the files cover whole images."""
    with project.reading() as db:
        names = {category.id: category.name for category in list_categories(db)}
        imported = imports.imported_category_ids(db)
        in_images = labels.categories_by_image(db)
    present = set(names.values())
    plan.renamed = {name: names[id_] for name, id_ in imported.items() if id_ in names and name not in present}
    gone = imported.keys() - present - plan.renamed.keys()
    plan.removed_categories = sorted(gone & plan.coverage.categories)
    # Files that declare their categories speak of those alone, and so do files whose categories are all new to these
    # images. Any other file that lacks an object is taken to say that there is none.
    known_ids = {known.image.id for known in plan.known}
    in_known_images = {names[category_id] for image_id, category_id in in_images if image_id in known_ids}
    named = {plan.renamed.get(name, name) for name in plan.coverage.categories}
    adds_other_categories = bool(named) and named.isdisjoint(in_known_images)
    plan.whole_images = not (plan.collection.categories or adds_other_categories)


def _find_disagreements(project: Project, plan: ImportPlan, progress: Progress) -> None:
    labelled = [known for known in plan.known if plan.informative(known.files)]
    for done, known in enumerate(labelled):
        progress.report("Comparing labels", done / len(labelled))
        _, reconciliation = plan.compare(project, known)
        if reconciliation.disputed:
            plan.disagreements.append(Disagreement(known.image.name, reconciliation.replacing))
        elif reconciliation.would_undo_edits:
            plan.edited_images += 1
    plan.edited_images += sum(isinstance(found.image, RemovedImage) and found.image.unwanted for found in plan.removed)
