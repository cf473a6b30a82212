"""Reading and editing the user's decisions on an exemplar's matches."""

from collections.abc import Sequence

from gmmex.records import Decision, ExemplarBox
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex.workflows.dataset.edits import Edit, ReplaceRecords
from gmmex.workflows.find.ranking import RankedMatch

_EDIT_NAMES = {True: "acceptance", False: "rejection", None: "withdrawal"}


def read_exemplar(project: Project, exemplar_id: int) -> tuple[ExemplarBox | None, list[Decision]]:
    """Read an exemplar as it is now, with the decisions on its matches. It is None if it has been deleted."""
    with project.reading() as db:
        exemplar = next(iter(labels.list_exemplars(db, id=exemplar_id)), None)
        return exemplar, labels.list_decisions(db, exemplar_id=exemplar_id) if exemplar else []


def decision_edit(exemplar_id: int, matches: Sequence[RankedMatch | Decision], accepted: bool | None) -> Edit:
    """Make the edit that accepts or rejects matches, or with None takes back the decisions on them."""
    earlier = [match for match in matches if isinstance(match, Decision)]
    new = []
    if accepted is not None:
        new = [
            Decision(None, match.image_id, exemplar_id, match.box, accepted, match.mirrored, match.angle)
            for match in matches
        ]
    return Edit(_EDIT_NAMES[accepted], [ReplaceRecords(earlier, new)], exemplar_id=exemplar_id)
