"""Commands that train and score models."""

import json
import time
from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, chosen_model, overwrite, request_of, training_options
from gmmex.cli.output import Result, progress_bar, reports
from gmmex.wording import MEASURES, counted, duration
from gmmex_core.atomic import replacing
from gmmex_core.errors import GmmexError

_LISTED = 20  # parts or rows; more are left to --json and --csv


@click.command()
@click.argument("project", type=PATH)
@click.option("--model", metavar="NAME", required=True, help="The model's name. One of that name is replaced.")
@click.option("--add", is_flag=True, help="Add parts to the model, under its own settings, and keep those it has.")
@click.option(
    "--exemplar",
    metavar="IMAGE X0 Y0 X1 Y1",
    type=(str, float, float, float, float),
    multiple=True,
    help="Train on this box. May repeat.",
)
@training_options
@reports
def train(
    project: Path, model: str, add: bool, exemplar: tuple[tuple[str, float, float, float, float], ...], **options: Any
) -> Result:
    """Train a part for each exemplar, and store them as a model.

    The exemplars are the drawn ones, unless --exemplar, --parts or --at-keypoints chooses others.
    """
    started = time.perf_counter()
    from gmmex.store import images
    from gmmex.store.project import Project
    from gmmex.workflows import training
    from gmmex_core.parts import prediction_errors

    fixed = [key for key, value in options.items() if value is not None and key not in ("parts", "at_keypoints")]
    if add and fixed:
        raise GmmexError(f"--add keeps the model's own settings, so leave out --{fixed[0].replace('_', '-')}.")
    boxes = tuple((image, (x0, y0, x1, y1)) for image, x0, y0, x1, y1 in exemplar)
    request = request_of(model, options, exemplars=boxes, add=add)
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
            "predicted_margin": part.predicted_margin,
            "image": names[part.positives[0].image],
            "box": part.positives[0].box,
            "keypoint": part.anchor.keypoint if part.anchor else None,
            "shape": part.weights.shape[:2],
            "positives": len(part.positives),
        }
        for part in trained.parts
    ]
    seconds = {"solve": trained.solve_seconds, "total": time.perf_counter() - started}
    lines = [
        f"Trained {counted(len(parts), 'part')} of {trained.model.category.name} for '{trained.model.name}' "
        f"in {duration(seconds['total'])}, of which solving took {duration(seconds['solve'])}.",
        *trained.notes,
    ]
    for number, part in enumerate(trained.parts, trained.model.part_count - len(parts)):
        if len(parts) <= _LISTED or part.status != "converged":
            facts = (
                f"margin {part.margin:.2f}, objective {part.objective:.2f}, {counted(len(part.positives), 'positive')}"
            )
            lines.append(f"Part {number}: {facts}, {part.status}")
    errors = prediction_errors(trained.parts)
    data = {"model": trained.model.name, "parts": parts, "seconds": seconds, "notes": trained.notes}
    return Result(data | {"margin_error": errors and {"predicted": errors[0], "naive": errors[1]}}, lines)


@click.command()
@click.argument("project", type=PATH)
@training_options
@reports
def tune(project: Path, **options: Any) -> Result:
    """Search ν, β and λ for the best part AP on a validation split. The test split is never used."""
    from gmmex.store.project import Project
    from gmmex.workflows import tuning

    with Project(project) as opened, progress_bar() as progress:
        tuned = tuning.tune(opened, request_of("tuning", options), progress)
    best, score = tuned.trials[0].settings, tuned.trials[0].score
    lines = [
        f"{tuned.basis}.",
        *tuned.table.lines(),
        f"Part AP {score:.1f}, against {tuned.start.score:.1f} untuned. "
        f"Train with: --nu {best.nu} --beta {best.beta} --sparsity {best.sparsity}",
    ]
    chosen = {"nu": best.nu, "beta": best.beta, "sparsity": best.sparsity}
    return Result(
        {
            "best": chosen,
            "score": score,
            "untuned": tuned.start.score,
            "basis": tuned.basis,
            "trials": tuned.table.records(),
        },
        lines,
    )


@click.command()
@click.argument("project", type=PATH)
@chosen_model
@click.option("--task", type=click.Choice(list(MEASURES)), required=True)
@click.option("--split", metavar="NAME", help="Default: the held-out images, of test if it has any, else of val.")
@click.option("--predictions", metavar="FILE", type=PATH, help="Write what was scored, as JSON.")
@click.option("--csv", metavar="FILE", type=PATH, help="Write the table of results.")
@overwrite
@reports
def evaluate(
    project: Path,
    model: str | None,
    task: str,
    split: str | None,
    predictions: Path | None,
    csv: Path | None,
    overwrite: bool,
) -> Result:
    """Score a model on labelled images."""
    from gmmex.store.project import Project
    from gmmex.workflows import evaluating, exporting

    if csv and predictions and csv.resolve() == predictions.resolve():
        raise GmmexError("--csv and --predictions need a file each.")
    with Project(project) as opened, progress_bar() as progress:
        for path in filter(None, (predictions, csv)):
            exporting.check_target(opened, path, overwrite)
        result = evaluating.evaluate(opened, model, task, split, progress)
    basis, table, measure = result.basis, result.table(), MEASURES[task]
    if csv:
        table.save(csv)
    if predictions:
        with replacing(predictions) as draft:
            draft.write_text(json.dumps(list(result.predictions())))
    data = {
        "score": result.score,
        "images": [image.name for image in basis.data.images],
        "objects": len(basis.data.instances),
        "not_held_out": basis.seen,
        "table": table.records(),
    }
    lines = table.lines() if len(table.rows) <= _LISTED else []
    return Result(data, [*lines, f"{measure.name}: {measure.format(result.score)}, on {basis.describe()}"])


COMMANDS = (train, tune, evaluate)
