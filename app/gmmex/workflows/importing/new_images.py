"""Storing the pictures of an import that the project does not have, with their labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gmmex.formats import images as image_files
from gmmex.formats.images import ImageFileContents
from gmmex.formats.reading import Label
from gmmex.store import images, imports, labels, removal
from gmmex.store.removal import RemovedImage
from gmmex.workflows.dataset.removing import RemoveImages
from gmmex.workflows.importing.earlier_imports import encode_labels
from gmmex.workflows.importing.label_matching import LabelMatcher
from gmmex.workflows.importing.pictures import Picture, PictureKey, labels_of, path_text, read_pictures
from gmmex.workflows.importing.planning import ImportPlan
from gmmex.workflows.importing.transactions import ImportTransaction, ImportWriter
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

# An edit in the window waits for one transaction at most, so each ends when it reaches any of these.
IMAGES_IN_A_TRANSACTION = 24
OBJECTS_IN_A_TRANSACTION = 2_000
_BYTES_IN_A_TRANSACTION = 16 << 20


@dataclass(frozen=True)
class _NewImage:
    """A picture that is ready to be stored, with its labels."""

    picture: Picture
    contents: ImageFileContents
    labels: list[Label]
    recorded: dict[str, str]  # what each file says, encoded
    finished: bool
    coco_id: int | None


def add_new_images(writer: ImportWriter, plan: ImportPlan, progress: Progress) -> None:
    """Store the pictures that the project lacks, a batch at a time."""
    report = plan.collection.report
    returning: dict[PictureKey, RemovedImage] = {}
    left_out = [known.recognised.picture for known in plan.known]
    for found in plan.removed:
        assert isinstance(found.image, RemovedImage)
        if found.image.unwanted and not plan.options.undoes_edits:
            left_out.append(found.picture)
            report.removed_images += 1
        else:
            returning[found.picture.key] = found.image

    for batch in _batches(_inspected(plan, left_out, progress)):
        with writer.transaction() as transaction:
            stored = _store_batch(transaction, batch, returning)
        report.already_there += len(batch) - len(stored)
        for new in stored:
            report.images += 1
            report.count_labels(new.labels)
            if new.finished:
                report.count_finished(empty=not new.labels)
        progress.check()


def _inspected(plan: ImportPlan, left_out: list[Picture], progress: Progress) -> Iterator[_NewImage]:
    """Decode the pictures that are not left out, and check their labels."""
    report = plan.collection.report
    left_out_keys = {picture.key for picture in left_out}
    frames_left_out = Counter(picture.entry.path for picture in left_out)
    unread = {picture.entry.path for picture in left_out if frames_left_out[picture.entry.path] == picture.frame_count}
    entries = [entry for entry in plan.collection.entries.values() if entry.path not in unread]
    position = {entry.path: index for index, entry in enumerate(entries)}

    def inspect(read: tuple[Picture, bytes, bytes]) -> tuple[Picture, ImageFileContents | GmmexError]:
        picture, data, _ = read
        try:
            return picture, image_files.inspect(data)
        except GmmexError as error:
            return picture, error

    pictures = (read for read in read_pictures(entries, report.skip) if read[0].key not in left_out_keys)
    for picture, contents in thread_map(inspect, pictures, uses_blas=False):
        done = position[picture.entry.path] + picture.frame / picture.frame_count
        progress.unstoppable().report("Importing images", done / len(entries))
        if isinstance(contents, GmmexError):
            report.skip(picture.path, contents)
            continue
        files = labels_of(picture, contents, report, ignore_size=plan.options.ignore_size)
        yield _NewImage(
            picture,
            contents,
            LabelMatcher((0, 0, *contents.size), plan.coverage).union(file.labels for file in files),
            {file.source: encode_labels(file.labels) for file in plan.informative(files)},
            finished=not plan.options.partial and any(not file.partial for file in files),
            coco_id=next((file.coco_id for file in files if file.coco_id is not None), None),
        )


def _batches(new_images: Iterator[_NewImage]) -> Iterator[list[_NewImage]]:
    """Group new images into batches that are small enough for one transaction."""
    batch = []
    for new in new_images:
        batch.append(new)
        if (
            len(batch) >= IMAGES_IN_A_TRANSACTION
            or sum(len(image.labels) for image in batch) >= OBJECTS_IN_A_TRANSACTION
            or sum(len(image.contents.data) for image in batch) >= _BYTES_IN_A_TRANSACTION
        ):
            yield batch
            batch = []
    if batch:
        yield batch


def _store_batch(
    transaction: ImportTransaction, batch: list[_NewImage], returning: Mapping[PictureKey, RemovedImage]
) -> list[_NewImage]:
    """Store images, and return those that no other import has stored meanwhile."""
    stored = []
    ids: dict[bool, list[int]] = defaultdict(list)  # by whether the user had removed the image
    for new in batch:
        removed = returning.get(new.picture.key)
        if image_id := _store(transaction, new, removed):
            stored.append(new)
            ids[bool(removed and removed.unwanted)].append(image_id)
    transaction.undo += [RemoveImages(image_ids, unwanted) for unwanted, image_ids in ids.items()]
    return stored


def _store(transaction: ImportTransaction, new: _NewImage, removed: RemovedImage | None) -> int | None:
    """Store an image with its labels and return its id, which is its old one if it was removed."""
    db = transaction.db
    contents = new.contents
    path = path_text(new.picture.path)
    if path in images.image_paths(db, contents.digest).values() or (removed and images.has_images(db, [removed.id])):
        return None  # another import has been quicker
    split = new.picture.entry.split or None
    image_id = images.add_image(
        db,
        path,
        contents.digest,
        contents.data,
        contents.thumbnail,
        contents.size,
        id=removed.id if removed else None,
        split=split,
        imported_split=split,
        finished=new.finished,
        coco_id=new.coco_id,
    )
    if removed:
        removal.forget_removed_images(db, [image_id])
    labels.add_shapes(db, [transaction.object_box(label, image_id) for label in new.labels])
    if new.recorded or removed:
        imports.set_imported_labels(db, image_id, new.recorded)
    return image_id
