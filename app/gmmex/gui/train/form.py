"""The form that says what to train. Its settings come from the engine's own table."""

from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QToolButton, QWidget

from gmmex.gui import theme, widgets
from gmmex.gui.editor import Editor
from gmmex.gui.session import Session
from gmmex.records import HELD_OUT
from gmmex.store import labels
from gmmex.wording import counted
from gmmex.workflows.request import TrainRequest
from gmmex.workflows.selection import training_images
from gmmex_core.errors import GmmexError
from gmmex_core.settings import METHODS, OPTIONS, Settings


class TrainForm(QWidget):
    changed = Signal()

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__()
        self._session, self._editor = session, editor
        self.name, self.category, self.split = QLineEdit(), widgets.combo(), widgets.combo()
        self.fields: dict[str, QLineEdit | QComboBox] = {}
        self._method_note = widgets.label(role="muted", wrap=True)
        basic, advanced = QFormLayout(), QFormLayout()
        for text, field in (("Model name", self.name), ("Category", self.category), ("Images", self.split)):
            self._add_row(basic, text, field)
        for name, option in OPTIONS.items():
            made: QLineEdit | QComboBox
            if option.number:
                made = QLineEdit()
            else:
                made = widgets.combo()
                own = [("The method's own", None)] * (getattr(Settings, name) is None)
                widgets.fill(made, [*own, *((choice, choice) for choice in option.choices)], getattr(Settings, name))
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
        self.category.activated.connect(lambda: editor.choose_category(self.category.currentData()))

    def _add_row(self, form: QFormLayout, text: str, field: QLineEdit | QComboBox, tip: str = "") -> None:
        title = widgets.label(text)
        title.setMinimumWidth(self.fontMetrics().horizontalAdvance("Reconstruction β"))
        title.setMinimumHeight(self.name.sizeHint().height() + theme.SMALL)
        for each in (title, field):
            each.setToolTip(widgets.tooltip(tip) if tip else "")
        form.addRow(title, field)
        (field.textEdited if isinstance(field, QLineEdit) else field.activated).connect(lambda: self.changed.emit())

    def refill(self) -> None:
        """Offer the project's categories and splits. The category is the one being drawn, if it has exemplars."""
        session = self._session
        with session.project.reading() as db:
            drawn = labels.counts_by(db, "category_id")[1]
        chosen = self._editor.category_id
        choices = [(each.name, each.id) for each in session.categories.values()]
        widgets.fill(self.category, choices, chosen if chosen in drawn else next(iter(drawn), chosen))
        held_out = " and ".join(split for split in session.splits if split in HELD_OUT)
        usual = (
            f"All but {held_out}"
            if held_out and any(i.split not in HELD_OUT for i in session.images.values())
            else "All"
        )
        widgets.fill(
            self.split, [(usual, None), *((f"Split: {s}", s) for s in session.splits)], self.split.currentData()
        )
        self.changed.emit()

    def _value(self, name: str) -> object:
        field, option = self.fields[name], OPTIONS[name]
        if isinstance(field, QComboBox):
            return field.currentData()
        if not field.text().strip():
            return getattr(Settings, name)
        return option.parse(field.text().replace(self.locale().decimalPoint(), "."), option.label)

    def request(self) -> tuple[TrainRequest, str]:
        """What is asked for, with a line that describes it. Raises `GmmexError` if it could not be trained."""
        session = self._session
        method = str(self._value("method"))
        self._method_note.setText(METHODS[method].summary)
        for name, default in vars(Settings(method).resolved()).items():
            if isinstance(field := self.fields[name], QLineEdit):
                field.setPlaceholderText(str(default))
        chosen = {image.id for image in training_images(list(session.images.values()), self.split.currentData())}
        category = session.categories.get(self.category.currentData())
        with session.project.reading() as db:
            counts = labels.counts_by(db, "image_id", category_id=category.id if category else 0)
        objects, exemplars = (sum(count for image, count in each.items() if image in chosen) for each in counts)
        if category is None or not counts[1]:
            raise GmmexError("Draw an exemplar first: in Annotate, press E and drag a box round a part.")
        if not exemplars:
            raise GmmexError("The exemplars are on other images than these. Choose their split, or draw one here.")

        taken = {model.name for model in session.models}
        free = (f"{category.name} {number}" for number in range(1, len(taken) + 2))
        self.name.setPlaceholderText(next(name for name in free if name not in taken))
        name = self.name.text().strip() or self.name.placeholderText()
        values: dict[str, Any] = {each: self._value(each) for each in OPTIONS}
        found_in = counted(objects, "object box") if objects else "no object boxes"
        text = f"{counted(exemplars, 'exemplar')}, {counted(len(chosen), 'image')}, {found_in}."
        text += " This replaces the model of that name." * (name in taken)
        return TrainRequest(name, Settings(**values), category.name, self.split.currentData()), text
