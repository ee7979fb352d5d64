"""Cubic and B-spline samples of points whose 64 taps all lie inside the block."""

import numpy as np

from napari_interp._core.arrays import Array, DType, flat_view
from napari_interp._kernels.sampling import Sampling


def sample_inside(block: Array, position: Array, sampling: Sampling, dtype: DType) -> Array:
    """Values at (3, points) indices of the block, as (batch, points). One offset serves all the taps."""
    flat, first, strides = flat_view(block)
    below = np.floor(position)
    along_z, along_y, along_x = (_weights(t, sampling, dtype) for t in position - below)
    steps = np.array(strides[1:])
    # Under a negative stride the last tap comes first in memory, and each view must start at or after it.
    earliest = 3 * int(steps[steps < 0].sum())
    corner = ((below - 1) * steps[:, None]).sum(axis=0).astype(np.intp) + (first + earliest)
    offset = corner + strides[0] * np.arange(len(block))[:, None]

    def row(shift: int) -> Array:
        taps = (flat[shift + k * steps[2] :].take(offset, mode="clip") for k in range(4))
        return _weighted_sum([tap.astype(dtype, copy=False) for tap in taps], along_x)

    def plane(shift: int) -> Array:
        return _weighted_sum([row(shift + k * steps[1]) for k in range(4)], along_y)

    return _weighted_sum([plane(k * steps[0] - earliest) for k in range(4)], along_z)


def _weights(t: Array, sampling: Sampling, dtype: DType) -> list[Array]:
    return [(((d * t + c) * t + b) * t + a).astype(dtype) for a, b, c, d in sampling.polynomials.T]


def _weighted_sum(values: list[Array], weights: list[Array]) -> Array:
    """Add up the values times their weights, overwriting the values."""
    total = values[0]
    total *= weights[0]
    for value, weight in zip(values[1:], weights[1:]):
        value *= weight
        total += value
    return total
