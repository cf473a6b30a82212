"""What the current model's detector finds in the current image, and why it found the selected one."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from gmmex.gui.annotate import painting
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.pictures import on_screen
from gmmex.gui.common.session import Session
from gmmex.records import ModelInfo
from gmmex_core.geometry import boxes

if TYPE_CHECKING:
    from gmmex.workflows.detect.explaining import Explanation
    from gmmex_core.detections import Detection
    from gmmex_core.detector.calibration import Calibration

_TAGGED = 30  # with more detections than this, only the selected one is named
_COLOUR = "#ff5fd2"  # unlike any label's


class DetectionOverlay(QObject):
    """The detections that are drawn on the canvas. If the model is one of a set, all of them are applied."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.shown = False
        self.status = ""
        self.models: dict[str, ModelInfo] = {}  # by category, as are the next two
        self.calibrations: dict[str, Calibration] = {}
        self.thresholds: dict[str, float] = {}
        self._every: list[Detection] = []
        self.selected: Detection | None = None
        self.explanation: Explanation | None = None
        self._jobs: list[Job] = []
        session.image_changed.connect(self._refresh)
        session.model_changed.connect(self._follow_model)

    @property
    def passing(self) -> "list[Detection]":
        """The detections that reach their category's threshold."""
        return [detection for detection in self._every if detection.score >= self.threshold(detection.category)]

    def threshold(self, category: str) -> float:
        return self.thresholds.get(category, self.calibrations[category].threshold)

    def set_thresholds(self, thresholds: dict[str, float]) -> None:
        """Set thresholds by category name. A category that is left out has its detector's own."""
        self.thresholds = thresholds
        if self.selected and self.selected.score < self.threshold(self.selected.category):
            self.select(None)
        self.changed.emit()

    def set_shown(self, shown: bool) -> None:
        self.shown = shown
        self._refresh()

    def _follow_model(self) -> None:
        """Start again if the current detectors have changed."""
        models = {model.category.name: model for model in self._session.models_in_set if model.detector}
        if models != self.models:
            self.models = models
            self.calibrations = {}
            self.thresholds = {}
            self._refresh()

    def _refresh(self) -> None:
        """Forget the detections, and if they are shown, detect in the current image."""
        session = self._session
        image = self._session.image
        while self._jobs:
            self._jobs.pop().drop()
        self._every = []
        self.selected = None
        self.explanation = None
        self.status = "Detecting…" if self.models else "This model has no object detector. Train one, in Train."
        self.changed.emit()
        if not (self.shown and self.models and image):
            return
        loaders = [session.applied_model(model) for model in self.models.values()]

        def work(job: Job) -> tuple:
            from gmmex.workflows.detect.explaining import detect_objects

            models = [load()[0] for load in loaders]
            calibrations = {model.category: model.detector.calibration for model in models if model.detector}
            return detect_objects(session.project, models, image, job.progress), calibrations

        def take(result: tuple) -> None:
            self._every, self.calibrations = result
            self.status = ""
            self.changed.emit()

        self._jobs.append(session.jobs.start(self, work, take))

    def select(self, detection: "Detection | None") -> None:
        """Select a detection, and work out its explanation in the background."""
        session = self._session
        image = self._session.image
        if detection is self.selected:
            return
        self.selected = detection
        self.explanation = None
        self.changed.emit()
        if not (detection and image):
            return
        load = session.applied_model(self.models[detection.category])

        def work(job: Job) -> "Explanation":
            from gmmex.workflows.detect.explaining import explain

            return explain(session.project, *load(), image, detection)

        def take(explanation: "Explanation") -> None:
            if detection is self.selected:
                self.explanation = explanation
                self.changed.emit()

        self._jobs.append(session.jobs.start(self, work, take, replaces=self))

    def select_at(self, x: float, y: float) -> None:
        """Select the smallest detection that holds a point, or none."""
        holding = [detection for detection in self.passing if boxes.contains(detection.box, x, y)]
        self.select(min(holding, key=lambda detection: boxes.area(detection.box), default=None))

    def paint(self, painter: QPainter, view: QTransform) -> None:
        """Paint the detections, and the selected one's parts and keypoints."""
        passing = self.passing
        colour = QColor(_COLOUR)
        white = QColor("white")
        for detection in sorted(passing, key=lambda detection: (detection is self.selected, detection.score)):
            rect = on_screen(view, detection.box)
            painter.setOpacity(0.45 if self.selected and detection is not self.selected else 1)
            painting.outline(painter, rect, colour, dashed=detection is not self.selected)
            if len(passing) <= _TAGGED or detection is self.selected:
                name = f"{detection.category} " * (len(self.models) > 1)
                painting.tag(painter, rect.bottomLeft(), f"{name}{detection.score:.0%}", colour)
        painter.setOpacity(1)
        if self.explanation:
            for rank, part in reversed(list(enumerate(self.explanation.parts, 1))):
                rect = on_screen(view, part.box)
                painter.setPen(QPen(white, 1))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(rect)
                painting.tag(painter, rect.topLeft() + QPointF(1, painter.fontMetrics().height() + 2), str(rank), white)
            for point in self.explanation.keypoints.values():
                painter.setPen(QPen(QColor("#111111"), 1.5))
                painter.setBrush(colour)
                painter.drawEllipse(view.map(QPointF(point.x, point.y)), 3.5, 3.5)
