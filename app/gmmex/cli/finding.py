"""The commands that find more of something: from one box, or with a model."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gmmex.cli.options import PATH, chosen_model, features_option, on_cluster, overwrite
from gmmex.cli.output import CommandResult, progress_bar, reports
from gmmex.records import DEFAULT_CATEGORY, ExemplarBox
from gmmex.wording import counted
from gmmex_core.errors import GmmexError

ImageBoxes = tuple[tuple[str, float, float, float, float], ...]
_IMAGE_BOX: dict[str, Any] = {
    "metavar": "IMAGE X0 Y0 X1 Y1",
    "type": (str, float, float, float, float),
    "multiple": True,
}


@click.command()
@click.argument("project", type=PATH)
@click.option("--image", metavar="NAME", required=True, help="The image that holds the box.")
@click.option("--box", metavar="X0 Y0 X1 Y1", type=(float, float, float, float), required=True)
@click.option(
    "--top", metavar="N", type=click.IntRange(1), help="Keep the best N. Default: 100, or all that reach a threshold."
)
@click.option("--min-score", metavar="S", type=click.FloatRange(1), help="Drop what scores less than this.")
@click.option(
    "--min-probability",
    metavar="P",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Drop what is less likely than this, such as 0.5.",
)
@features_option
@click.option("--split", metavar="NAME", help="Search only this split. Default: every image.")
@click.option("--accept", help="A match that is right. May repeat.", **_IMAGE_BOX)
@click.option("--reject", help="A match that is wrong. May repeat.", **_IMAGE_BOX)
@click.option(
    "--category", metavar="NAME", help="Learn from this category's labels too, and take the next four from it."
)
@click.option(
    "--rotations/--no-rotations",
    default=None,
    help="Search at every angle, or only upright. Default: the network finds out.",
)
@click.option("--mirrored/--no-mirrored", default=None, help="Search mirror images. Default: yes.")
@click.option("--min-size", metavar="PIXELS", type=float, help="Of √(width · height). Default: half the box's.")
@click.option("--max-size", metavar="PIXELS", type=float, help="Default: the whole image.")
@click.option("--refine/--no-refine", default=True, help="Let the best matches refine the query. Default: yes.")
@click.option("--csv", metavar="FILE", type=PATH, help="Write the matches as a table.")
@click.option("--counts", metavar="FILE", type=PATH, help="Write how many in each image reach the threshold.")
@click.option("--crops", metavar="DIR", type=PATH, help="Write each match as a PNG file.")
@click.option("--model", metavar="NAME", help="Keep the filter as a model. --overwrite replaces one of that name.")
@overwrite
@reports
@on_cluster
def find(
    project: Path,
    image: str,
    box: tuple[float, float, float, float],
    top: int | None,
    min_score: float | None,
    min_probability: float | None,
    features: str,
    split: str | None,
    accept: ImageBoxes,
    reject: ImageBoxes,
    category: str | None,
    refine: bool,
    csv: Path | None,
    counts: Path | None,
    crops: Path | None,
    model: str | None,
    overwrite: bool,
    rotations: bool | None,
    **range_options: Any,
) -> CommandResult:
    """Find more of what one box holds, in every image. No label is used without --category."""
    from gmmex.store import categories, images
    from gmmex.store.project import Project
    from gmmex.workflows.dataset import selection
    from gmmex.workflows.find import match_export, searching
    from gmmex.workflows.find.category_examples import category_examples
    from gmmex.workflows.output_files import check_output_paths
    from gmmex_core.features.choice import HOG_ONLY, choose_features
    from gmmex_core.finding.examples import Example
    from gmmex_core.finding.request import MAX_MATCHES, SearchRequest
    from gmmex_core.finding.search_range import SearchRange
    from gmmex_core.geometry import boxes

    with Project(project) as opened, progress_bar() as progress:
        check_output_paths([csv, counts], [opened.path], overwrite)
        with opened.reading() as db:
            if model is not None and not overwrite:
                searching.check_model_name(db, model)
            every = images.list_images(db)
            (exemplar,), accepted, rejected = (
                [
                    Example(selection.find_image(db, every, name).id, boxes.checked(corners))
                    for name, *corners in windows
                ]
                for windows in ([(image, *box)], accept, reject)
            )
            own = selection.find_category(categories.list_categories(db), category) if category else None
        searched = selection.in_split(every, split) if split else every
        by_id = {info.id: info for info in every}
        features, note = choose_features(features, progress)
        if counts and min_score is None and min_probability is None:
            if features == HOG_ONLY:
                raise GmmexError("On HOG alone, a count needs a threshold of your own. Give --min-score with --counts.")
            min_probability = 0.5
        started = time.perf_counter()
        chosen = replace(
            own.search_range if own else SearchRange(),
            **{key: value for key, value in range_options.items() if value is not None},
        )
        if rotations is not None:
            chosen = chosen.with_rotations(rotations)
        search = searching.create_search(opened, every, exemplar, chosen, features)
        accepted, rejected = (search.filter.with_best_poses(examples, progress) for examples in (accepted, rejected))
        if own:
            query = ExemplarBox(None, exemplar.image, own.id, exemplar.box)
            accepted, rejected = category_examples(opened, search, query, accepted, rejected, progress)
        top = top or (100 if min_score is None and min_probability is None else MAX_MATCHES)
        request = SearchRequest(
            accepted, rejected, {}, (MAX_MATCHES if counts else top) + 1, min_score, refine, min_probability
        )
        found = search.best([info.id for info in searched], request, progress)
        seconds = time.perf_counter() - started
        if counts and len(found) > MAX_MATCHES:
            raise GmmexError(f"More than {MAX_MATCHES:,} windows reach that score, so it counts nothing.")
        matches = [match_export.ExportedMatch.from_found(by_id, match) for match in found[:top]]
        if crops:
            match_export.save_crops(opened, matches, crops, progress, overwrite=overwrite)
        if model:
            searching.save_as_model(
                opened,
                search,
                accepted,
                rejected,
                model,
                own.name if own else DEFAULT_CATEGORY,
                progress,
                overwrite=overwrite,
            )
    table = match_export.match_table(matches)
    if csv:
        table.save(csv)
    if counts:
        match_export.count_table(found["image"].tolist(), searched).save(counts)
    if note:
        click.echo(note, err=True)
    if cut := len(found) > top:
        click.echo(f"Only the best {top:,} matches are listed. --top lists more.", err=True)
    listed = [vars(match) | {"image": match.image.name} for match in matches]
    data = {"matches": listed, "features": features, "cut": cut, "seconds": {"search": seconds}}
    if written := [str(path) for path in (csv, counts, crops) if path]:
        return CommandResult(data, [f"{counted(len(matches), 'match')}. Wrote {', '.join(written)}."])
    rows = (
        "{}\t{:.0f}\t{:.0f}\t{:.0f}\t{:.0f}\t{:.2f}\t{:.2f}".format(
            match.image.name, *match.box, match.score or 0, match.probability
        )
        for match in matches
    )
    return CommandResult(data, ["image\tx0\ty0\tx1\ty1\tscore\tprobability", *rows])


@click.command()
@click.argument("project", type=PATH)
@chosen_model
@click.option("--split", metavar="NAME", help="Only this split's images.")
@click.option("--min-score", metavar="S", type=float, help="Default: each detector's threshold.")
@reports
@on_cluster
def propose(project: Path, model: str | None, split: str | None, min_score: float | None) -> CommandResult:
    """Propose boxes in every image that is not finished, to be accepted or rejected in the window."""
    from gmmex.store import images, models
    from gmmex.store.project import Project
    from gmmex.workflows.dataset import selection
    from gmmex.workflows.detect import proposing
    from gmmex.workflows.models.loading import load_stored_model

    with Project(project) as opened, progress_bar() as progress:
        with opened.reading() as db:
            loaded = {info.category.id: load_stored_model(db, info)[0] for info in models.find_models(db, model)}
            every = images.list_images(db)
        chosen = [image for image in (selection.in_split(every, split) if split else every) if not image.finished]
        if not chosen:
            raise GmmexError(
                "Every one of these images is marked as finished." if every else "The project has no images yet."
            )
        found = proposing.propose(
            opened, loaded, chosen, {} if min_score is None else dict.fromkeys(loaded, min_score), progress
        )
        with opened.writing() as db:
            (step := proposing.replacing_proposals(opened, found, loaded)).apply(db)
    told = f"Proposed {counted(len(step.after), 'box')} in {counted(len(chosen), 'image')}."
    return CommandResult({"proposals": len(step.after), "images": len(chosen)}, [told])


@click.command()
@click.option("--from", "folder", metavar="DIR", type=PATH, help="Take them from this folder, and use no network.")
@reports
def weights(folder: Path | None) -> CommandResult:
    """Fetch the pretrained network's weights from huggingface.co, ahead of their first use."""
    from gmmex_core.features.pretrained import weights as files

    if folder:
        files.copy_weights(folder)
    try:
        files.read_weights()
    except files.WeightsUnavailable:
        with progress_bar() as progress:
            files.download_weights(progress)
    return CommandResult({"files": [str(files.weights_path())]}, [f"The weights are in {files.weights_path()}."])


COMMANDS = (find, propose, weights)
