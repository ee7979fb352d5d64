"""One slice of the padded source about a sample, or of the result about a voxel's outputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape
from napari_interp._kernels.edges import remap
from napari_interp._kernels.explanation import Explanation
from napari_interp._spatial.plan import Plan

_FEWEST_VOXELS, _MOST_VOXELS = 4, 40
"""How many voxels are shown on each side of the sample."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A square of the padded source, with the sample and its taps. Positions count from its first voxel."""

    axis: int
    slice: int
    values: Array
    padding: Array
    sample: Array | None
    taps: Array
    weights: Array
    """The taps' weights, summed through the slices, as shares of the largest."""
    of: str = "source"
    """What it is a part of. A patch of the "result" has outputs in place of taps, and no sample."""


def patch(plan: Plan, index: Shape, explained: Explanation, axis: int) -> Patch | None:
    """The patch across `axis`, or None where the position is not finite."""
    if not np.isfinite(explained.padded_position).all():
        return None
    shape, edge = plan.source.shape[-3:], explained.axes[0].edge
    shown = [other for other in range(3) if other != axis]
    field = [explained.axes[other].raw for other in shown]
    reach = min(max(_FEWEST_VOXELS, *(int(np.ptp(raw)) // 2 + 2 for raw in field)), _MOST_VOXELS)
    centre = np.rint(explained.padded_position).astype(int)
    runs = [at + (np.arange(-reach, reach + 1) if other != axis else [0]) for other, at in enumerate(centre)]
    values = plan.job.read_taps(index, [remap(run, n, edge) for run, n in zip(runs, shape)]).squeeze(axis)
    z, y, x = ((run < 0) | (run >= n) for run, n in zip(np.ix_(*runs), shape))
    corner = centre[shown] - reach
    weights = np.abs(explained.weights).sum(axis=(0, axis + 1))
    taps = np.stack(np.meshgrid(*field, indexing="ij"), axis=-1) - corner
    kept = (weights > 0) & ((taps >= 0) & (taps <= 2 * reach)).all(axis=-1)
    sample = explained.padded_position[shown] - corner
    shares = weights[kept] / (weights.max() or 1)
    return Patch(axis, int(centre[axis]), values, (z | y | x).squeeze(axis), sample, taps[kept], shares)


def patch_of_outputs(
    read: Callable[[Box], Array], shape: Shape, outputs: Array, weights: Array, axis: int
) -> Patch:
    """The patch of a result about the first of some outputs, with those of them that lie on its slice."""
    shown, centre = [other for other in range(3) if other != axis], outputs[0]
    steps = np.abs(outputs - centre)
    is_near = (steps[:, axis] == 0) & (steps.max(axis=1) <= _MOST_VOXELS)
    reach = min(max(_FEWEST_VOXELS, int(steps[is_near].max()) + 2), _MOST_VOXELS)
    margins = np.where(np.arange(3) == axis, 0, reach)
    low, high = np.maximum(centre - margins, 0), np.minimum(centre + margins + 1, shape)
    values = read(tuple(map(slice, low.tolist(), high.tolist()))).squeeze(axis).astype(np.float64)
    shares = np.abs(weights[is_near] / weights[0])
    places = (outputs[is_near] - low)[:, shown]
    return Patch(
        axis, int(centre[axis]), values, np.zeros(values.shape, bool), None, places, shares, "result"
    )
