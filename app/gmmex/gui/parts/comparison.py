"""Parts side by side: those that are selected, or one as each of the other methods would train it."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.part_pictures import weights_of
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex_core.parts.part import Part

_NEIGHBOURS = 5
_SIDE = 92


class Comparison(QWidget):
    """A row for each part, with its exemplar, picture, weights and first positives."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._job: Job | None = None
        self.others = widgets.button("Train it by the other methods", "compare-horizontal", self._train_others)
        self.rows = TileView(session.pictures, self._describe, QSize((_NEIGHBOURS + 3) * (_SIDE + 2), _SIDE))
        hint = widgets.ElidedLabel("muted")
        hint.setText("Or Ctrl+click several parts in the gallery.")
        self.setLayout(widgets.column(theme.GAP, widgets.row(theme.SMALL, self.others, hint, grow=hint), self.rows))
        self._shown: list[Part] = []

    def _describe(self, row: tuple[str, Part]) -> TileContent:
        """Describe the row of one part under a title."""
        session = self._session
        title, part = row
        crops = [session.crop(match.image, match.box, match.mirrored) for match in part.positives[: _NEIGHBOURS + 1]]
        pictures = [session.exemplar_of(part), session.picture_of(part), weights_of(session, part, 0), *crops[1:]]
        notes = [title, "picture", "weights", *(f"positive {rank}" for rank in range(2, len(crops) + 1))]
        return TileContent(pictures, title, tip=f"Margin {part.margin:.2f}", notes=notes, places=_NEIGHBOURS + 3)

    def show_parts(self, indices: list[int]) -> None:
        """Show the current model's parts that have these numbers."""
        chosen = [self._session.parts[index] for index in indices]
        if chosen != self._shown:
            if self._job:
                self._job.drop()
            self._shown = chosen
            self.rows.set_items([(f"Part {index}", part) for index, part in zip(indices, chosen, strict=True)])
            self.others.setEnabled(len(chosen) == 1 and chosen[0].exemplar is not None)

    def _train_others(self) -> None:
        """Train the shown part by each other method, and add a row as each is finished."""
        session = self._session
        model = self._session.model
        (part,) = self._shown
        assert model is not None

        def work(job: Job) -> None:
            from gmmex.workflows.models.method_comparison import under_other_methods

            for row in under_other_methods(session.project, model, part, job.progress):
                job.post(lambda row: self.rows.set_items([*self.rows.items, row]), row)

        self.rows.set_items([(model.settings.method, part)])
        self._job = session.jobs.start(self, work, title="Comparing", cancellable=True, replaces=self)
