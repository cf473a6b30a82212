"""Asking the current model for boxes, and for the keypoints of a box just drawn."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gmmex.gui.annotate.detection_overlay import DetectionOverlay
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import ImageInfo, Keypoint, ObjectBox, Proposal
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit
from gmmex_core.errors import GmmexError


class ProposalController(QObject):
    """Runs the current model to propose boxes, and keypoints for the selected object."""

    changed = Signal()

    def __init__(self, session: Session, editor: Editor, detections: DetectionOverlay) -> None:
        super().__init__(editor)
        self._session = session
        self._editor = editor
        self._detections = detections
        self._asked: ObjectBox | None = None
        self.keypoints: tuple[Keypoint, ...] = ()  # for the selected object, while it has none of its own
        editor.selection_changed.connect(self._ask_for_keypoints)
        editor.changed.connect(self._ask_for_keypoints)

    def _ask_for_keypoints(self) -> None:
        """Have keypoints proposed for the selected object, if it has none and a model of its category can."""
        session = self._session
        image = self._session.image
        shape = self._editor.selected
        bare = shape if isinstance(shape, ObjectBox) and not shape.keypoints else None
        if bare == self._asked:
            return
        self._asked = bare
        self._take(bare, ())
        own = [
            model
            for model in (*session.models, *session.models_in_set)
            if bare and model.category.id == bare.category_id
        ]
        if not (bare and image and own and own[-1].category.keypoints):
            return
        load = session.applied_model(own[-1])

        def work(job: Job) -> tuple[Keypoint, ...]:
            from gmmex.workflows.detect.proposing import keypoints_for

            try:
                return keypoints_for(session.project, load()[0], image, bare.box)
            except GmmexError:  # nobody asked, so a model with every part disabled need not say so
                return ()

        session.jobs.start(self, work, lambda points: self._take(bare, points), replaces=self)

    def _take(self, shape: ObjectBox | None, points: tuple[Keypoint, ...]) -> None:
        if shape == self._asked:
            self.keypoints = points
            self.changed.emit()

    def accept_keypoints(self) -> None:
        """Give the selected object the keypoints that are proposed for it."""
        if (shape := self._asked) and (points := self.keypoints):
            self._editor.ensure_category(
                self._session.categories[shape.category_id].name, [point.name for point in points]
            )
            self._editor.change("keypoints", (shape, replace(shape, keypoints=points)))

    def reject_keypoints(self) -> None:
        self._take(self._asked, ())

    def propose_here(self) -> None:
        if image := self._session.image:
            self._propose([image])

    def propose_everywhere(self) -> None:
        self._propose([image for image in self._session.images.values() if not image.finished])

    def _propose(self, chosen: Sequence[ImageInfo]) -> None:
        """Propose boxes in some images, at the thresholds that are set in the panel of detections."""
        session = self._session
        models = self._detections.models
        if not chosen:
            session.notice.emit("Every image is marked as finished.")
            return
        loaders = {model.category.id: session.applied_model(model) for model in models.values()}
        thresholds = {models[name].category.id: value for name, value in self._detections.thresholds.items()}

        def work(job: Job) -> dict[int, list[Proposal]]:
            from gmmex.workflows.detect.proposing import propose

            return propose(
                session.project, {key: load()[0] for key, load in loaders.items()}, chosen, thresholds, job.progress
            )

        def take(found: dict[int, list[Proposal]]) -> None:
            from gmmex.workflows.detect.proposing import replacing_proposals

            step = replacing_proposals(session.project, found, loaders.keys() & session.categories.keys())
            if step.before or step.after:
                self._editor.history.commit(Edit("proposals", [step], chosen[0].id if len(chosen) == 1 else None))
            images = f"{len({proposal.image_id for proposal in step.after}):,} of {counted(len(found), 'image')}"
            keys = " Y accepts the selected ones and N rejects them; Shift+Y accepts all in the image."
            advice = keys if step.after else ""
            session.notice.emit(f"Proposed {counted(len(step.after), 'new box')} in {images}.{advice}")

        session.jobs.start(self, work, take, title="Proposing", stoppable=True, cancellable=True)
