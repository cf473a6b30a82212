"""Commands that make, fill and describe a project."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gmmex.cli.options import PATH, overwrite
from gmmex.cli.output import CommandResult, progress_bar, reports
from gmmex.wording import LABEL_FORMATS, counted
from gmmex_core.errors import GmmexError

if TYPE_CHECKING:
    from gmmex.workflows.importing import LabelsDisagree


@click.command()
@click.argument("project", type=PATH)
@reports
def sample(project: Path) -> CommandResult:
    """Create the sample project. Its scenes are composites."""
    from gmmex.workflows.sample.project import create_sample

    with progress_bar() as progress:
        create_sample(project, progress)
    described = _describe(project)
    origin = f"Made {project} from composites of scikit-image's photographs."
    return CommandResult(described.data, [origin, *described.lines])


@click.command("import")
@click.argument("project", type=PATH)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option("--split", metavar="NAME", help="The split that the images belong to, such as train or test.")
@click.option("--images", metavar="DIR", type=PATH, help="Where the images are, if not beside their labels.")
@click.option("--model", metavar="NAME", help="What to call an imported model. Default: its file's name.")
@click.option("--partial", is_flag=True, help="These images have objects that are not labelled: do not finish them.")
@click.option("--replace", is_flag=True, help="Where the files differ from the project, take the files' labels.")
@click.option(
    "--merge", is_flag=True, help="Where they disagree, keep the project's labels and add the files' new ones."
)
@click.option("--keep-edits", is_flag=True, help="With --replace: leave alone the images whose files have not changed.")
@click.option("--ignore-size", is_flag=True, help="Take labels as they are, even if made for another size of image.")
@reports
def import_(
    project: Path,
    paths: tuple[Path, ...],
    split: str | None,
    images: Path | None,
    model: str | None,
    partial: bool,
    replace: bool,
    merge: bool,
    keep_edits: bool,
    ignore_size: bool,
) -> CommandResult:
    """Add images; VOC, COCO, YOLO, LabelMe, CVAT or imglab labels; or .npz models. Creates the project if need be."""
    from gmmex.formats.collection import gather
    from gmmex.store.project import Project
    from gmmex.workflows.importing import ImportOptions, LabelsDisagree, Resolution, import_collection

    if replace and merge:
        raise click.UsageError("Give --replace or --merge, not both.")
    resolution = Resolution.REPLACE if replace else Resolution.MERGE if merge else None
    options = ImportOptions(resolution, partial, ignore_size, model, keep_edits)
    with progress_bar() as progress:
        collection = gather(paths, images, split, progress.span(0, 0.1))
        if model is not None and len(collection.models) != 1:
            raise GmmexError("--model names one .npz file's model.")
        if collection.entries or collection.models:
            with Project(project, create=True) as opened:
                try:
                    import_collection(opened, collection, progress.span(0.1, 1), options)
                except LabelsDisagree as error:
                    return _refusal(error)
    report = collection.report
    failure = report.nothing_imported()
    lines = report.remarks() if failure else report.summary()
    advice = []
    if report.kept_edits:
        advice.append("To bring back what the files have, in place of your edits, import them with --replace.")
    if report.wrong_size:
        advice.append("To take labels that were made for another size as they are, import them with --ignore-size.")
    return CommandResult(report.as_json() | {"advice": advice}, lines + advice, failure)


def _refusal(error: "LabelsDisagree") -> CommandResult:
    """Explain an import that was refused because the files disagree with the project, and name the flags that help."""
    message = (
        f"{error} Nothing was changed. Add --replace to take the files' labels, "
        "or --merge to keep the project's and add the files' new boxes."
    )
    if error.edited_images:
        others = counted(error.edited_images, "other image")
        message += f" --replace also undoes your edits to {others}, unless you add --keep-edits."
    disagreements = [{"image": found.image, **found.counts} for found in error.disagreements]
    return CommandResult({"error": message, "disagreements": disagreements}, [], message)


@click.command()
@click.argument("project", type=PATH)
@click.argument("images", metavar="[IMAGE]...", nargs=-1)
@click.option("--category", "categories", metavar="NAME", multiple=True, help="Remove this category and its boxes.")
@click.option("--with-models", is_flag=True, help="Delete the category's models too, if it has any.")
@reports
def remove(project: Path, images: tuple[str, ...], categories: tuple[str, ...], with_models: bool) -> CommandResult:
    """Remove images with their labels, or a category. This cannot be undone."""
    from gmmex.store.project import Project
    from gmmex.workflows.dataset.removing import CategoryHasModels, remove_for_good

    if not (images or categories):
        raise click.UsageError("Name the images to remove, or a category with --category.")
    with Project(project) as opened, progress_bar() as progress:
        try:
            removed = remove_for_good(opened, images, categories, progress, with_models=with_models)
        except CategoryHasModels as error:
            raise GmmexError(f"{error} Add --with-models to delete them too.") from None
    data = {
        "images": len(removed.images),
        "objects": removed.count("objects"),
        "exemplars": removed.count("exemplars"),
        "names": [image.name for image in removed.images],
        "categories": [category.name for category in removed.categories],
        "models": removed.models,
    }
    return CommandResult(data, removed.summary())


@click.command("export-labels")
@click.argument("project", type=PATH)
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--format", "kind", type=click.Choice(list(LABEL_FORMATS)), required=True)
@click.option("--split", metavar="NAME", help="Only this split's images. Default: all.")
@click.option("--keypoints/--no-keypoints", default=True, help="Without them, YOLO is for detection and not pose.")
@overwrite
@reports
def export_labels(
    project: Path, folder: Path, kind: str, split: str | None, keypoints: bool, overwrite: bool
) -> CommandResult:
    """Write the labels and their images into a folder."""
    from gmmex.store.project import Project
    from gmmex.workflows.export import label_export

    with Project(project) as opened, progress_bar() as progress:
        done = label_export.export_labels(
            opened, folder, kind, progress, split=split, keypoints=keypoints, overwrite=overwrite
        )
    return CommandResult(vars(done), done.summary(folder))


@click.command()
@click.argument("project", type=PATH)
@click.option("--val", metavar="PERCENT", type=float, default=0, help="Default: 0.")
@click.option("--test", metavar="PERCENT", type=float, default=20, help="Default: 20.")
@click.option("--seed", metavar="N", type=int, default=0)
@reports
def split(project: Path, val: float, test: float, seed: int) -> CommandResult:
    """Put the images that have no split into train, val and test, at random."""
    from gmmex.store import images
    from gmmex.store.project import Project
    from gmmex.workflows.dataset.near_copies import scenes_of
    from gmmex.workflows.dataset.splitting import random_splits

    with Project(project) as opened:
        with opened.reading() as db:
            chosen = [image for image in images.list_images(db) if image.split is None]
        if not chosen:
            raise GmmexError("Every image has a split already. The window can change them.")
        splits = random_splits(scenes_of(opened, chosen), val, test, seed)
        with opened.writing() as db:
            images.set_field(db, "split", splits)
    return _describe(project)


@click.command()
@click.argument("project", type=PATH)
@reports
def info(project: Path) -> CommandResult:
    """Count a project's images and labels, and list its models."""
    return _describe(project)


def _describe(path: Path) -> CommandResult:
    """Count a project's images, labels, splits and categories, and list its models."""
    from gmmex.records import ObjectBox
    from gmmex.store import images, labels, models
    from gmmex.store.categories import list_categories
    from gmmex.store.project import Project

    with Project(path) as project, project.reading() as db:
        totals = labels.totals(db)
        trained = models.list_models(db)
        splits = images.split_counts(db)
        objects = labels.count_of(db, ObjectBox, "category_id", crowd=False)
        categories = {category.name: objects.get(category.id, 0) for category in list_categories(db)}
        finished = sum(image.finished for image in images.list_images(db))
    lines = [", ".join(counted(count, name[:-1]) for name, count in totals.items() if count or name != "crowds")]
    if finished:
        lines.append(f"Finished: {counted(finished, 'image')}")
    for title, counts in (("Splits", splits), ("Categories", categories)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}")
    lines += [f"Model {model.name}: {model.describe()}" for model in trained]
    names = models.names_of(trained)
    return CommandResult(
        {**totals, "finished": finished, "splits": splits, "categories": categories, "models": names}, lines
    )


COMMANDS = (sample, import_, remove, export_labels, split, info)
