"""Kernels and matrices as people type or paste them."""

import math
import re
import unicodedata

import numpy as np

from napari_interp._kernels.arrays import Array

MAX_CHARACTERS = 2**20
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"


def parse_array(text: str, what: str) -> Array:
    """A 3-D array from rows of numbers, or from nested brackets as Python, NumPy and PyTorch print them."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"the {what} has {len(text)} characters, and the limit is {MAX_CHARACTERS}; use a .npy file"
        )
    clean = unicodedata.normalize("NFKC", text).translate(
        {0xFEFF: "", 0x2212: "-", 0x2013: "-", 0x2044: "/", ord('"'): ""}
    )
    clean = _unbracketed(
        "\n".join(line.partition("#")[0].strip(" ") for line in clean.splitlines()).strip(), what
    )
    # Rows on lines of their own leave the semicolon to part the columns, as in a spreadsheet.
    columns = "\n" in clean and bool(re.search(r";[ \t]*[^\s;|]", clean))
    if not columns:
        clean = re.sub(r";[ \t]*\n?", "\n", _checked_semicolons(clean, what))
    planes = [
        [_row(line, what, columns) for line in part.splitlines() if line.strip(" \t,;")]
        for part in re.split(r"\||\n[ \t,;]*\n", clean)
    ]
    return _stacked([plane for plane in planes if plane], what)


def _unbracketed(text: str, what: str) -> str:
    if "[" not in text and "]" not in text:
        return text
    found = re.fullmatch(r"(?:[\w.]+\()?\s*(\[.*\])\s*(?:,\s*dtype=[\w.]+)?\s*\)?;?", text, re.DOTALL)
    if not found or text.count("[") != text.count("]") or re.search(r"\]\s*\]\s*\][\s,]*\[", text):
        raise ValueError(
            f"the {what} must be numbers in up to three levels of matching brackets, with nothing after them"
        )
    inner = found[1]
    if inner.count("[") > 1:
        inner = re.sub(r"\][\s,]*\[", "\n", re.sub(r"\][\s,]*\][\s,]*\[\s*\[", "|", " ".join(inner.split())))
    return inner.replace("[", "").replace("]", "").strip()


def _checked_semicolons(text: str, what: str) -> str:
    if re.fullmatch(rf"{_NUMBER}(?:\s*;[ \t]*{_NUMBER})+;?", text):
        raise ValueError(
            f"the {what} {text[:40]!r} could be a row or a column; use spaces for a row, "
            "or new lines for a column"
        )
    return text


def _row(line: str, what: str, semicolons: bool) -> list[float]:
    line = re.sub(r" ?/ ?", "/", line.strip(" \t,;"))
    if semicolons or "\t" in line:
        cells = [cell.strip() for cell in line.split(";" if semicolons else "\t")]
        if any(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in cells):
            raise ValueError(
                f"in {line[:40]!r} of the {what}, a comma could mark decimals or thousands; "
                "use a point or leave it out"
            )
        return [_number(cell.strip(",").replace(",", "."), line, what) for cell in cells]
    if re.search(r"\d,\d", line) and re.search(r"[\d.]\s+[-+\d.]|\d,0\d|, ", line):
        raise ValueError(
            f"in {line[:40]!r} of the {what}, a comma could mark decimals or part numbers; "
            "write 0.5 with a point"
        )
    return [_number(cell, line, what) for cell in re.split(r"\s*,\s*|\s+", line)]


def _number(cell: str, line: str, what: str) -> float:
    if re.fullmatch(rf"{_NUMBER}(?:/{_NUMBER})?", cell) and len(cell) < 100:
        top, _, bottom = cell.partition("/")
        if float(bottom or 1) and math.isfinite(value := float(top) / float(bottom or 1)):
            return value
    shown = repr(cell[:20]) if cell else "an empty place"
    raise ValueError(
        f"{shown} in {line[:40]!r} of the {what} is not a finite number; write it like -1, 0.25 or 1/9"
    )


def _stacked(planes: list[list[list[float]]], what: str) -> Array:
    if not planes:
        raise ValueError(f"the {what} is empty; type rows of numbers, such as '1 2 1; 2 4 2; 1 2 1'")
    if len(widths := sorted({len(row) for plane in planes for row in plane})) > 1:
        raise ValueError(
            f"the rows of the {what} hold {' and '.join(map(str, widths))} numbers; make them equal"
        )
    if len(heights := sorted(set(map(len, planes)))) > 1:
        raise ValueError(
            f"the slices of the {what} hold {' and '.join(map(str, heights))} rows; "
            "a blank line or | starts a slice"
        )
    return np.array(planes)


def parse_matrix(text: str) -> Array:
    """A 4x4 matrix from three or four rows of four, or from 12 or 16 numbers in one row."""
    found = parse_array(text, "matrix")
    if found.size not in (12, 16) or found.shape[-1] not in (4, found.size):
        raise ValueError(
            f"the matrix has {found.size // found.shape[-1]} rows of {found.shape[-1]}; give 3 or 4 rows of 4"
        )
    return np.vstack([found.reshape(-1, 4), [0, 0, 0, 1]])[:4]
