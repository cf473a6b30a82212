"""Carrying out the plan of an import."""

from gmmex.store import models
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.workflows.dataset.edits import Edit
from gmmex.workflows.dataset.removing import RemoveCategory, RemoveModels
from gmmex.workflows.importing.known_images import update_known_images
from gmmex.workflows.importing.model_import import import_model
from gmmex.workflows.importing.new_images import add_new_images
from gmmex.workflows.importing.planning import ImportPlan, LabelsDisagree
from gmmex.workflows.importing.transactions import ImportWriter
from gmmex_core.runtime.progress import Progress, Stopped


def apply_import(project: Project, plan: ImportPlan, progress: Progress) -> Edit | None:
    """Store an import, and fill in its collection's report. A stop keeps what is done.

    Returns the edit that takes the import back, or None if nothing was changed. Raises `LabelsDisagree`, before
    anything is changed, if the plan has disagreements and no resolution.
    """
    if plan.disagreements and plan.options.resolution is None:
        raise LabelsDisagree(plan)
    report = plan.collection.report
    writer = ImportWriter(project, plan.collection.categories)
    if report.stopped:
        return None
    known_share = len(plan.known) / max(len(plan.known), len(plan.collection.entries), 1)
    _add_models(writer, plan)
    _declare_categories(writer, plan)
    try:
        update_known_images(writer, plan, progress.span(0, known_share))
        add_new_images(writer, plan, progress.span(known_share, 1))
    except Stopped:
        report.stopped = True
    with project.reading() as db:
        present = {category.name for category in list_categories(db)}
    report.removed_categories = [name for name in plan.removed_categories if name not in present]
    return Edit("import", writer.undo[::-1]) if writer.undo else None


def _add_models(writer: ImportWriter, plan: ImportPlan) -> None:
    """Import the models among the files, and record how to undo that."""
    for file in plan.collection.models:
        with writer.project.reading() as db:
            old_categories = {category.id for category in list_categories(db)}
            old_models = {model.id for model in models.list_models(db)}
        name, outcome = import_model(writer.project, file, plan.options.model_name)
        plan.collection.report.models[name] = outcome
        with writer.project.reading() as db:
            added = [model for model in models.find_models(db, name) if model.id not in old_models]
        for model in added:
            if model.category.id not in old_categories:
                writer.undo.append(RemoveCategory(model.category.id, only_if_unused=True))
            writer.undo.append(RemoveModels([model.id]))


def _declare_categories(writer: ImportWriter, plan: ImportPlan) -> None:
    """Store the declared categories in their order, except those that the user has renamed or removed."""
    left_out = set(plan.renamed)
    if not plan.options.undoes_edits:
        left_out.update(plan.removed_categories)
    if names := [name for name in plan.collection.categories if name not in left_out]:
        with writer.transaction() as transaction:
            for name in names:
                transaction.category_id(name)
