"""Commands that make, fill and describe a project."""

from pathlib import Path

import click

from gmmex.cli.options import PATH, overwrite
from gmmex.cli.output import Result, progress_bar, reports
from gmmex.wording import LABEL_FORMATS, counted
from gmmex_core.errors import GmmexError


@click.command()
@click.argument("project", type=PATH)
@reports
def sample(project: Path) -> Result:
    """Create the sample project. Its scenes are composites."""
    from gmmex.workflows.sample import create_sample

    with progress_bar() as progress:
        create_sample(project, progress)
    described = _describe(project)
    origin = f"Made {project} from composites of scikit-image's photographs."
    return Result(described.data, [origin, *described.lines])


@click.command("import")
@click.argument("project", type=PATH)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option("--split", metavar="NAME", help="The split that the images belong to, such as train or test.")
@click.option("--images", metavar="DIR", type=PATH, help="Where the images are, if not beside their labels.")
@click.option("--model", metavar="NAME", help="What to call an imported model. Default: its file's name.")
@click.option("--partial", is_flag=True, help="These images have objects that are not labelled: do not finish them.")
@reports
def import_(
    project: Path, paths: tuple[Path, ...], split: str | None, images: Path | None, model: str | None, partial: bool
) -> Result:
    """Add images; VOC, COCO, YOLO, LabelMe, CVAT or imglab labels; or .npz models. Creates the project if need be."""
    from gmmex.formats.collection import gather
    from gmmex.store.project import Project
    from gmmex.workflows.importing import import_collection

    with progress_bar() as progress:
        collection = gather(paths, images, split, progress.span(0, 0.1))
        if model is not None and len(collection.models) != 1:
            raise GmmexError("--model names one .npz file's model.")
        report = collection.report
        if collection.entries or collection.models:
            with Project(project, create=True) as opened:
                import_collection(opened, collection, progress.span(0.1, 1), model, partial=partial)
    data = {
        "images": report.images,
        "objects": report.objects,
        "keypoints": report.keypoints,
        "models": list(report.models),
        "already_there": report.already_there,
        "repaired": report.repaired,
        "skipped": [{"file": str(file), "reason": reason} for file, reason in report.skipped],
    }
    failure = report.nothing_imported()
    return Result(data, report.summary()[1:] * (len(report.skipped) > 1) if failure else report.summary(), failure)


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
) -> Result:
    """Write the labels and their images into a folder."""
    from gmmex.store.project import Project
    from gmmex.workflows import label_export

    with Project(project) as opened, progress_bar() as progress:
        done = label_export.export_labels(
            opened, folder, kind, progress, split=split, keypoints=keypoints, overwrite=overwrite
        )
    return Result(vars(done), done.summary(folder))


@click.command()
@click.argument("project", type=PATH)
@click.option("--val", metavar="PERCENT", type=float, default=0, help="Default: 0.")
@click.option("--test", metavar="PERCENT", type=float, default=20, help="Default: 20.")
@click.option("--seed", metavar="N", type=int, default=0)
@reports
def split(project: Path, val: float, test: float, seed: int) -> Result:
    """Put the images that have no split into train, val and test, at random."""
    from gmmex.store import images
    from gmmex.store.project import Project
    from gmmex.workflows.splitting import random_splits

    with Project(project) as opened, opened.writing() as db:
        if not (chosen := [image for image in images.list_images(db) if image.split is None]):
            raise GmmexError("Every image has a split already. The window can change them.")
        images.set_field(db, "split", random_splits(chosen, val, test, seed))
    return _describe(project)


@click.command()
@click.argument("project", type=PATH)
@reports
def info(project: Path) -> Result:
    """Count a project's images and labels, and list its models."""
    return _describe(project)


def _describe(path: Path) -> Result:
    from gmmex.store import images, labels, models
    from gmmex.store.categories import list_categories
    from gmmex.store.project import Project

    with Project(path) as project, project.reading() as db:
        totals, trained, splits = labels.totals(db), models.list_models(db), images.split_counts(db)
        objects = labels.counts_by(db, "category_id")[0]
        categories = {category.name: objects.get(category.id, 0) for category in list_categories(db)}
    lines = [", ".join(counted(count, name[:-1]) for name, count in totals.items())]
    for title, counts in (("Splits", splits), ("Categories", categories)):
        if counts:
            lines.append(f"{title}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}")
    lines += [f"Model {model.name}: {model.describe()}" for model in trained]
    names = models.names_of(trained)
    return Result({**totals, "splits": splits, "categories": categories, "models": names}, lines)


COMMANDS = (sample, import_, export_labels, split, info)
