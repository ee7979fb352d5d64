"""Kernels and matrices as people type or paste them. Every pattern here takes linear time."""

import math
import re

import numpy as np

from napari_interp._core.arrays import Array

Planes = list[list[list[float]]]

MAX_CHARACTERS = 2**20
_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
_FRACTION = re.compile(rf"{_NUMBER}(?:/{_NUMBER})?")
# Not NFKC, which would turn 1½ into 11/2 and 2² into 22.
_PLAIN = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2212\u2013", "-")
    | dict.fromkeys('\ufeff\u200b"\u201c\u201d', "")
)


def parse_array(text: str, what: str) -> Array:
    """A 3-D array from rows of numbers, or from nested brackets as Python, NumPy and PyTorch print them."""
    return _stacked(_planes(text, what), what)


def array_text(array: Array) -> str:
    """Write a 3-D array so that `parse_array` gives back exactly its numbers."""
    slices = [
        [" ".join(repr(number + 0).removesuffix(".0") for number in row) for row in rows]
        for rows in array.tolist()
    ]
    return "\n\n".join(map("\n".join, slices))


def _plain(text: str, what: str) -> str:
    """Return the text without comments or a Markdown fence. A spreadsheet's #N/A is no comment."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"the {what} has {len(text)} characters, and the limit is {MAX_CHARACTERS}; use a .npy file"
        )
    lines = [line.strip(" ") for line in text.translate(_PLAIN).replace("\r\r\n", "\n").splitlines()]
    kept = [line for line in lines if not re.match(r"#(?: |$)|```\w*$", line)]
    return "\n".join(line.partition("# ")[0].rstrip(" ") for line in kept).strip()


def _planes(text: str, what: str) -> Planes:
    clean = _plain(text, what)
    if "[" in clean or "]" in clean:
        clean = _unbracketed(clean, what)
    elif re.fullmatch(r"[+-]?\d+,\d+(?:[\s;|]+[+-]?\d+,\d+)*", clean) and not _is_sheet(clean):
        raise _comma_error(clean, what)
    if re.search(r"^\||\|$|\|\s*\|", clean):
        raise ValueError(f"the {what} has an empty slice; | parts slices, and spaces part numbers")
    is_sheet = _is_sheet(clean)
    if not is_sheet:
        clean = re.sub(r";[ \t]*\n?", "\n", _checked_semicolons(clean, what))
    planes = [
        [_row(line, what, is_sheet) for line in part.splitlines() if line.strip(" \t,;")]
        for part in re.split(r"\||\n[ \t,;]*\n", clean)
    ]
    return [plane for plane in planes if plane]


def _is_sheet(text: str) -> bool:
    """Whether lines are the rows, and tabs or semicolons alone part the numbers, as from a spreadsheet."""
    if re.search(r"[\d.],? +[-+\d.]", text):
        return False
    has_tabs = re.search(r"[\d.,] *\t[ \t]*[^\s|]", text)
    has_semicolons = "\n" in text and re.search(r"; *[^\s;|]", text)
    return bool(has_tabs or has_semicolons)


def _unbracketed(text: str, what: str) -> str:
    start, stop = text.find("["), text.rfind("]") + 1
    inner = text[start:stop]
    if inner.count("[") > 1:
        inner = re.sub(r"\][ ,]*\][ ,]*\[ ?\[", "|", " ".join(inner.split()))
        inner = re.sub(r"\][ ,]*\[", "\n", inner)
    inner = inner.lstrip("[ \t\n").rstrip("], \t\n")
    # Around the brackets there may be a name and a call, as in `kernel = np.array([...], dtype=float)`.
    starts_well = re.fullmatch(r"(?:[\w.]+ ?= ?)?(?:[\w.]+\(\s*)?", text[: max(start, 0)])
    ends_well = re.fullmatch(r"(?:,?dtype=[\w.']+)?\)?;?", "".join(text[stop:].split()))
    are_matched = text.count("[") == text.count("]") and "[" not in inner and "]" not in inner
    if not (starts_well and ends_well and are_matched):
        raise ValueError(
            f"the {what} must be numbers in up to three levels of matching brackets, with nothing after them"
        )
    # In brackets a comma always parts numbers.
    return inner.replace(",", ", ")


def _checked_semicolons(text: str, what: str) -> str:
    cells = text.rstrip(";").split(";")
    if len(cells) > 1 and "\n" not in text and all(_FRACTION.fullmatch(cell.strip()) for cell in cells):
        raise ValueError(
            f"the {what} {text[:40]!r} could be a row or a column; use spaces for a row, "
            "or new lines for a column"
        )
    return text


def _comma_error(line: str, what: str) -> ValueError:
    return ValueError(
        f"in {line[:40]!r} of the {what}, a comma could mark decimals or thousands, or part two numbers; "
        "write 0.5 with a point, and put spaces between numbers"
    )


def _row(line: str, what: str, is_sheet: bool) -> list[float]:
    line = re.sub(r" ?/ ?", "/", line.strip(" \t,;"))
    if is_sheet:
        cells = [cell.strip(" ,") for cell in re.split(r";\t?|\t", line)]
        if any(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in cells):
            raise _comma_error(line, what)
        return [_number(cell.replace(",", "."), line, what) for cell in cells]
    if re.search(r"\d,\d", line) and re.search(r"\s|\d,0\d", line):
        raise _comma_error(line, what)
    return [_number(cell.strip(), line, what) for cell in line.split("," if "," in line else None)]


def _number(cell: str, line: str, what: str) -> float:
    if len(cell) < 100 and _FRACTION.fullmatch(cell):
        top, _, bottom = cell.partition("/")
        if float(bottom or 1) and math.isfinite(value := float(top) / float(bottom or 1)):
            return value
    shown = repr(cell[:20]) if cell else "an empty place"
    raise ValueError(
        f"{shown} in {line[:40]!r} of the {what} is not a finite number; write it like -1, 0.25 or 1/9"
    )


def _stacked(planes: Planes, what: str) -> Array:
    if not any(planes):
        raise ValueError(f"the {what} is empty; type numbers, with a new line or ; between rows")
    if len(widths := sorted({len(row) for plane in planes for row in plane})) > 1:
        raise ValueError(
            f"the rows of the {what} hold from {widths[0]} to {widths[-1]} numbers; make them equal"
        )
    if len(heights := sorted(set(map(len, planes)))) > 1:
        raise ValueError(
            f"the slices of the {what} hold from {heights[0]} to {heights[-1]} rows; "
            "a blank line or | starts a slice"
        )
    return np.array(planes)


def _all_rows(text: str, what: str) -> Array:
    """Return a 2-D array of every row, whatever parts them."""
    return _stacked([[row for plane in _planes(text, what) for row in plane]], what)[0]


def parse_matrix(text: str) -> Array:
    """A 4x4 matrix from three or four rows of four, or from 16 numbers in one row."""
    matrix = _all_rows(text, "matrix")
    rows, width = matrix.shape
    # Twelve in a row are left out: ITK lists the translation last, and others end each row with it.
    if (rows, width) not in ((3, 4), (4, 4), (1, 16)):
        raise ValueError(f"the matrix is {rows} x {width}; give 3 or 4 rows of 4 numbers")
    return np.vstack([matrix.reshape(-1, 4), [0, 0, 0, 1]])[:4]


def parse_pairs(text: str) -> Array:
    """Rows of six numbers: a fixed point and its moving point."""
    what = "list of landmarks"
    pairs = _all_rows(text, what)
    if pairs.shape[1] != 6:
        raise ValueError(
            f"the rows of the {what} hold {pairs.shape[1]} numbers; give a fixed x, y, z and a moving one"
        )
    return pairs
