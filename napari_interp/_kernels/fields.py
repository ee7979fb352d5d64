"""The vectors of a displacement field at each voxel of another grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, box_shape, working_dtype
from napari_interp._kernels.backend import load
from napari_interp._kernels.positions import AffinePositions
from napari_interp._kernels.sampling import Sampling, fold
from napari_interp._kernels.taps import Lookup

_AS_IN_ITK = Sampling("linear", "itk")


@dataclass(frozen=True, eq=False)
class FieldShifts:
    """Finite (3, D, H, W) vectors, read at `positions`: linear between voxels, and 0 beyond their faces."""

    vectors: Array
    positions: AffinePositions

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.vectors.shape[1:], _AS_IN_ITK, fill=0.0)

    @cached_property
    def _lines(self) -> list[Array] | None:
        """Where each axis is read, if the grids are parallel. It is NaN outside the field."""
        matrix, shape = self.positions.matrix, self.positions.shape
        if np.count_nonzero(matrix[:, :3] - np.diag(matrix.diagonal())):
            return None
        lines = (row[3] + step * np.arange(n) for row, step, n in zip(matrix, matrix.diagonal(), shape))
        return [fold(line, length, _AS_IN_ITK) for line, length in zip(lines, self.vectors.shape[1:])]

    def __call__(self, box: Box, backend: str) -> Array:
        """The vectors of a box, as (3, d, h, w). They may be a view of the field."""
        if self._lines is None:
            out = np.empty((3, *box_shape(box)), working_dtype(self.vectors.dtype))
            load(backend).sample_box(self.vectors, (0, 0, 0), self._lookup, self.positions, box, out)
            return out
        lines = [line[part] for line, part in zip(self._lines, box)]
        if any(np.isnan(line).all() for line in lines):
            return np.zeros((3, *box_shape(box)), self.vectors.dtype)
        runs = [slice(int(np.nanmin(line)), int(np.ceil(np.nanmax(line))) + 1) for line in lines]
        shifts = self.vectors[(slice(None), *runs)]
        for axis in (2, 1, 0):
            shifts = _along(shifts, lines[axis] - runs[axis].start, axis + 1, backend)
        return shifts


def _along(vectors: Array, positions: Array, axis: int, backend: str) -> Array:
    """Interpolate vectors linearly along one axis. A position that is NaN gives 0."""
    if np.array_equal(positions, np.arange(vectors.shape[axis])):
        return vectors
    outside = np.isnan(positions)
    below, fraction = np.divmod(np.where(outside, 0, positions), 1)
    blended = load(backend).lerp_axis(vectors, below.astype(np.intp), fraction.astype(vectors.dtype), axis)
    blended[(slice(None),) * axis + (outside,)] = 0
    return blended
