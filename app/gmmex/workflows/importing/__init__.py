"""Bringing images and labels into a project.

An import has two stages. `plan_import` changes nothing: it finds the pictures that the project has already, and those
of them whose label files disagree with it. `apply_import` then stores what is new, a few images to a transaction.
"""

from gmmex.formats.collection import Collection
from gmmex.formats.report import Report
from gmmex.store.project import Project
from gmmex.workflows.importing.planning import ImportOptions, ImportPlan, LabelsDisagree, Resolution, plan_import
from gmmex.workflows.importing.storing import apply_import
from gmmex_core.runtime.progress import Progress

__all__ = [
    "ImportOptions",
    "ImportPlan",
    "LabelsDisagree",
    "Resolution",
    "apply_import",
    "import_collection",
    "plan_import",
]


def import_collection(
    project: Project, collection: Collection, progress: Progress, options: ImportOptions | None = None
) -> Report:
    """Add what `gather` found to a project. A stop keeps what is done.

    Raises `LabelsDisagree`, before anything is changed, if files disagree with the project's labels and the options
    do not say what to do then.
    """
    plan = plan_import(project, collection, options or ImportOptions(), progress.span(0, 0.3))
    apply_import(project, plan, progress.span(0.3, 1))
    return collection.report
