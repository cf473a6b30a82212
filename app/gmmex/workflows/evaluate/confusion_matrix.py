"""The confusion matrix of a detector or a set, and the ways to write it out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmex.wording import counted
from gmmex.workflows.tables import Table

MISSED, BACKGROUND = "missed", "background"
MAX_IN_A_GRID = 20  # categories; with more, a list of the mistakes is easier to read
_MAX_LISTED = 20
_LINE_WIDTH = 120


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """How many objects of each category (rows) were detected as each (columns), at the default thresholds."""

    categories: list[str]
    counts: np.ndarray  # with one more row for the background, and one more column for what was missed
    images: int

    @property
    def row_names(self) -> list[str]:
        return [*self.categories, BACKGROUND]

    @property
    def column_names(self) -> list[str]:
        return [*self.categories, MISSED]

    def describe(self, as_list: bool = False) -> str:
        """Say in one sentence how to read the matrix, or the list of its mistakes."""
        subject = "The commonest mistakes" if as_list else "Rows are labels and columns are detections"
        thresholds = "thresholds" if len(self.categories) > 1 else "threshold"
        return f"{subject}, in {counted(self.images, 'image')} at the default {thresholds}."

    def shares(self) -> np.ndarray:
        """Return each cell's share of its row's objects. The background's cells are shares of their columns."""
        shares = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        shares[-1] = self.counts[-1] / np.maximum(self.counts.sum(axis=0), 1)
        return shares

    def table(self) -> Table:
        rows = [[name, *row] for name, row in zip(self.row_names, self.counts.tolist(), strict=True)]
        return Table(("label", *self.column_names), rows)

    def mistakes(self, most: int | None = None) -> Table:
        """Tabulate the cells off the diagonal that are not zero, the largest first."""
        rows, columns = np.nonzero(self.counts * ~np.eye(len(self.counts), dtype=bool))
        order = np.argsort(-self.counts[rows, columns], kind="stable")[:most]
        labels, detections = self.row_names, self.column_names
        cells = zip(rows[order].tolist(), columns[order].tolist(), strict=True)
        return Table(
            ("label", "detected as", "count"),
            [(labels[row], detections[column], int(self.counts[row, column])) for row, column in cells],
        )

    def record(self) -> dict[str, Any]:
        """Return the matrix for writing as JSON."""
        return {
            "rows": self.row_names,
            "columns": self.column_names,
            "counts": self.counts.tolist(),
            "images": self.images,
        }

    def lines(self) -> list[str]:
        """Return the matrix as text. Columns are numbered if their names are too wide, and a large one is a list."""
        if len(self.categories) > MAX_IN_A_GRID:
            return [self.describe(as_list=True), *self.mistakes(_MAX_LISTED).lines()]
        rows = [[cell or "." for cell in row] for row in self.table().rows]
        lines = Table(("", *self.column_names), rows).lines()
        if max(map(len, lines)) > _LINE_WIDTH:
            numbers = [str(number) for number in range(1, len(rows))]
            for number, row in zip([*numbers, ""], rows, strict=True):
                row[0] = f"{number:>2} {row[0]}"
            lines = Table(("", *numbers, MISSED), rows).lines()
        return [self.describe(), *lines]
