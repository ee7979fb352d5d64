"""Save a table as a CSV file that a spreadsheet opens as it was meant."""

import csv
import re
from typing import TYPE_CHECKING

from napari_interp._io.atomic import replacing
from napari_interp._io.errors import PathLike

if TYPE_CHECKING:
    import pandas as pd

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_FORMULA = re.compile(r"\s*[=+\-@#'\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
"""The starts of a formula or an error value, and the apostrophe, so that one can always be taken off."""
_VALUE = re.compile(rf"(?=.*\d)([\W\d]|e|am|pm|{_MONTH})++|\s*(true|false)\s*", re.IGNORECASE | re.DOTALL)
"""What would be read as a number, a date, a time or a truth value, even within quotes."""
_COLOUR = re.compile("#[0-9a-f]{6}")


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run or convert."""
    if not isinstance(cell, str) or _COLOUR.fullmatch(cell):
        return cell
    return f"'{cell}" if _FORMULA.match(cell) or _VALUE.fullmatch(cell) else cell


def write_table(frame: "pd.DataFrame", path: PathLike) -> None:
    """Write the whole file or none of it. Numbers keep every digit, and NaN is an empty cell."""
    guarded = frame.astype(object).map(_as_text).rename(columns=_as_text)
    with replacing(path) as partial:
        # Without a byte order mark, Excel would not take the file for UTF-8.
        guarded.to_csv(
            partial,
            index=False,
            encoding="utf-8-sig",
            errors="replace",
            quoting=csv.QUOTE_NONNUMERIC,
            lineterminator="\r\n",
            compression=None,
        )
