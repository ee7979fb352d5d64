"""Read the few source voxels under some taps."""

import itertools

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, whole
from napari_interp._kernels.sampling import OUTSIDE
from napari_interp._spatial.plan import Plan

_LONGEST_GAP = 32


def _runs(voxels: Array) -> list[slice]:
    """Taps that wrap around lie at both ends of an axis, and what is between them must stay unread."""
    inside = np.unique(voxels[voxels != OUTSIDE])
    groups = np.split(inside, np.flatnonzero(np.diff(inside) > _LONGEST_GAP) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]


def read_taps(plan: Plan, index: Shape, voxels: list[Array]) -> Array:
    """The source's values at every combination of three lists of voxels, as (channels, ...) float64."""
    takes = plan.operator.traits.takes
    values = np.full((*(takes or (1,)), *map(len, voxels)), plan.job.operator.fill, np.float64)
    for box in itertools.product(*map(_runs, voxels)):
        block = np.asarray(plan.source.data[index[: len(plan.job.leading)] + whole(takes) + box])
        held = [(run.start <= line) & (line < run.stop) for line, run in zip(voxels, box)]
        places = np.ix_(*(line[mask] - run.start for line, mask, run in zip(voxels, held, box)))
        values[(..., *np.ix_(*held))] = block[(..., *places)]
    return values


def weighted(values: Array, weights: Array, axis: int | Shape | None = None) -> Array:
    """A tap of weight 0 is no part of a sample, even where it holds NaN."""
    with np.errstate(invalid="ignore"):
        return (values * weights).sum(axis=axis, where=weights != 0)
