"""Fill the closed contours of one slice."""

from collections.abc import Sequence

import numpy as np
from skimage.measure import points_in_poly

from napari_interp._core.arrays import Array

_TOUCHING = 0.02
"""By how many pixels a contour may stray from another that it runs along, and still lie inside it."""


def _crossings(contours: Sequence[Array], height: int) -> tuple[Array, Array]:
    """Return the row and the fractional column of each place where an edge crosses a row of pixel centres."""
    starts = np.concatenate(contours)
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])
    # Every edge runs downwards, so that the two sides of a keyhole's channel cross at the very same columns.
    runs_down = (starts[:, 0] < ends[:, 0])[:, None]
    tops, bottoms = np.where(runs_down, starts, ends), np.where(runs_down, ends, starts)
    first_rows, stop_rows = (np.ceil(end[:, 0]).clip(0, height).astype(int) for end in (tops, bottoms))
    counts = stop_rows - first_rows
    edges = np.repeat(np.arange(len(counts)), counts)
    crossings_before = np.cumsum(counts) - counts
    rows = first_rows[edges] + np.arange(len(edges)) - crossings_before[edges]
    top, span = tops[edges], (bottoms - tops)[edges]
    return rows, top[:, 1] + (rows - top[:, 0]) * span[:, 1] / span[:, 0]


def filled(contours: Sequence[Array], shape: Sequence[int]) -> Array:
    """Mark the pixels whose centres have an odd number of edges to their left.

    That is the exclusive or of the contours, and it makes a hole of a keyhole.
    Each contour is (n, 2) rows and columns.
    """
    # Rounding keeps the last digit of a position from deciding about a centre that lies on an edge.
    rows, columns = _crossings([contour.round(3) for contour in contours], shape[0])
    plane = np.zeros(shape, bool)
    if len(rows):
        columns = np.ceil(columns).clip(0, shape[1]).astype(int)
        top, left = rows.min(), columns.min()
        flips = np.zeros((rows.max() + 1 - top, columns.max() + 1 - left), bool)
        np.logical_xor.at(flips, (rows - top, columns - left), True)
        plane[top : rows.max() + 1, left : columns.max()] = np.logical_xor.accumulate(flips[:, :-1], axis=1)
    return plane


def _lies_in(inner: Array, outer: Array, shape: Sequence[int]) -> bool:
    """Say whether one contour is wholly inside another. Corners alone would miss an edge across a bay."""
    outside = inner
    for nudge in _TOUCHING * np.array([(1, 1), (-1, -1), (1, -1), (-1, 1), (0, 0)]):
        outside = outside[~points_in_poly(outside + nudge, outer)]  # type: ignore[no-untyped-call]
    return not len(outside) and not (filled([inner], shape) & ~filled([outer], shape)).any()


def _nesting(contours: Sequence[Array], shape: Sequence[int]) -> Array:
    """Return a matrix that says of each contour which others it lies in. Of two alike, neither does."""
    lows = np.array([contour.min(axis=0) for contour in contours])
    highs = np.array([contour.max(axis=0) for contour in contours])
    lies_in = ((lows[:, None] >= lows - _TOUCHING) & (highs[:, None] <= highs + _TOUCHING)).all(axis=2)
    np.fill_diagonal(lies_in, False)
    for inner, outer in np.argwhere(lies_in):
        lies_in[inner, outer] = _lies_in(contours[inner], contours[outer], shape)
    return lies_in & ~lies_in.T


def united(contours: Sequence[Array], shape: Sequence[int]) -> Array:
    """Mark the union of the contours, in which one that lies wholly inside another is a hole in that one."""
    lies_in = _nesting(contours, shape)

    def region(members: Array) -> Array:
        plane = np.zeros(shape, bool)
        for outermost in np.flatnonzero(members & ~lies_in[:, members].any(axis=1)).tolist():
            plane |= filled([contours[outermost]], shape) & ~region(members & lies_in[:, outermost])
        return plane

    return region(np.ones(len(contours), bool))
