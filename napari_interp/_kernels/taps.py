"""The taps of many points in three dimensions, for any kernel and edge rule."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, flat_view
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.sampling import Sampling, taps
from napari_interp._kernels.shapes import LabelShapes

TIED_WEIGHT = 1e-9
"""Labels whose weights differ by less than this are tied."""
Taps = list[tuple[Array, Array]]
"""Per axis: (points, taps) indices into a block or OUTSIDE, and their weights."""


class Lookup(NamedTuple):
    """How a warp reads its input, which is the same for every box."""

    input_shape: Shape
    """The shape of the whole input, of which a block may be only a part."""
    sampling: Sampling
    fill: float
    votes: bool = False
    shapes: LabelShapes | None = None

    @property
    def weighs_labels(self) -> bool:
        return self.votes or self.shapes is not None


def holds_fill(source: DType, result: DType, fill: float) -> bool:
    """Whether the fill can be put among the source's values, and still be itself in the result."""
    given = np.array(fill)
    with np.errstate(all="ignore"):
        return bool(given.astype(source).astype(result) == given.astype(result))


def axis_taps(block: Array, origin: Shape, lookup: Lookup, index: Array) -> Taps:
    """The taps of (3, points) indices, counted within the block."""
    per_axis = []
    for position, size, start, length in zip(index, block.shape[1:], origin, lookup.input_shape):
        voxel, weight = taps(position, length, lookup.sampling)
        if size < length:
            voxel = np.where((voxel >= start) & (voxel < start + size), voxel - start, OUTSIDE)
        per_axis.append((voxel, weight))
    return per_axis


def each_tap(block: Array, per_axis: Taps, fill: float, dtype: DType) -> Iterator[tuple[Array, Array]]:
    """For each tap in turn, its (batch, points) values and (points,) weights."""
    flat, first, strides = flat_view(block)
    items = first + strides[0] * np.arange(len(block))[:, None]
    columns = [
        list(zip((voxel.T.clip(min=0) * stride).copy(), (voxel.T == OUTSIDE).copy(), weight.T.copy()))
        for (voxel, weight), stride in zip(per_axis, strides[1:])
    ]
    for (z_offset, z_outside, z_weight), (y_offset, y_outside, y_weight) in itertools.product(*columns[:2]):
        row = items + z_offset + y_offset
        row_outside = z_outside | y_outside
        row_weight = z_weight * y_weight
        for offset, outside, weight in columns[2]:
            values = flat.take(row + offset).astype(dtype, copy=False)
            if (outside := outside | row_outside).any():
                values[:, outside] = fill
            yield values, row_weight * weight


def vote(block: Array, per_axis: Taps, fill: float) -> Array:
    """The label with the most weight at each point, as (batch, points)."""
    values, weights = map(np.array, zip(*each_tap(block, per_axis, fill, block.dtype)))
    winner = values[0].copy()
    item, point = np.nonzero((values[1:] != winner).any(axis=0))
    winner[item, point] = heaviest_label(values[:, item, point], weights[:, point])
    return winner


def heaviest_label(labels: Array, weights: Array) -> Array:
    """The winner in each column of (taps, points) labels. A tie goes to the lower label.

    Taps are compared with each other, so the cost does not grow with the number of labels.
    """
    scores = np.array([(weights * (labels == label)).sum(axis=0) for label in labels])
    leading = scores >= scores.max(axis=0) - TIED_WEIGHT
    return np.where(leading, labels, labels.max(axis=0)).min(axis=0)
