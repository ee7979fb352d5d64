"""How alike two scans are at some points, whatever their modalities.

Each function takes the values or slopes that several matrices read, as rows. NaN means outside.
"""

import numpy as np

from napari_interp._core.arrays import Array

_CHANCE = 1e-3
"""This share of the points is spread evenly over a histogram, so that no stray point pulls hard."""


def _smoothing(bins: int) -> Array:
    gaps = np.subtract.outer(np.arange(bins), np.arange(bins))
    weights = np.exp(-0.5 * (gaps / 0.8) ** 2)
    return weights / weights.sum(axis=0)


def information_forces(own: Array, read: Array) -> Array:
    """Give the rate at which the mutual information grows with each value that was read."""
    bins = int(np.clip(np.sqrt(len(own) / 8), 8, 48))
    is_inside = np.isfinite(read)
    place = np.where(is_inside, read, 0).clip(0, 1 - 1e-6) * (bins - 1)
    below = place.astype(np.intp)
    above_share = (place - below) * is_inside
    rows = np.arange(len(read))[:, None] * bins + np.rint(own * (bins - 1)).astype(np.intp)
    cells, size = (rows * bins + below).ravel(), len(read) * bins * bins
    counts = np.bincount(cells, (is_inside - above_share).ravel(), size)
    counts += np.bincount(cells + 1, above_share.ravel(), size)
    smoothing = _smoothing(bins)
    joint = smoothing @ counts.reshape(-1, bins, bins) @ smoothing.T + _CHANCE * len(own) / bins**2
    evidence = (smoothing.T @ np.log(joint / joint.sum(axis=1, keepdims=True)) @ smoothing).ravel()
    return (evidence[cells + 1] - evidence[cells]).reshape(read.shape) * is_inside


def shared_information(counts: Array) -> Array:
    """Give the mutual information in (..., bins, bins) histograms, summed over their points, less chance."""

    def spread(part: Array) -> Array:
        # Each bin that is used would hold half a nat by chance.
        return (part * np.log(np.maximum(part, 1)) - 0.5 * (part > 0)).sum(axis=-1)

    counts = counts.astype(np.float32)
    own, read = counts.sum(axis=-1), counts.sum(axis=-2)
    joint = counts.reshape(*counts.shape[:-2], -1)
    return spread(joint) - spread(own) - spread(read) + spread(own.sum(axis=-1, keepdims=True))


def edge_agreement(own: Array, read: Array) -> Array:
    """Correlate the directions of the two scans' edges, from their (..., 3, n) slopes in one frame.

    An edge counts the same whether it rises or falls. The answer is 0 by chance, and 1 for equal scans.
    """
    is_inside = np.isfinite(read[..., :1, :] + own[..., :1, :])
    first, second = _edges(own, is_inside), _edges(read, is_inside)
    both, squares = (first * second).sum(axis=(-2, -1)), (np.square(part) for part in (first, second))
    return both / np.sqrt(np.prod([part.sum(axis=(-2, -1)) for part in squares], axis=0) + 1e-20)


def _edges(slopes: Array, is_inside: Array) -> Array:
    """Describe each slope by six numbers that its sign does not change, less their mean over the points."""
    slopes = np.where(is_inside, slopes, 0)
    count = np.maximum(is_inside.sum(axis=-1, keepdims=True, dtype=slopes.dtype), 1)
    squares = np.square(slopes).sum(axis=-2, keepdims=True)
    # Faint edges count for less, and strong ones all the same.
    faint = np.square(0.5 * np.sqrt(squares).sum(axis=-1, keepdims=True) / count) + 1e-12
    products = slopes[..., [0, 1, 2, 0, 0, 1], :] * slopes[..., [0, 1, 2, 1, 2, 2], :]
    products[..., :3, :] -= squares / 3
    products[..., 3:, :] *= 2**0.5
    products /= squares + faint
    return (products - products.sum(axis=-1, keepdims=True) / count) * is_inside
