"""Commands that export and apply models."""

import math
from itertools import chain
from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, chosen_model, overwrite
from gmmex.cli.output import Result, printable, progress_bar, reports
from gmmex.wording import counted


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", type=PATH)
@chosen_model
@overwrite
@reports
def export(project: Path, file: Path, model: str | None, overwrite: bool) -> Result:
    """Write a model to one .npz file, which is all that `detect` needs."""
    from gmmex.store.project import Project
    from gmmex.workflows.exporting import export_model

    with Project(project) as opened:
        count = len(export_model(opened, model, file, overwrite=overwrite).parts)
    return Result({"file": str(file), "parts": count}, [f"Wrote {counted(count, 'part')} to {file}."])


@click.command()
@click.argument("model", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
@click.option("--min-score", metavar="S", type=float, default=-math.inf, help="Drop what scores less than this.")
@click.option("--top", metavar="N", type=click.IntRange(1), default=100, help="Keep N an image. Default: 100.")
@reports
def detect(model: Path, images: tuple[Path, ...], min_score: float, top: int) -> Result:
    """Find an exported model's matches in images, or in folders of them."""
    from gmmex.workflows.detecting import detect_in_files
    from gmmex_core.model_file import load_model

    loaded, read = load_model(model), 0
    detections: list[dict[str, Any]] = []
    skipped = []
    with progress_bar() as progress:
        for name, found in detect_in_files(loaded, images, top, min_score, progress):
            if isinstance(found, Exception):
                skipped.append({"file": name, "reason": str(found)})
                continue
            read += 1
            detections += [
                {
                    "image": name,
                    "category": loaded.category,
                    "box": [round(value, 2) for value in each.box],
                    "score": each.score,
                    "part": each.part,
                    "mirrored": each.mirrored,
                }
                for each in found
            ]
    problems = ["Skipped {file}: {reason}.".format_map(each) for each in skipped]
    failure = None if read else problems.pop()
    for problem in problems:
        click.echo(printable(problem), err=True)
    row = "{image}\t{category}\t{box[0]:.0f}\t{box[1]:.0f}\t{box[2]:.0f}\t{box[3]:.0f}\t{score:.2f}\t{part}"
    lines = chain(["image\tcategory\tx0\ty0\tx1\ty1\tscore\tpart"] * bool(read), map(row.format_map, detections))
    return Result({"detections": detections, "skipped": skipped}, lines, failure)


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", type=PATH)
@click.option("--split", metavar="NAME", help="Default: all but val and test.")
@overwrite
@reports
def background(project: Path, file: Path, split: str | None, overwrite: bool) -> Result:
    """Estimate generic background statistics, such as gmmex ships, from a project's images."""
    from gmmex.store.project import Project
    from gmmex.workflows.exporting import export_background

    with Project(project) as opened, progress_bar() as progress:
        count = export_background(opened, split, file, progress, overwrite=overwrite)
    return Result(
        {"file": str(file), "images": count}, [f"Wrote the statistics of {counted(count, 'image')} to {file}."]
    )


COMMANDS = (export, detect, background)
