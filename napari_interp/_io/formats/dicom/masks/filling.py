"""Fill the closed contours of one slice."""

from collections.abc import Sequence

import numpy as np

from napari_interp._kernels.arrays import Array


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

    That one rule makes a hole of an inner contour and of a keyhole. Each contour is (n, 2) rows and columns.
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
