"""The command that scores models."""

from pathlib import Path

import click

from gmmex.cli.options import PATH, chosen_model, on_cluster, overwrite
from gmmex.cli.output import MAX_LISTED, CommandResult, progress_bar, reports
from gmmex.formats.json_lists import save_list
from gmmex.wording import MEASURES


@click.command()
@click.argument("project", type=PATH)
@chosen_model
@click.option("--task", type=click.Choice(list(MEASURES)), required=True)
@click.option("--split", metavar="NAME", help="Default: the held-out images, of test if it has any, else of val.")
@click.option("--predictions", metavar="FILE", type=PATH, help="Write what was scored, as JSON.")
@click.option("--csv", metavar="FILE", type=PATH, help="Write the table of results.")
@overwrite
@reports
@on_cluster
def evaluate(
    project: Path,
    model: str | None,
    task: str,
    split: str | None,
    predictions: Path | None,
    csv: Path | None,
    overwrite: bool,
) -> CommandResult:
    """Score a model on labelled images. Detection also takes a set of models, and gives their mean."""
    from gmmex.store import models
    from gmmex.store.project import Project
    from gmmex.workflows.evaluate import detection_scores, model_scores
    from gmmex.workflows.output_files import check_output_paths

    with Project(project) as opened, progress_bar() as progress:
        check_output_paths([predictions, csv], [opened.path], overwrite)
        with opened.reading() as db:
            chosen = models.find_models(db, model) if task == "detection" else [models.find_model(db, model)]
        results, notes = model_scores.evaluate_each(opened, [info.name for info in chosen], task, split, progress)
    detected = [result for result in results if isinstance(result, detection_scores.DetectionResult)]
    scored_on = results[0].scored_on
    table = detection_scores.table_of(detected) if detected else results[0].table()
    measure = MEASURES[task]
    if csv:
        table.save(csv)
    if predictions:
        save_list(predictions, (prediction for result in results for prediction in result.predictions()))
    score = sum(result.score for result in results) / len(results)
    objects = sum(len(result.scored_on.data.instances) for result in results)
    data = {
        "score": score,
        "images": [image.name for image in scored_on.data.images],
        "objects": objects,
        "not_held_out": scored_on.not_held_out,
        "table": table.records(),
        "notes": notes,
    }
    lines = table.lines() if detected or len(table.rows) <= MAX_LISTED else []
    if detected:
        confusion = detected[0].confusion
        data |= detection_scores.mean_figures(detected) | {"confusion": confusion.record()}
        lines += ["", *confusion.lines(), "", detection_scores.describe_figures(detected)]
    return CommandResult(
        data, [*lines, *notes, f"{measure.name}: {measure.format(score)}, on {scored_on.describe(objects)}"]
    )


COMMANDS = (evaluate,)
