"""Print a table of labels in columns."""

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from napari_interp._measure.columns import TableColumn, column_named
from napari_interp._measure.rows import printable

if TYPE_CHECKING:
    import pandas as pd


def table_lines(frame: "pd.DataFrame", unit: str | None = None, own: Sequence[TableColumn] = ()) -> list[str]:
    """Return the table with units in its headings, text to the left and numbers to the right."""
    aligned = []
    for name, values in frame.items():
        column = column_named(name, own)
        cells = [column.heading(unit), *_cells(column, values.tolist())]
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(cell)) for cell in cells]
        aligned.append([cell + gap if column.is_text else gap + cell for cell, gap in zip(cells, gaps)])
    return ["  ".join(row).rstrip() for row in zip(*aligned)]


def _cells(column: TableColumn, values: list[Any]) -> list[str]:
    if not any(isinstance(value, float) for value in values):
        return [printable(str(value)) for value in values]
    # A column has one number of decimals: two, or as many as show two digits of its largest number.
    # Volumes go by the smallest instead, so that none reads as 0.
    is_volume = column.unit == "mL"
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    size = min(sizes, default=1) if is_volume else max(sizes, default=1)
    needed = 1 - math.floor(math.log10(size)) if size > 1e-12 or is_volume else 0
    decimals = column.decimals or max(needed, 2)
    # A distance is infinite if there is nothing to reach, but the growth of a new label is no figure at all.
    blanks = ("nan",) if column.unit == "mm" else ("nan", "inf", "-inf")
    return ["-" if str(value) in blanks else f"{value:{column.sign}.{decimals}f}" for value in values]


def _width(text: str) -> int:
    """Return the columns that a terminal gives a text. A Chinese or Japanese character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
