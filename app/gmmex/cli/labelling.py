"""The command that chooses which images to label next."""

from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, on_cluster
from gmmex.cli.output import CommandResult, progress_bar, reports


@click.command("label-next")
@click.argument("project", type=PATH)
@click.option("--model", metavar="NAME", help="Default: the project's only detector or set, if it has one.")
@click.option("--count", metavar="N", type=click.IntRange(1, 500), help="Choose N images. Default: 10.")
@click.option("--sample", metavar="N", type=click.IntRange(1), help="Look at N unfinished images. Default: 500.")
@click.option("--split", metavar="NAME", help="Choose from this split. Default: all but val and test.")
@reports
@on_cluster
def label_next(project: Path, model: str | None, **options: Any) -> CommandResult:
    """Choose the unfinished images whose labels would teach most.

    They are a varied few of those in which the detector is least sure. With no detector, they are varied and typical.
    """
    from gmmex.errors import AmbiguousModel
    from gmmex.store import models
    from gmmex.store.project import Project
    from gmmex.workflows.detect.label_next import choose_images
    from gmmex.workflows.models.loading import load_stored_model
    from gmmex.workflows.tables import Table

    with Project(project) as opened, progress_bar() as progress:
        with opened.reading() as db:
            if model is None:
                names = models.names_of([info for info in models.list_models(db) if info.detector])
                if len(names) > 1:
                    raise AmbiguousModel(names)
                model = names[0] if names else None
            loaded = [] if model is None else [load_stored_model(db, info)[0] for info in models.find_models(db, model)]
        chosen = choose_images(opened, loaded, progress, **options)
    records = [{"image": image.name, "uncertainty": chosen.uncertainties.get(image.id)} for image in chosen.images]
    data = {"images": records, "model": model, "examined": chosen.examined, "unfinished": chosen.unfinished}
    lines = [image.name for image in chosen.images]
    if chosen.uncertainties:
        rows = [(image.name, f"{chosen.uncertainties[image.id]:.2f}") for image in chosen.images]
        lines = Table(("image", "uncertainty"), rows).lines()
    return CommandResult(data, [*lines, chosen.describe()])


COMMANDS = (label_next,)
