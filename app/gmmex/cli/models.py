"""Commands that train, export and apply models."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gmmex.cli.output import Result, printable, progress_bar, reports
from gmmex.cli.projects import PATH
from gmmex.wording import counted, duration
from gmmex.workflows.request import TrainRequest
from gmmex_core.settings import OPTIONS, Option, Settings


class _Setting(click.ParamType):
    def __init__(self, option: Option) -> None:
        self._option = option
        self.name = "|".join([*option.choices, *["NUMBER"] * bool(option.number)])

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._option.parse(str(value), param.opts[0] if param else self._option.label)


def setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """An option for each of the engine's settings."""
    for name, option in reversed(OPTIONS.items()):
        default = getattr(Settings, name)
        shown = "the method's" if default is None else default
        flag, help_ = f"--{name.replace('_', '-')}", f"{option.help} Default: {shown}."
        command = click.option(flag, type=_Setting(option), default=default, help=help_)(command)
    return command


@click.command()
@click.argument("project", type=PATH)
@click.option("--model", metavar="NAME", required=True, help="The model's name. One of that name is replaced.")
@click.option("--category", metavar="NAME", help="Default: the one that the exemplars belong to.")
@click.option("--split", metavar="NAME", help="Train on this split alone. Default: all but val and test.")
@click.option(
    "--exemplar",
    metavar="IMAGE X0 Y0 X1 Y1",
    type=(str, float, float, float, float),
    multiple=True,
    help="Train on this box in place of the drawn exemplars. May repeat.",
)
@setting_options
@reports
def train(
    project: Path,
    model: str,
    category: str | None,
    split: str | None,
    exemplar: tuple[tuple[str, float, float, float, float], ...],
    **settings: Any,
) -> Result:
    """Train a part for each exemplar, and store them as a model."""
    started = time.perf_counter()
    from gmmex.store import images
    from gmmex.store.project import Project
    from gmmex.workflows import training

    boxes = tuple((image, (x0, y0, x1, y1)) for image, x0, y0, x1, y1 in exemplar)
    request = TrainRequest(model, Settings(**settings), category, split, boxes)
    with Project(project) as opened, progress_bar() as progress:
        trained = training.train(opened, request, progress)
        with opened.reading() as db:
            names = {image.id: image.name for image in images.list_images(db)}
    assert trained.model is not None
    parts = [
        {
            "margin": part.margin,
            "objective": part.objective,
            "status": part.status,
            "image": names[part.positives[0].image],
            "box": part.positives[0].box,
            "shape": part.weights.shape[:2],
            "positives": len(part.positives),
        }
        for part in trained.parts
    ]
    seconds = {"solve": trained.model.solve_seconds, "total": time.perf_counter() - started}
    lines = [
        f"Trained {counted(len(parts), 'part')} of {trained.model.category.name} as '{trained.model.name}' "
        f"in {duration(seconds['total'])}, of which solving took {duration(seconds['solve'])}.",
        *trained.notes,
    ]
    for number, part in enumerate(trained.parts):
        if len(parts) <= 20 or part.status != "converged":
            lines.append(
                f"Part {number}: margin {part.margin:.2f}, objective {part.objective:.2f}, "
                f"{counted(len(part.positives), 'positive')}, {part.status}"
            )
    return Result({"model": trained.model.name, "parts": parts, "seconds": seconds, "notes": trained.notes}, lines)


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", type=PATH)
@click.option("--model", metavar="NAME", help="Default: the project's only model.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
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
    return Result({"detections": detections, "skipped": skipped}, map(row.format_map, detections), failure)


COMMANDS = (train, export, detect)
