"""An operator's sums, checked and rounded as SciPy would have them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from napari_interp._core.arrays import Array, Box, Shape
from napari_interp._kernels.explanation import Explanation, Fetch
from napari_interp._kernels.operator import Operator, Traits, with_fill
from napari_interp._kernels.positions import Positions
from napari_interp.ndimage._call import ForSciPy, SciPyCall

_NEAR_A_HALF = 1e-7
_ROUNDED_VOXELS = 2**18


@dataclass(frozen=True, eq=False)
class FinishedAsSciPy:
    """Leaves the call to SciPy if a sum is not finite. For an integer result, it sends halves away from 0."""

    sampler: Operator
    call: SciPyCall
    positions: Positions
    fill: float = 0.0

    @property
    def backend(self) -> str:
        return self.sampler.backend

    @cached_property
    def _sampler(self) -> Operator:
        return with_fill(self.sampler, self.fill)

    @cached_property
    def traits(self) -> Traits:
        return replace(self._sampler.traits, keeps_integers=False)

    def needs(self, box: Box) -> Box:
        return self.sampler.needs(box)

    def pads(self, box: Box) -> bool:
        return self.sampler.pads(box)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        return self.sampler.explain(voxel, fetch)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        self._sampler.write(block, origin, box, out)
        call, rounds = self.call, self.call.dtype.kind in "iu"
        may_differ = block.dtype.kind == "f" and (call.order > 0 or rounds) and np.isfinite(call.cval)
        if may_differ and not np.isfinite(out).all():
            raise ForSciPy
        if rounds:
            for volume in out:
                self._round(volume, box)

    def _round(self, volume: Array, box: Box) -> None:
        # A few planes at a time stay in the cache through these passes.
        step = max(1, _ROUNDED_VOXELS // volume[0].size)
        for first in range(0, len(volume), step):
            values = volume[first : first + step]
            start = box[0].start + first
            if self.call.order == 1:
                self._redo_halves(values, (slice(start, start + len(values)), *box[1:]))
            values += np.copysign(0.5, values)
            np.trunc(values, out=values)

    def _redo_halves(self, values: Array, box: Box) -> None:
        """Have SciPy sum the few values that are a half but for rounding, where the last bit decides."""
        near = np.flatnonzero(np.abs(values - np.rint(values)) > 0.5 - _NEAR_A_HALF)
        if not len(near):
            return
        call = self.call
        index = self.positions.at(box).reshape(3, -1)[3 - call.source.ndim :, near]
        if call.source.itemsize <= 2 and _is_short(call.cval):
            # With fractions such as a half or a quarter, every order of summing gives the exact sum.
            # Far below 0, SciPy's reflection can move a position by 1e-15.
            is_inexact = ~(_is_short(index) & (index >= -1)).all(axis=0)
            near, index = near[is_inexact], index[:, is_inexact]
        if len(near):
            sums = map_coordinates(call.source, index, np.float64, 1, call.mode, call.cval)
            values[np.unravel_index(near, values.shape)] = sums


def _is_short(numbers: Array | float) -> Array:
    """Whether numbers have so few binary digits that products of three, and a 16-bit value, are exact."""
    return np.asarray((np.multiply(numbers, 256) % 1 == 0) & (np.abs(numbers) < 2**16))
