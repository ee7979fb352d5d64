"""A vote between parallel grids. Only outputs whose taps disagree are weighed."""

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.taps import Taps, vote

VOTING_TUNING = Tuning(2**17, 300)
"""The scratch is for the worst case: noise, where every output is weighed."""


def vote_in_cells(labels: Array, pairs: Taps, out: Array) -> None:
    first, mixed = labels, np.zeros(labels.shape, bool)
    # W is the slow axis to gather along, so it comes before any axis that grows.
    growth = [len(index) / length for (index, _), length in zip(pairs, labels.shape)]
    for axis in sorted(range(3), key=lambda axis: 1 if axis == 2 else growth[axis]):
        low, high = pairs[axis][0].T
        first, second = first.take(low, axis), first.take(high, axis)
        mixed = mixed.take(low, axis) | mixed.take(high, axis) | (first != second)
    out[...] = first
    places = np.unravel_index(np.flatnonzero(mixed), mixed.shape)
    taps = [(index[at], weight[at]) for (index, weight), at in zip(pairs, places)]
    out[places] = vote(labels[None], taps, 0)[0]
