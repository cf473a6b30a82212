"""A widget that shows the current image, and zooms and pans."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from gmmex.gui.annotate.brightness import BrightnessButton
from gmmex.gui.common import theme
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.workflows.dataset.pixels import pixels

_MAX_ZOOM = 64
_CRISP_FROM = 4  # beyond this zoom, pixels are shown as squares


class Viewer(QWidget):
    """The view of the current image, which zooms and pans. `Canvas` adds the labels."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.view = QTransform()  # from image pixels to the widget
        self._halvings: list[QImage] = []  # the image, then ever smaller copies
        self._fitted = True
        self.brightness = BrightnessButton()
        self.brightness.changed.connect(self.update)
        self.setMinimumSize(240, 200)
        session.image_changed.connect(self._load)
        session.pictures.arrived.connect(self._repaint_if_waiting)

    @property
    def image_size(self) -> tuple[int, int]:
        image = self.session.image
        return (image.width, image.height) if image else (1, 1)

    @property
    def loaded(self) -> bool:
        return bool(self._halvings)

    def to_image(self, position: QPointF) -> tuple[float, float]:
        """Map a position in the widget to image pixels."""
        point = self.view.inverted()[0].map(position)
        return point.x(), point.y()

    def _repaint_if_waiting(self) -> None:
        if not self.loaded:
            self.update()

    def _load(self) -> None:
        """Decode the current image in the background, with halved copies for low zooms."""
        project = self.session.project
        image = self.session.image
        self._halvings = []
        if image is None:
            return

        def work(job: Job) -> list[QImage]:
            halvings = [to_qimage(pixels(project, image))]
            while max((last := halvings[-1]).width(), last.height()) > 1024 and min(last.width(), last.height()) > 1:
                job.progress.check()
                halvings.append(last.scaled(last.size() / 2, mode=Qt.TransformationMode.SmoothTransformation))
            return halvings

        def show(halvings: list[QImage]) -> None:
            self._halvings = halvings
            self.update()

        self.session.jobs.start(self, work, show, replaces=self)
        self.fit()

    def _fitting_zoom(self) -> float:
        width, height = self.image_size
        return min((self.width() - 2 * theme.MARGIN) / width, (self.height() - 2 * theme.MARGIN) / height, _MAX_ZOOM)

    def fit(self) -> None:
        """Show the whole image, centred."""
        width, height = self.image_size
        zoom = self._fitting_zoom()
        self.view = QTransform(zoom, 0, 0, zoom, (self.width() - zoom * width) / 2, (self.height() - zoom * height) / 2)
        self._fitted = True
        self.update()

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """Zoom about a position in the widget, or else about its centre."""
        about = QRectF(self.rect()).center() if about is None else about
        zoom = min(max(self.view.m11() * factor, min(self._fitting_zoom(), 1) / 2), _MAX_ZOOM)
        x, y = self.to_image(about)
        self.view = QTransform(zoom, 0, 0, zoom, about.x() - zoom * x, about.y() - zoom * y)
        self._fitted = False
        self.update()

    def actual_size(self) -> None:
        self.zoom_by(1 / self.view.m11())

    def pan_by(self, shift: QPointF) -> None:
        self.view = self.view * QTransform.fromTranslate(shift.x(), shift.y())
        self._fitted = False
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.25 ** (event.angleDelta().y() / 120), event.position())

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fitted:
            self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the smallest copy that is sharp at this zoom, or the thumbnail while the image loads."""
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours.canvas))
            if (image := self.session.image) is None:
                return
            target = self.view.mapRect(QRectF(0, 0, image.width, image.height))
            enough = [
                halving for halving in self._halvings if halving.width() >= target.width() * self.devicePixelRatioF()
            ]
            picture = (enough[-1:] or self._halvings)[0] if self.loaded else self.session.pictures.thumbnail(image)
            if picture is not None:
                (self._paint_adjusted if self.brightness.isChecked() else self._paint_picture)(painter, target, picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.paint_over(painter)

    def _paint_picture(self, painter: QPainter, target: QRectF, picture: QImage) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.view.m11() < _CRISP_FROM or self._fitted)
        painter.drawImage(target, picture)

    def _paint_adjusted(self, painter: QPainter, target: QRectF, picture: QImage) -> None:
        """Paint the picture with its brightness and contrast changed. Only what is in sight is adjusted."""
        seen = target.toRect() & self.rect()
        if not seen.isEmpty():
            sheet = QImage(seen.size() * self.devicePixelRatioF(), QImage.Format.Format_RGB32)
            sheet.setDevicePixelRatio(self.devicePixelRatioF())
            sheet.fill(0)
            with QPainter(sheet) as inner:
                self._paint_picture(inner, target.translated(-seen.topLeft()), picture)
            self.brightness.adjust(sheet)
            painter.drawImage(seen.topLeft(), sheet)

    def paint_over(self, painter: QPainter) -> None:
        """Paint on top of the image. Subclasses override this."""
