"""Beside the canvas: the threshold, the image's detections, and the reasons for the selected one."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QSlider, QWidget

from gmmex.gui.annotate.detection_overlay import DetectionOverlay
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.pictures import to_qimage, tones
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.wording import counted, forecast
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes

if TYPE_CHECKING:
    from gmmex.workflows.detect.explaining import PartContribution
    from gmmex_core.detections import Detection

_PRECISIONS = (0.8, 0.9, 0.95)
_OWN = 0.0
_BY_HAND = -1.0


class DetectionPanel(QWidget):
    """The panel that sets the threshold, lists the detections and explains the selected one."""

    def __init__(self, session: Session, detections: DetectionOverlay) -> None:
        super().__init__()
        self._session = session
        self._detections = detections
        self.aim = widgets.combo()
        self._value = widgets.label()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, 99)
        self._value.setFixedWidth(self.fontMetrics().horizontalAdvance("100%"))
        self.outlook = widgets.label(role="muted", wrap=True)
        self.count = widgets.label(role="heading", wrap=True)
        self.found = TileView(session.pictures, self._describe, QSize(44, 36), beside=True)
        self.reasons = TileView(session.pictures, self._describe_reason, QSize(96, 47))
        self.reasons.setFixedHeight(2 * (47 + self.fontMetrics().height() + theme.MARGIN) + theme.SMALL)
        self._rebuilt = widgets.frame(
            titled_picture(session.pictures, "Reconstruction", QSize(108, 84), self._reconstruction)
        )
        pair = widgets.row(
            titled_picture(session.pictures, "Detection", QSize(108, 84), self._crop), self._rebuilt, None
        )
        self._hint = widgets.label("Click a detection to see why it fired.", "muted", wrap=True)
        self._legend = widgets.label(role="muted", wrap=True)
        self._parts = widgets.frame(
            widgets.column(widgets.label("Parts that gave most", "heading"), self.reasons, gap=theme.SMALL)
        )
        self._why = widgets.frame(widgets.column(pair, self._legend, self._parts, gap=theme.SMALL))
        for control in (self.aim, self.slider, self.found, self.reasons):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the canvas keeps the keys
        rows = (
            self.aim,
            widgets.row(self.slider, self._value),
            self.outlook,
            theme.GAP,
            self.count,
            self.found,
            self._hint,
            self._why,
        )
        self.setLayout(widgets.column(*rows, margin=theme.GAP + theme.SMALL, gap=theme.SMALL + 2, grow=self.found))
        self._offer(_OWN)
        self.aim.activated.connect(self._take_aim)
        self.slider.valueChanged.connect(self._slide)
        self.found.opened.connect(detections.select)
        self.reasons.opened.connect(self._open_part)
        detections.changed.connect(self._refresh)
        self._models = detections.models

    def _offer(self, current: float) -> None:
        """List the ways to choose a threshold, with `current` chosen."""
        aims = [
            ("Default threshold", _OWN),
            *((f"For {precision:.0%} precision", precision) for precision in _PRECISIONS),
        ]
        if current == _BY_HAND:
            aims.append(("Threshold set by hand", _BY_HAND))
        widgets.fill(self.aim, aims, current)

    def _slide(self, percent: int) -> None:
        self._offer(_BY_HAND)
        self._detections.set_thresholds(dict.fromkeys(self._detections.models, percent / 100))

    def _take_aim(self) -> None:
        """Set each category's threshold for the chosen precision, or back to its default."""
        if (aim := self.aim.currentData()) == _BY_HAND:
            return
        thresholds = {}
        for name, calibration in self._detections.calibrations.items() if aim else ():
            try:
                thresholds[name] = calibration.threshold_for(aim, name)
            except GmmexError as error:
                self._session.notice.emit(f"{error} It keeps its default threshold.")
        self._offer(aim)
        self._detections.set_thresholds(thresholds)

    def _refresh(self) -> None:
        """Show the threshold with its forecast, the detections, and the explanation."""
        detections = self._detections
        model = self._session.model
        if self._models is not detections.models:
            self._models = detections.models
            self._offer(_OWN)
        passing = detections.passing
        chosen = detections.selected
        category = chosen.category if chosen else model.category.name if model else ""
        calibration = detections.calibrations.get(category)
        for control in (self.aim, self.slider):
            control.setEnabled(calibration is not None)
        self.outlook.clear()
        if calibration:
            threshold = detections.threshold(category)
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(100 * threshold))
            self._value.setText(f"{threshold:.0%}")
            self.outlook.setText(f"{category}: {forecast(calibration, threshold)}")
        self.count.setText(detections.status or counted(len(passing), "detection"))
        self.found.placeholder = "" if detections.status else "Lower the threshold to see weaker ones."
        self.found.set_items(passing)
        self.found.mark(chosen)
        self._hint.setVisible(bool(passing) and chosen is None)
        self._why.setVisible(chosen is not None)
        explanation = detections.explanation
        self.reasons.set_items(list(enumerate(explanation.parts, 1)) if explanation else [])
        self._parts.setVisible(explanation is None or bool(explanation.parts))
        self._rebuilt.setVisible(explanation is None or bool(explanation.picture.any()))
        if explanation and explanation.heat_map is not None:
            self._legend.setText("The bright places look most like your labels.")
        else:
            self._legend.setText("Its outline is like your labels'." if explanation and not explanation.parts else "")
        self._legend.setVisible(bool(self._legend.text()))
        self._why.update()
        self.found.scrollTo(self.found.currentIndex())

    def _cut(self, box: boxes.Box, mirrored: bool = False) -> QImage | None:
        return self._session.crop(self._session.image_id or 0, box, mirrored)

    def _crop(self) -> QImage | None:
        """Return the selected detection, with the network's response drawn over it if there is one."""
        if (found := self._detections.explanation) and (heat_map := found.heat_map) is not None:
            return self._session.pictures.get((found, "heat"), lambda: to_qimage(heat_map))
        return self._cut(self._detections.selected.box) if self._detections.selected else None

    def _reconstruction(self) -> QImage | None:
        found = self._detections.explanation
        return self._session.pictures.get(found, lambda: tones(found.picture)) if found else None

    def _describe(self, detection: "Detection") -> TileContent:
        size = "{:.0f}×{:.0f}".format(*boxes.extent(detection.box))
        return TileContent(
            [self._cut(detection.box)], detection.category, f"{detection.score:.0%}   {size}", "Click to see why"
        )

    def _describe_reason(self, item: "tuple[int, PartContribution]") -> TileContent:
        """Describe the tile of a part that added to the selected detection's score."""
        rank, reason = item
        picture = self._session.picture_of(reason.part)
        tip = f"Part {reason.number} adds {reason.share:.2f} to the parts' score."
        tip += "\nIts best window, and its picture. Click to open it."
        return TileContent([self._cut(reason.box, reason.mirrored), picture], str(rank), f"{reason.share:+.2f}", tip)

    def _open_part(self, item: "tuple[int, PartContribution]") -> None:
        if chosen := self._detections.selected:
            self._session.show_part(item[1].number, self._detections.models[chosen.category])
