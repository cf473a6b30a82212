"""Scoring a model on every task that it can do, and writing the page."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import jinja2

import gmmex_resources
from gmmex.records import ModelInfo
from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.wording import MEASURES
from gmmex.workflows.dataset import selection
from gmmex.workflows.evaluate.confusion_matrix import MAX_IN_A_GRID
from gmmex.workflows.evaluate.detection_scores import DetectionResult, describe_figures, table_of
from gmmex.workflows.evaluate.model_scores import EvaluationResult, evaluate, evaluate_together
from gmmex.workflows.export.report.galleries import GalleryMaker, ReportGallery
from gmmex.workflows.export.report.plots import SvgPlot, plots_of
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.output_files import check_output_paths
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.runtime.progress import Progress


@dataclass(frozen=True)
class Section:
    """One model's share of the report."""

    info: ModelInfo
    results: dict[str, EvaluationResult]  # by task
    notes: list[str]
    plots: list[SvgPlot]
    galleries: list[ReportGallery]


def write_report(
    project: Project,
    name: str | None,
    path: Path,
    progress: Progress,
    *,
    split: str | None = None,
    photographs: bool = True,
    overwrite: bool = False,
) -> list[Section]:
    """Write the report, with a section for a model or for each of a set, and return the sections.

    With no split, the models are scored on their held-out images.
    """
    check_output_paths([path], [project.path], overwrite)
    with project.reading() as db:
        chosen = models.find_models(db, name)
        every = images.list_images(db)
    if split:
        selection.in_split(every, split)
    galleries = GalleryMaker(project, {image.id: image for image in every if photographs})
    detectors = [info.name for info in chosen if info.detector]
    share = 0.3 if detectors else 0  # of the work
    detected, faults = evaluate_together(project, detectors, split, progress.span(0, share))
    detection = {result.scored_on.info.name: result for result in detected} | faults
    sections = []
    for done, info in enumerate(chosen):
        step = progress.span(share, 1).span(done / len(chosen), (done + 1) / len(chosen))
        sections.append(_section(project, info, split, detection.get(info.name), galleries, step))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(gmmex_resources.REPORT.read_text("utf-8")).render(
        name=chosen[0].set_name if len(chosen) > 1 else chosen[0].name,
        sections=sections,
        detected=detected,
        describe_figures=describe_figures,
        table_of=table_of,
        max_in_a_grid=MAX_IN_A_GRID,
        measures=MEASURES,
        version=metadata.version("gmmex"),
    )
    progress.check()
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
    return sections


def _section(
    project: Project,
    info: ModelInfo,
    split: str | None,
    detection: DetectionResult | GmmexError | None,
    galleries: GalleryMaker,
    progress: Progress,
) -> Section:
    """Score one model on every task that it can do, and draw its plots and galleries.

    Its detector has been scored already, with the rest of its set: `detection` is the result, or why there is none.
    """
    with project.reading() as db:
        model, numbers = load_stored_model(db, info)
        notes = []
        if selection.labels_have_changed(db, info):
            notes.append("The labels have changed since this was trained.")
    can_do = {"keypoints": model.locator, "parts": True, "reconstruction": True}
    tasks = [task for task, possible in can_do.items() if possible]
    results: dict[str, EvaluationResult] = {"detection": detection} if isinstance(detection, DetectionResult) else {}
    faults = {str(detection): [MEASURES["detection"].title.lower()]} if isinstance(detection, GmmexError) else {}
    for done, task in enumerate(tasks):
        step = progress.span(0, 0.9).span(done / len(tasks), (done + 1) / len(tasks))
        try:
            results[task] = evaluate(project, info.name, task, split, step)
        except GmmexError as error:
            faults.setdefault(str(error), []).append(MEASURES[task].title.lower())
    notes += [f"Not scored: {', '.join(titles)}. {fault}" for fault, titles in faults.items()]
    progress.report("Drawing the report", 0.9)
    scored = list(results.values())
    return Section(info, results, notes, plots_of(model.parts, scored), list(galleries.of(model, numbers, scored)))
