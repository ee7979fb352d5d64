"""The sums that compare two volumes cell by cell."""

from itertools import combinations_with_replacement

import numpy as np

from napari_interp._core.arrays import Array, Shape


def sum_moments(fixed: Array, moving: Array, cell: Shape, out: Array) -> None:
    counts = out.shape[1:]
    inner = tuple(slice(1, 1 + count * side) for count, side in zip(counts, cell))
    slopes = [slope[inner] for slope in np.gradient(moving)]
    terms = np.array([np.ones_like(fixed[inner]), fixed[inner], moving[inner], *slopes])
    terms[:, np.isnan(terms).any(axis=0)] = 0
    in_cells = terms.reshape(6, counts[0], cell[0], counts[1], cell[1], counts[2], cell[2])
    listed = in_cells.transpose(0, 2, 4, 6, 1, 3, 5).reshape(6, -1, *counts)
    for sums, (first, second) in zip(out, combinations_with_replacement(listed, 2)):
        np.einsum("vzyx,vzyx->zyx", first, second, out=sums)
