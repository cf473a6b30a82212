"""Writing a project's labels, with their images, for other programs."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gmmex.formats.labels import WRITERS
from gmmex.formats.reading import Label
from gmmex.formats.writing import Bundle, Item
from gmmex.records import HELD_OUT
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows import selection
from gmmex.workflows.exported_images import exported_bytes, file_names
from gmmex.workflows.targets import filling
from gmmex_core.errors import GmmexError
from gmmex_core.progress import Progress


@dataclass(frozen=True)
class Exported:
    images: int
    objects: int
    lost: dict[str, int]  # what the format cannot hold

    def summary(self, folder: Path) -> list[str]:
        lost = ", ".join(f"{what} ({count:,})" for what, count in self.lost.items())
        wrote = f"Wrote {counted(self.images, 'image')} and {counted(self.objects, 'object')} to {folder}."
        return [wrote] + [f"The format cannot hold: {lost}."] * bool(lost)


def _check_for_copies(folder: Path, files: Collection[str]) -> None:
    """An earlier export may hold an image under another split. Nothing is deleted, so it would be in both."""
    places = {PurePosixPath(name).name: name for name in files}
    for old in (path for top in ("images", "labels", "unlabelled") for path in (folder / top).glob("*/*")):
        if old.name in places and folder / places[old.name] != old:
            raise GmmexError(f"{old} now belongs in {places[old.name]}, and would be in both. Choose another folder.")


def export_labels(
    project: Project,
    folder: Path,
    kind: str,
    progress: Progress,
    *,
    split: str | None = None,
    keypoints: bool = True,
    overwrite: bool = False,
) -> Exported:
    with project.reading() as db:
        chosen = selection.in_split(images.list_images(db), split) if split else images.list_images(db)
        categories, objects = {each.id: each for each in list_categories(db)}, labels.list_objects(db)
    if not chosen:
        raise GmmexError("The project has no images yet.")
    items = {
        image.id: Item(name, (image.width, image.height), image.split, image.finished, [])
        for image, name in zip(chosen, file_names(project, chosen), strict=True)
    }
    for each in objects:
        if item := items.get(each.image_id):
            points = each.keypoints if keypoints else ()
            item.labels.append(Label(categories[each.category_id].name, each.box, points, each.difficult, each.crowd))
    labelled = {item: None for item in items.values() if item.labels or item.finished}
    bundle = Bundle(list(labelled), {each.name: each.keypoints if keypoints else () for each in categories.values()})
    files, sources = dict(WRITERS[kind](bundle)), {items[image.id]: image for image in chosen}
    for item in items.values():
        if item not in labelled:  # among the others, it would be taken for an image with nothing in it
            split = item.split if item.split in ("train", *HELD_OUT) else None
            files["/".join(filter(None, ("unlabelled", split, item.name)))] = item
            bundle.lost["other splits of unlabelled images"] += split != item.split
    _check_for_copies(folder, files)
    with filling(folder, files, overwrite) as write:
        for done, (name, content) in enumerate(files.items()):
            progress.report("Writing the files", done / len(files))
            if isinstance(content, str):
                write(name, content.encode())
            else:
                write(name, exported_bytes(project, sources[content]))
    return Exported(len(items), sum(len(item.labels) for item in items.values()), dict(+bundle.lost))
