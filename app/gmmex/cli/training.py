"""Commands that train and tune models."""

import time
from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, features_option, on_cluster, request_of, training_options
from gmmex.cli.output import MAX_LISTED, CommandResult, progress_bar, reports
from gmmex.wording import counted, duration, forecast
from gmmex_core import settings
from gmmex_core.errors import GmmexError
from gmmex_core.settings import DETECTORS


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
@click.option("--detector", is_flag=True, help="Also train an object detector; with no --category, for every category.")
@click.option("--detector-method", type=click.Choice(list(DETECTORS)), help="Implies --detector. Default: parts.")
@features_option
@training_options
@reports
@on_cluster
def train(
    project: Path,
    model: str,
    add: bool,
    exemplar: tuple[tuple[str, float, float, float, float], ...],
    detector: bool,
    detector_method: str | None,
    features: str,
    **options: Any,
) -> CommandResult:
    """Train a part for each exemplar, and store them as a model.

    The exemplars are the drawn ones, unless --exemplar, --parts or --at-keypoints chooses others. A detector
    also gets sampled parts, unless one of those is given.
    """
    started = time.perf_counter()
    from gmmex.store import images
    from gmmex.store.project import Project
    from gmmex.workflows.train import training
    from gmmex_core.parts.part import prediction_errors

    fixed = [key for key, value in options.items() if value is not None and key not in ("parts", "at_keypoints")]
    if add and fixed:
        raise GmmexError(f"--add keeps the model's own settings, so leave out --{fixed[0].replace('_', '-')}.")
    boxes = tuple((image, (x0, y0, x1, y1)) for image, x0, y0, x1, y1 in exemplar)
    request = request_of(
        model,
        options,
        exemplars=boxes,
        add=add,
        features=features,
        detector=settings.detector_method(detector_method or detector),
    )
    with Project(project) as opened, progress_bar() as progress:
        trained = training.train(opened, request, progress)
        with opened.reading() as db:
            names = {image.id: image.name for image in images.list_images(db)}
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
    categories = ", ".join(result.model.category.name for result in trained.categories)
    lines = [
        f"Trained {counted(len(parts), 'part')} of {categories} for '{trained.name}' "
        f"in {duration(seconds['total'])}, of which solving took {duration(seconds['solve'])}.",
        *trained.notes,
    ]
    detectors = [
        {
            "model": result.model.name,
            "category": result.model.category.name,
            "method": made.detector.method,
            "templates": list(map(len, made.members)),
            "threshold": made.detector.threshold,
            "cross_validated": made.held_out or None,
            "unfinished_images": made.unfinished_images,
        }
        for result in trained.categories
        if (made := result.detector)
    ]
    lines += [
        f"Detector of {result.model.category.name}: {forecast(made.detector.calibration)}"
        for result in trained.categories
        if (made := result.detector)
    ]
    for number, part in (
        pair
        for result in trained.categories
        for pair in enumerate(result.parts, result.model.part_count - len(result.parts))
    ):
        if len(parts) <= MAX_LISTED or part.failed_to_converge:
            facts = (
                f"margin {part.margin:.2f}, objective {part.objective:.2f}, {counted(len(part.positives), 'positive')}"
            )
            lines.append(f"Part {number}: {facts}, {part.status}")
    errors = prediction_errors(trained.parts)
    data = {
        "model": trained.name,
        "parts": parts,
        "detectors": detectors,
        "features": trained.categories[0].features if trained.categories else None,
        "seconds": seconds,
        "notes": trained.notes,
    }
    return CommandResult(data | {"margin_error": errors and {"predicted": errors[0], "naive": errors[1]}}, lines)


@click.command()
@click.argument("project", type=PATH)
@training_options
@features_option
@reports
def tune(project: Path, **options: Any) -> CommandResult:
    """Search ν, β and λ for the best part AP on a validation split. The test split is never used."""
    from gmmex.store.project import Project
    from gmmex.workflows.train import tuning

    with Project(project) as opened, progress_bar() as progress:
        tuned = tuning.tune(opened, request_of("tuning", options), progress)
    best = tuned.trials[0].settings
    score = tuned.trials[0].score
    lines = [
        f"{tuned.description}.",
        *tuned.table.lines(),
        f"Part AP {score:.1f}, against {tuned.start.score:.1f} untuned. "
        f"Train with: --nu {best.nu} --beta {best.beta} --sparsity {best.sparsity}",
    ]
    chosen = {"nu": best.nu, "beta": best.beta, "sparsity": best.sparsity}
    return CommandResult(
        {
            "best": chosen,
            "score": score,
            "untuned": tuned.start.score,
            "basis": tuned.description,
            "trials": tuned.table.records(),
        },
        lines,
    )


COMMANDS = (train, tune)
