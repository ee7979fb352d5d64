"""The padded source about a sample, on one slice."""

from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array, Shape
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
    sample: Array
    taps: Array
    weights: Array
    """The taps' weights, summed through the slices, as shares of the largest."""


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
