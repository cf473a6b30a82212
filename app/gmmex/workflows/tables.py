"""Tables of results, and how they are written out."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from gmmex_core.runtime.atomic_files import replacing

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows of results under named columns."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def records(self) -> list[dict[str, Cell]]:
        """Return each row as a dictionary by column name."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def turned(self, corner: str) -> "Table":
        """Return the table with its rows as columns. `corner` heads the column of the old columns' names."""
        titles, *rows = zip(self.columns, *self.rows, strict=True)
        return Table((corner, *map(str, titles[1:])), rows)

    def lines(self) -> list[str]:
        """Return the table as lines of text, in aligned columns."""
        cells = [["" if cell is None else str(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]

    def save(self, path: Path) -> None:
        save_csv(path, self.columns, self.rows)


def save_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write a CSV file for spreadsheets: it is marked as UTF-8, and no text in it is taken for a formula."""

    def safe(cell: Cell) -> Cell:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(map(safe, row) for row in chain([columns], rows))
