"""The form that says what to train. Its settings come from the engine's own table."""

from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QToolButton, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.session import Session
from gmmex.records import HELD_OUT
from gmmex.workflows.dataset.contents import count_by_category
from gmmex.workflows.train.request import MAX_PARTS, TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import AUTO, HOG_ONLY, PRETRAINED
from gmmex_core.features.pretrained.weights import SIZE, has_weights
from gmmex_core.settings import DETECTORS, METHODS, OPTIONS, Option, Settings

_SOURCES = {"drawn": ("Drawn", 0), "parts": ("Sampled from objects", 200), "at_keypoints": ("Sampled on keypoints", 12)}
_FEATURES = {
    AUTO: ("Automatic", "Parts on HOG, and the rest on the network if it is here"),
    HOG_ONLY: ("HOG alone", "Edges only: quick, and needs no download"),
    PRETRAINED: ("Pretrained network", "Slower, and better for things that vary in shape"),
}
_ALL = 0  # in place of a category's id
_COUNT = Option("How many", "", number=int, limits=(1, MAX_PARTS))


class TrainForm(QWidget):
    """The fields from which a `TrainRequest` is made."""

    changed = Signal()

    def __init__(self, session: Session, editor: Editor, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._editor = editor
        self.name = QLineEdit()
        self.category = widgets.combo()
        self.split = widgets.combo()
        self.source = widgets.combo()
        self.count = QLineEdit()
        self.add = QCheckBox("Add them to the current model")
        widgets.fill(self.source, [(text, key) for key, (text, _) in _SOURCES.items()], "drawn")
        self.fields: dict[str, QLineEdit | QComboBox] = {}
        self._method_note = widgets.label(role="muted", wrap=True)
        basic = QFormLayout()
        advanced = QFormLayout()
        self._basic, self._advanced_rows = basic, advanced
        self.detector = QCheckBox("Also train an object detector")
        self.detector_method = widgets.combo()
        self.detector.setToolTip("Finds whole objects in new images. It learns from the object boxes.")
        self.detector.toggled.connect(self.refill)
        widgets.fill(self.detector_method, [(name, name) for name in DETECTORS], None)
        self._detector_note = widgets.label(role="muted", wrap=True)
        basic.addRow(self.detector)
        self._add_row(
            basic, "Detector", self.detector_method, "The others are the slides' alternatives, for comparison."
        )
        basic.addRow(widgets.label(), self._detector_note)
        self._add_row(basic, "Exemplars", self.source)
        self._add_row(basic, "How many", self.count, "For keypoints, this many on each keypoint name.")
        basic.addRow(self.add)
        self.add.setToolTip("The new parts take the model's own settings. Its other parts stay as they are.")
        self.add.toggled.connect(lambda: self.changed.emit())
        for text, field in (("Model name", self.name), ("Category", self.category), ("Images", self.split)):
            self._add_row(basic, text, field)
        self.features = widgets.combo()
        widgets.fill(self.features, [(text, key) for key, (text, _) in _FEATURES.items()], AUTO)
        self._features_note = widgets.label(role="muted", wrap=True)
        self.get_weights = widgets.button(
            f"Download ({SIZE / 1e6:.0f} MB)", "download-outline", commands["weights"].trigger
        )
        self.get_weights.setToolTip("Get the pretrained network from huggingface.co. No picture leaves this computer.")
        self._add_row(advanced, "Features", self.features, "What images are described by.")
        advanced.addRow(widgets.label(), self._features_note)
        advanced.addRow(widgets.label(), self.get_weights)
        for name, option in OPTIONS.items():
            made: QLineEdit | QComboBox
            if not option.choices:
                made = QLineEdit()
            else:
                made = widgets.combo()
                own = [("The method's own", None)] if getattr(Settings, name) is None else []
                widgets.fill(made, [*own, *((choice, choice) for choice in option.choices)], getattr(Settings, name))
                made.setEditable(option.number is not None)
                made.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            self.fields[name] = made
            self._add_row(advanced if option.advanced else basic, option.label, made, option.help)
            if name == "method":
                basic.addRow(widgets.label(), self._method_note)
        for form in (basic, advanced):
            form.setContentsMargins(0, 0, 0, 0)
            form.setSpacing(theme.GAP)
        more = widgets.frame(advanced)
        more.hide()
        self.advanced = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.advanced.setCheckable(True)
        self.advanced.setText("Advanced")
        self.advanced.setProperty("role", "plain")
        theme.set_icon(self.advanced, "chevron-right")
        self.advanced.toggled.connect(more.setVisible)
        self.advanced.toggled.connect(
            lambda on: theme.set_icon(self.advanced, "chevron-down" if on else "chevron-right")
        )
        self.setProperty("role", "page")
        self.setLayout(widgets.column(basic, widgets.row(self.advanced, widgets.STRETCH), more, widgets.STRETCH))
        self.changed.connect(self._refresh)
        session.jobs.changed.connect(self._notice_weights)
        self.category.activated.connect(
            lambda: editor.choose_category(self.category.currentData() or editor.category_id)
        )

    def _add_row(self, form: QFormLayout, text: str, field: QLineEdit | QComboBox, tip: str = "") -> None:
        """Add a field under its title, and signal `changed` when the user edits it."""
        title = widgets.label(text)
        title.setMinimumWidth(self.fontMetrics().horizontalAdvance("Reconstruction β"))
        title.setMinimumHeight(self.name.sizeHint().height() + theme.SMALL)
        for widget in (title, field):
            widget.setToolTip(widgets.tooltip(tip) if tip else "")
        form.addRow(title, field)
        typed = field if isinstance(field, QLineEdit) else field.lineEdit()
        if typed:
            typed.textEdited.connect(lambda: self.changed.emit())
        if isinstance(field, QComboBox):
            field.activated.connect(lambda: self.changed.emit())

    def refill(self) -> None:
        """Offer the project's categories and splits. The category is the one being drawn, if it has exemplars."""
        session = self._session
        boxed, drawn = count_by_category(session.project)
        drawn = drawn or boxed
        chosen = self._editor.category_id
        choices = [(category.name, category.id) for category in session.categories.values()]
        if self.detector.isChecked() and len(choices) > 1:
            choices.append(("All categories", _ALL))
            drawn = boxed | {_ALL: 0}
            chosen = _ALL if self.category.currentData() == _ALL else chosen
        widgets.fill(self.category, choices, chosen if chosen in drawn else next(iter(drawn), chosen))
        self.source.setItemText(0, "Drawn, and sampled" if self.detector.isChecked() else _SOURCES["drawn"][0])
        held_out = " and ".join(split for split in session.splits if split in HELD_OUT)
        usual = (
            f"All but {held_out}"
            if held_out and any(image.split not in HELD_OUT for image in session.images.values())
            else "All"
        )
        widgets.fill(
            self.split,
            [(usual, None), *((f"Split: {split}", split) for split in session.splits)],
            self.split.currentData(),
        )
        extensible = session.model is not None and session.model.origin is None
        self._basic.setRowVisible(self.add, extensible)
        self.add.setChecked(self.add.isChecked() and extensible)
        self.changed.emit()

    @property
    def tunable(self) -> bool:
        """Whether the form describes a new model of one category, by a method that has ν, β and λ."""
        return (
            METHODS[str(self._value("method"))].trainer == "cone"
            and not self.add.isChecked()
            and bool(self._category())
        )

    def take(self, settings: Settings) -> None:
        """Fill in ν, β and λ."""
        for name in ("nu", "beta", "sparsity"):
            if isinstance(field := self.fields[name], QLineEdit):
                field.setText(str(getattr(settings, name)))
        self.advanced.setChecked(True)
        self.changed.emit()

    @property
    def _lacks_weights(self) -> bool:
        """Whether a new model is to be on the pretrained network, which is not on this computer."""
        return self.features.currentData() == PRETRAINED and not self.add.isChecked() and not has_weights()

    def _notice_weights(self) -> None:
        """Let training start if the download that it waited for has finished."""
        if not self.get_weights.isHidden() and not self._lacks_weights:
            self.changed.emit()

    def _chosen_features(self) -> str:
        """Return the features to ask for, in such a way that training downloads nothing."""
        if self._lacks_weights:
            raise GmmexError("The pretrained network is not on this computer. Download it under Advanced.")
        if not has_weights():
            return HOG_ONLY
        return AUTO if self.add.isChecked() else self.features.currentData()

    def _category(self) -> str | None:
        return self.category.currentText() if self.category.currentData() else None

    def _value(self, name: str) -> object:
        """Read one setting from its field. An empty field means the default."""
        field = self.fields[name]
        option = OPTIONS[name]
        if isinstance(field, QComboBox) and not field.isEditable():
            return field.currentData()
        text = (field.text() if isinstance(field, QLineEdit) else field.currentText()).strip()
        return (
            option.parse(text.replace(self.locale().decimalPoint(), "."), option.label)
            if text
            else getattr(Settings, name)
        )

    def _refresh(self) -> None:
        """Show the fields, notes and default values that suit the current choices."""
        method = str(self._value("method"))
        source = self.source.currentData()
        self._method_note.setText(METHODS[method].summary)
        for name, default in vars(Settings(method).resolved()).items():
            if isinstance(field := self.fields[name], QLineEdit):
                field.setPlaceholderText(str(default))
        self._detector_note.setText(DETECTORS[self.detector_method.currentData()].summary)
        for row in (self.detector_method, self._detector_note):
            self._basic.setRowVisible(row, self.detector.isChecked())
        self._basic.setRowVisible(self.count, source != "drawn")
        self.count.setPlaceholderText(str(_SOURCES[source][1]))
        self._features_note.setText(_FEATURES[self.features.currentData()][1])
        self._advanced_rows.setRowVisible(self.get_weights, self._lacks_weights)
        own_fields = self.name, self.category, self.split, self.features, *self.fields.values()
        for widget in (*own_fields, self._method_note, self._features_note):
            widget.setEnabled(not self.add.isChecked())
        adding = self._session.model if self.add.isChecked() else None
        self.name.setPlaceholderText(adding.name if adding else self._session.free_name(self._category() or "model"))

    def request(self) -> TrainRequest:
        """Make the request that the form describes. Raises `GmmexError` if a field cannot be read."""
        source = self.source.currentData()
        model = self._session.model
        how_many = self.count.text().strip() or str(_SOURCES[source][1])
        counts = {} if source == "drawn" else {source: _COUNT.parse(how_many, _COUNT.label)}
        counts["detector"] = self.detector_method.currentData() if self.detector.isChecked() else None
        counts["features"] = self._chosen_features()
        if model and self.add.isChecked():
            return TrainRequest(model.name, model.settings, model.category.name, model.split, add=True, **counts)
        values: dict[str, Any] = {setting: self._value(setting) for setting in OPTIONS}
        name = self.name.text().strip() or self.name.placeholderText()
        return TrainRequest(name, Settings(**values), self._category(), self.split.currentData(), **counts)
