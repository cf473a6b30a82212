"""The canvas's brightness and contrast. They last from image to image, and change only what is shown."""

import numpy as np
from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFormLayout, QMenu, QSlider, QToolButton, QWidgetAction

from gmmex.gui.common import theme, widgets


class BrightnessButton(QToolButton):
    """A button whose menu sets the brightness and contrast of the canvas."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setToolTip("Brightness and contrast")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCheckable(True)
        self.setIconSize(widgets.ICON)
        theme.set_icon(self, "brightness-6")
        self.sliders = {}
        form = QFormLayout()
        for name in ("brightness", "contrast"):
            slider = self.sliders[name] = QSlider(Qt.Orientation.Horizontal)
            slider.setRange(-100, 100)
            slider.setMinimumWidth(180)
            slider.setValue(int(str(QSettings().value(name, 0))))
            slider.valueChanged.connect(self._follow)
            form.addRow(widgets.label(name.title()), slider)
        self.reset = widgets.button("Reset", "", self._reset)
        holder = QWidgetAction(menu := QMenu(self))
        holder.setDefaultWidget(widgets.frame(widgets.column(form, self.reset, margin=theme.GAP + theme.SMALL)))
        menu.addAction(holder)
        self.setMenu(menu)
        self._follow()

    def _reset(self) -> None:
        for slider in self.sliders.values():
            slider.setValue(0)

    def _follow(self) -> None:
        """Remember the sliders' values, and make the lookup table of grey levels that they mean."""
        values = {name: slider.value() for name, slider in self.sliders.items()}
        for name, value in values.items():
            QSettings().setValue(name, value)
        self.setChecked(any(values.values()))
        tones = np.linspace(0, 1, 256) ** (4 ** (-values["brightness"] / 100))
        self._table = np.rint(255 * np.clip(0.5 + (tones - 0.5) * 5 ** (values["contrast"] / 100), 0, 1)).astype(
            np.uint8
        )
        self.changed.emit()

    def adjust(self, picture: QImage) -> None:
        """Apply the brightness and contrast to an RGB32 picture, in place."""
        pixels = np.frombuffer(picture.bits(), np.uint8)
        alpha = pixels[3::4].copy()
        np.take(self._table, pixels, out=pixels, mode="clip")
        pixels[3::4] = alpha
