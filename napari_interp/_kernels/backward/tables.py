"""The backward pass of a resize, which is another resize, by the same weight matrices transposed."""

import numpy as np

from napari_interp._core.arrays import Array, DType
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.job import Job
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import AxisWeights, Tables, check_entries, table


def transposed(forward: AxisWeights) -> AxisWeights:
    """The table that lists, for each input voxel, the outputs that read it and with what weight."""
    is_tap = np.arange(forward.index.shape[1]) < forward.count[:, None]
    pairs = forward.index[is_tap] * len(forward) + np.nonzero(is_tap)[0]
    # An edge rule can make one output read a voxel several times.
    pairs, pair_of_tap = np.unique(pairs, return_inverse=True)
    voxels, outputs = np.divmod(pairs, len(forward))
    places = np.arange(len(pairs)) - np.searchsorted(voxels, voxels)
    width = places.max(initial=0) + 1
    check_entries(forward.length, width)
    index, weight = np.full((forward.length, width), OUTSIDE), np.zeros((forward.length, width))
    index[voxels, places] = outputs
    weight[voxels, places] = np.bincount(pair_of_tap, forward.weight[is_tap])
    return table(index, weight, len(forward))


def spread_by_tables(tables: Tables, gradient: Array, dtype: DType, method: str, backend: str) -> Job:
    """The job that takes a gradient from the outputs of three tables to their input."""
    operator = separable(tuple(map(transposed, tables)), dtype, method=method, backend=backend)
    return Job(operator, gradient, dtype)
