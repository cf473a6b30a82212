"""Putting images into splits, by hand or at random."""

from collections import Counter
from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QSpinBox, QWidget

from gmmex.formats.reading import clean_name
from gmmex.gui.common import widgets
from gmmex.gui.common.dialogs import FormDialog
from gmmex.gui.common.history import History
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import HELD_OUT
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit, SetImages
from gmmex.workflows.dataset.splitting import random_splits
from gmmex_core.errors import GmmexError


class SplitDialog(FormDialog):
    """The dialog that puts the listed or the selected images into splits."""

    def __init__(
        self, parent: QWidget, session: Session, history: History, shown: Sequence[int], selected: Sequence[int]
    ) -> None:
        super().__init__(parent, "Assign splits")
        self._session = session
        self._history = history
        self._scopes = {"shown": shown, "selected": selected}
        self.scope = widgets.combo(22)
        self.way = widgets.combo()
        self.split = widgets.combo()
        scopes = [
            (f"{counted(len(ids), 'image')} {name} in the list", name) for name, ids in self._scopes.items() if ids
        ]
        widgets.fill(self.scope, scopes, "selected" if len(selected) > 1 else "shown")
        widgets.fill(self.way, [("At random", True), ("All to one split", False)], len(selected) <= 1)
        widgets.fill(self.split, [(name, name) for name in dict.fromkeys(["train", *HELD_OUT, *session.splits])], None)
        self.split.setEditable(True)
        self.shares = {name: QSpinBox(suffix="%", maximum=100, value=20 if name == "test" else 0) for name in HELD_OUT}
        self.add_rows(
            {"Images": self.scope, "How": self.way, "Split": self.split}
            | {name.title(): box for name, box in self.shares.items()}
        )
        for signal in (
            self.scope.activated,
            self.way.activated,
            self.split.editTextChanged,
            *(box.valueChanged for box in self.shares.values()),
        ):
            signal.connect(self._check)
        self._scenes: dict[int, str] | None = None
        self._check()
        images = [session.images[image] for image in dict.fromkeys([*shown, *selected])]

        def find_scenes(job: Job) -> dict[int, str]:
            from gmmex.workflows.dataset.near_copies import scenes_of

            return scenes_of(session.project, images)

        session.jobs.start(self, find_scenes, self._take_scenes)

    def _splits(self) -> Mapping[int, str | None]:
        """Return the split that each image would get. Raises `GmmexError` if that cannot be said yet."""
        ids = self._scopes[self.scope.currentData()]
        if not self.way.currentData():
            return dict.fromkeys(ids, clean_name(self.split.currentText()) or None)
        if self._scenes is None:
            raise GmmexError("Looking for near-copies, which must stay in one split…")
        scenes = {image: self._scenes[image] for image in ids}
        return random_splits(scenes, self.shares["val"].value(), self.shares["test"].value(), 0)

    def _take_scenes(self, scenes: dict[int, str]) -> None:
        self._scenes = scenes
        self._check()

    def _check(self) -> None:
        """Say how many images would go to each split, or why none can."""
        self.form.setRowVisible(self.split, not self.way.currentData())
        for box in self.shares.values():
            self.form.setRowVisible(box, self.way.currentData())
        try:
            counts = Counter(self._splits().values())
        except GmmexError as error:
            self.say(str(error), ready=False)
        else:
            self.say(
                ", ".join(f"{count:,} to {split or 'no split'}" for split, count in counts.most_common())
                + ". Training leaves val and test alone."
            )

    def accept(self) -> None:
        splits = self._splits()
        super().accept()
        self._history.commit(Edit("split change", [SetImages("split", splits)]))
