"""Renaming, recolouring and merging a category, and naming its keypoints."""

from dataclasses import replace

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QLineEdit, QPlainTextEdit, QWidget

from gmmex.formats.reading import clean_name
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.dialogs import FormDialog
from gmmex.gui.common.history import History
from gmmex.gui.common.session import Session
from gmmex.records import Category
from gmmex.workflows.dataset.edits import Edit, MergeCategories, SetCategory


class CategoryDialog(FormDialog):
    """The dialog that edits one category, or merges it into another."""

    def __init__(self, parent: QWidget, session: Session, history: History, category: Category) -> None:
        super().__init__(parent, "Category")
        self._session = session
        self._history = history
        self._category = category
        self.name = QLineEdit(category.name)
        self.keypoints = QPlainTextEdit("\n".join(category.keypoints))
        self.keypoints.setPlaceholderText("One name a line, in the order of placing")
        self.keypoints.setTabChangesFocus(True)
        self.colour = widgets.combo()
        self.merge = widgets.combo(20)
        self._offer_colours(theme.category_colour(category))
        others = [(f"Into {other.name}", other.id) for other in session.categories.values() if other != category]
        widgets.fill(self.merge, [("No", None), *others], None)
        self.add_rows({"Name": self.name, "Colour": self.colour, "Keypoints": self.keypoints, "Merge": self.merge})
        self.colour.activated.connect(self._choose_colour)
        self.merge.activated.connect(self._check)
        self.name.textEdited.connect(self._check)
        self._check()

    def _offer_colours(self, current: QColor) -> None:
        """List the palette's colours, with the current one chosen."""
        colours = {code: name for name, code in theme.CATEGORY_COLOURS.items()}
        colours.setdefault(current.name(), current.name())
        widgets.fill(self.colour, [*((name, code) for code, name in colours.items()), ("Other…", None)], current.name())
        for index, code in enumerate(colours):
            self.colour.setItemIcon(index, theme.icon("square-rounded", code))

    def _choose_colour(self) -> None:
        """Open the colour picker if "Other…" was chosen."""
        if self.colour.currentData() is None:
            chosen = QColorDialog.getColor(old := theme.category_colour(self._category), self)
            self._offer_colours(chosen if chosen.isValid() else old)

    def _check(self) -> None:
        """Say what the dialog would do, or why it cannot."""
        name = clean_name(self.name.text())
        merging = self.merge.currentData() is not None
        for field in (self.name, self.colour, self.keypoints):
            field.setEnabled(not merging)
        if merging:
            self.say(f"Its boxes and models move there, and '{self._category.name}' is removed. This can be undone.")
        elif not name or any(
            other.name == name and other != self._category for other in self._session.categories.values()
        ):
            self.say(
                "Another category has that name. Merge into it, or choose another." if name else "It needs a name.",
                ready=False,
            )
        else:
            self.say("A keypoint that some object has stays, even if its line is removed.")

    def accept(self) -> None:
        """Store the merge or the changes, as one edit."""
        category = self._category
        names = tuple(dict.fromkeys(filter(None, map(clean_name, self.keypoints.toPlainText().splitlines()))))
        changed = replace(category, name=clean_name(self.name.text()), keypoints=names)
        if self.colour.currentData() != theme.category_colour(category).name():
            changed = replace(changed, colour=self.colour.currentData())
        super().accept()
        if (target := self.merge.currentData()) is not None:
            self._history.commit(Edit("merge", [MergeCategories(category.id, target)]))
        elif changed != category:
            self._history.commit(Edit("category edit", [SetCategory(changed)]))
