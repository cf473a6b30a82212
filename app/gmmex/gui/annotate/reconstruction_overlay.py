"""The current model's reconstruction of the image's objects, laid over them."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from gmmex.gui.annotate import painting
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.pictures import on_screen, tones
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import draw_fitted
from gmmex.records import ObjectBox
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

if TYPE_CHECKING:
    from gmmex_core.parts.reconstruction.reconstructor import Reconstruction

_MAX_OBJECTS = 40
_INSET = 56  # the side of a part's exemplar and picture, beside its window


class ReconstructionOverlay(QObject):
    """The pictures of the image's objects as the current model rebuilds them, painted over the canvas."""

    changed = Signal()

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(editor)
        self._session = session
        self._editor = editor
        self.shown = False
        self.opacity = 0.85
        self.status = ""
        self.layers: list[tuple[Reconstruction, QImage]] = []
        self._numbers: list[int] = []
        self._job: Job | None = None
        for signal in (editor.changed, session.model_changed, session.part_status_changed):
            signal.connect(self._refresh)
        session.pictures.arrived.connect(self._repaint)

    def set_shown(self, shown: bool) -> None:
        self.shown = shown
        self._refresh()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self.changed.emit()

    def _repaint(self) -> None:
        if self.layers:
            self.changed.emit()

    def _refresh(self) -> None:
        """Forget the reconstructions, and if they are shown, make them again in the background."""
        session = self._session
        model = self._session.model
        image = self._session.image
        if self._job:
            self._job.drop()
        self._take(([], [], "Train a model first."))
        if not (self.shown and model and image):
            return
        shapes = [shape for shape in self._editor.index.of_kind[ObjectBox] if shape.category_id == model.category.id]
        wanted = [shape.box for shape in shapes[-_MAX_OBJECTS:]]
        load = session.applied_model(model)

        def work(job: Job) -> tuple:
            from gmmex.workflows.models.part_views import reconstruct

            try:
                applied, numbers = load()
                made = reconstruct(session.project, applied, image, wanted, job.progress)
            except GmmexError as error:
                return [], [], str(error)
            told = f"By '{model.name}'. Point at a place to see which part explains it, and double-click to open that."
            return (
                [(reconstruction, tones(reconstruction.within(reconstruction.picture))) for reconstruction in made],
                numbers,
                told,
            )

        self._take(
            ([], [], "Reconstructing…" if wanted else f"Draw an object box of '{model.category.name}' to rebuild.")
        )
        if wanted:
            self._job = session.jobs.start(self, work, self._take)

    def _take(self, result: tuple) -> None:
        self.layers, self._numbers, self.status = result
        self.changed.emit()

    def explain(self, x: float, y: float) -> tuple[int, Box] | None:
        """Return the number of the part that explains a point, and its window."""
        for made, _ in sorted(self.layers, key=lambda layer: boxes.area(layer[0].box)):
            if found := made.explain(x, y):
                return self._numbers[found[0]], tuple(found[1]["box"].tolist())
        return None

    def paint(self, painter: QPainter, view: QTransform) -> None:
        """Paint each reconstruction over its object."""
        painter.save()
        painter.setOpacity(self.opacity)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for made, picture in self.layers:
            painter.drawImage(on_screen(view, made.box), picture)
        painter.restore()

    def paint_explanation(self, painter: QPainter, view: QTransform, x: float, y: float) -> None:
        """Outline the part that explains a point, and show its exemplar and picture beside it."""
        if (found := self.explain(x, y)) is None:
            return
        part = self._session.parts[found[0]]
        rect = on_screen(view, found[1])
        white = QColor("white")
        painting.outline(painter, rect, white)
        painting.tag(painter, rect.topLeft(), f"Part {found[0]}", white)
        exemplar = self._session.exemplar_of(part)
        for place, picture in enumerate((exemplar, self._session.picture_of(part))):
            inset = QRectF(rect.right() + 6, rect.top() + place * (_INSET + 4), _INSET, _INSET)
            painter.fillRect(inset.adjusted(-1, -1, 1, 1), white)
            draw_fitted(painter, inset.toRect(), picture)
