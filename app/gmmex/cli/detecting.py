"""The command that applies an exported model."""

from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, on_cluster, overwrite
from gmmex.cli.output import CommandResult, printable, progress_bar, reports
from gmmex.wording import counted
from gmmex_core.errors import GmmexError


@click.command()
@click.argument("model", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
@click.option("--min-score", metavar="S", type=float, help="Drop what scores less. Default: the detector's threshold.")
@click.option("--precision", metavar="P", type=float, help="Take the threshold that gave this precision, such as 0.9.")
@click.option(
    "--top", metavar="N", type=click.IntRange(1), help="Keep N an image. Default: 100, or all likely objects."
)
@click.option("--csv", metavar="FILE", type=PATH, help="Write the detections as a table.")
@click.option("--counts", metavar="FILE", type=PATH, help="Write how many each image has, as a table.")
@click.option("--coco", metavar="FILE", type=PATH, help="Write the detections as COCO results.")
@click.option("--coco-ids", metavar="FILE", type=PATH, help="A COCO label file, whose ids those results take.")
@overwrite
@reports
@on_cluster
def detect(
    model: Path,
    images: tuple[Path, ...],
    csv: Path | None,
    counts: Path | None,
    coco: Path | None,
    coco_ids: Path | None,
    overwrite: bool,
    **limits: Any,
) -> CommandResult:
    """Find an exported model's objects in images or folders; with no detector, its parts' matches."""
    from gmmex.formats import coco_results
    from gmmex.workflows.detect.in_files import FileDetections, detect_in_files, image_files_in
    from gmmex.workflows.output_files import check_output_paths
    from gmmex_core.features.choice import PRETRAINED, choose_features
    from gmmex_core.io.model_file import load_model

    if coco_ids and not coco:
        raise GmmexError("--coco-ids gives the ids for --coco FILE, which is missing.")
    loaded = load_model(model)
    files = image_files_in(images)
    if counts and loaded.models[0].detector is None and limits["min_score"] is None:
        raise GmmexError(
            "This model has no detector, so it has no threshold to count at. "
            "Train it with --detector, or give --min-score."
        )
    results = click.get_current_context().with_resource(closing(FileDetections(loaded)))
    ids = coco_results.CocoIds.read(coco_ids, files, results.keypoints) if coco_ids else None
    check_output_paths([csv, counts, coco], filter(None, [model, coco_ids, *files.values()]), overwrite)
    with progress_bar() as progress:
        if any(member.needs_network for member in loaded.models):
            choose_features(PRETRAINED, progress)
        detect_in_files(partial(loaded.detect_and_count, **limits), files, results, progress)
    skipped = [{"file": name, "reason": reason} for name, reason in results.skipped.items()]
    problems = ["Skipped {file}: {reason}.".format_map(entry) for entry in skipped]
    failure = None if results.counts else problems.pop()
    for problem in problems:
        click.echo(printable(problem), err=True)
    if results.cut:
        click.echo(f"In {counted(len(results.cut), 'image')}, only the best are listed. --top lists more.", err=True)
    tally = None if None in results.counts.values() else results.counts
    data = {"detections": results.records(), "counts": tally, "cut": results.cut, "skipped": skipped}
    if failure:
        return CommandResult(data, [], failure)
    ids = ids or coco_results.CocoIds.counted(dict.fromkeys([*files, *results.counts]), results.keypoints)
    if frames := results.counts.keys() - ids.images.keys():
        raise GmmexError(f"{coco_ids} has no id for {min(frames)}, which is one frame of a stack.")
    if counts:
        results.save_counts(counts)
    if csv:
        results.save_table(csv)
    if coco:
        coco_results.write(coco, results.records(), ids)
    if csv or counts or coco:
        found = f"{counted(results.total, 'detection')} in {counted(len(results.counts), 'image')}"
        return CommandResult(data, [f"{found}. Wrote {', '.join(str(path) for path in (csv, counts, coco) if path)}."])
    header = "image\tcategory\tx0\ty0\tx1\ty1\tscore"
    row = "{image}\t{category}\t{box[0]:.0f}\t{box[1]:.0f}\t{box[2]:.0f}\t{box[3]:.0f}\t{score:.2f}"
    if results.of_parts:
        header += "\tpart"
        row += "\t{part}"
    return CommandResult(data, chain([header], map(row.format_map, results.records())))


COMMANDS = (detect,)
