"""Where a prediction differs from the truth on a plane: what it missed, and what it added."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._render.planes.painting import tint

COLOURS = {"missed": "#56b4e9", "added": "#e69f00"}
"""Okabe and Ito's sky blue and orange, which stay apart in every common kind of colour blindness."""
_STRONG, _FAINT = 0.85, 0.35
_NO_ROW = -1

Sampled = Sequence[tuple[Array, Mapping[int, int]]]
"""For each volume of a mask, its values on the plane, and the row of the scores that each value counts in."""


def paint_mistakes(picture: Array, truth: Sampled, prediction: Sampled, chosen: int | None) -> None:
    """Colour the mistakes. Those of the `chosen` row lie on top, and the others are then faint."""
    true, predicted = ([_rows(*volume) for volume in mask] for mask in (truth, prediction))
    wrong = {"missed": _lacking(true, predicted), "added": _lacking(predicted, true)}
    # Where one label stands in another's place, the pixel is both. It counts as added.
    is_free = np.ones(picture.shape[:2], bool)
    passes = [(None, _STRONG)] if chosen is None else [(chosen, _STRONG), (None, _FAINT)]
    for row, opacity in passes:
        for kind in ("added", "missed"):
            found = [rows != _NO_ROW if row is None else rows == row for rows in wrong[kind]]
            pixels = is_free & np.logical_or.reduce(found)
            tint(picture, pixels, COLOURS[kind], opacity)
            is_free &= ~pixels


def _rows(values: Array, row_of: Mapping[int, int]) -> Array:
    """Replace each value by its row. Labels come in long runs, so only the start of each is looked up."""
    flat = values.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    present, which = np.unique(flat[starts], return_inverse=True)
    rows = np.array([row_of.get(value, _NO_ROW) for value in present.tolist()], np.int32)
    return np.repeat(rows[which], np.diff(starts, append=flat.size)).reshape(values.shape)


def _lacking(ours: list[Array], theirs: list[Array]) -> list[Array]:
    """Keep, of our rows, only the pixels at which the other mask does not have the same."""
    return [np.where(np.logical_or.reduce([rows == one for one in theirs]), _NO_ROW, rows) for rows in ours]
