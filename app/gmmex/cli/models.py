"""Commands that take models and statistics out of a project."""

from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, chosen_model, on_cluster, overwrite
from gmmex.cli.output import CommandResult, progress_bar, reports
from gmmex.wording import counted


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", type=PATH)
@chosen_model
@click.option("--detector", is_flag=True, help="Put the whole detector in FILE.onnx. Default: the parts' responses.")
@click.option("--no-keypoints", is_flag=True, help="With --detector, leave the keypoints out.")
@overwrite
@reports
def export(
    project: Path, file: Path, model: str | None, detector: bool, no_keypoints: bool, overwrite: bool
) -> CommandResult:
    """Write a model, or a set of them, to FILE.npz for `detect` and other projects, or to FILE.onnx."""
    from gmmex.store.project import Project
    from gmmex.workflows.export.model_export import export_detector, export_model

    if no_keypoints and not detector:
        raise click.UsageError("--no-keypoints needs --detector.")
    if not detector:
        with Project(project) as opened:
            count = export_model(opened, model, file, overwrite=overwrite)
        return CommandResult({"file": str(file), "parts": count}, [f"Wrote {counted(count, 'part')} to {file}."])
    with Project(project) as opened, progress_bar() as progress:
        written = export_detector(opened, model, file, progress, keypoints=not no_keypoints, overwrite=overwrite)
    names, count = [member.category for member in written], sum(len(member.parts) for member in written)
    result = {"file": str(file), "parts": count, "categories": names}
    return CommandResult(result, [f"Wrote the whole detector of {', '.join(names)} to {file}."])


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", metavar="FILE.html", type=PATH)
@chosen_model
@click.option("--split", metavar="NAME", help="Score on this split. Default: the held-out images.")
@click.option("--photographs/--no-photographs", default=True, help="Show crops of the project's images. Default: yes.")
@overwrite
@reports
@on_cluster
def report(project: Path, file: Path, model: str | None, **options: Any) -> CommandResult:
    """Write a model's parts, plots and scores as one HTML page that needs no other file."""
    from gmmex.store.project import Project
    from gmmex.workflows.export.report.page import write_report

    with Project(project) as opened, progress_bar() as progress:
        sections = write_report(opened, model, file, progress, **options)
    scores = {
        section.info.name: {task: result.score for task, result in section.results.items()} for section in sections
    }
    notes = [f"{section.info.name}: {note}" for section in sections for note in section.notes]
    wrote = f"Wrote {file}" + (", which may show crops of the project's images" if options["photographs"] else "")
    return CommandResult({"file": str(file), "scores": scores, "notes": notes}, [*notes, f"{wrote}."])


@click.command()
@click.argument("project", type=PATH)
@click.argument("file", type=PATH)
@click.option("--split", metavar="NAME", help="Default: all but val and test.")
@overwrite
@reports
def background(project: Path, file: Path, split: str | None, overwrite: bool) -> CommandResult:
    """Estimate generic background statistics, such as gmmex ships, from a project's images."""
    from gmmex.store.project import Project
    from gmmex.workflows.export.model_export import export_background

    with Project(project) as opened, progress_bar() as progress:
        count = export_background(opened, split, file, progress, overwrite=overwrite)
    return CommandResult(
        {"file": str(file), "images": count}, [f"Wrote the statistics of {counted(count, 'image')} to {file}."]
    )


COMMANDS = (export, report, background)
