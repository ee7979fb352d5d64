"""One volume at several resolutions, without the padding at its ends."""

from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from napari_interp._align.registration.levels import Level, smoothed
from napari_interp._core.arrays import Array, Box, view_of

_BLUR = 0.6
"""A coarse level is blurred by this sigma, so that even noise is still alike a little way off."""
UNSHRUNK = 2**62
"""The level of this side is only blurred."""


def repeats_at_ends(rows: Array) -> tuple[int, int]:
    """Count the rows at the start that equal the first, and those at the end that equal the last."""

    def leading(ordered: Array) -> int:
        same = (np.array_equal(row, ordered[0], equal_nan=True) for row in ordered)
        return next((place for place, is_same in enumerate(same) if not is_same), len(ordered))

    return leading(rows), leading(rows[::-1])


def _busy_rows(rows: Array) -> slice:
    """Leave out the rows at each end that are constant, or that repeat their neighbour."""
    low, high = repeats_at_ends(rows)
    # Of rows that repeat and are not constant, the innermost is real.
    low, high = low - int(np.ptp(rows[0]) != 0), high - int(np.ptp(rows[-1]) != 0)
    return slice(low, len(rows) - high) if low + high <= len(rows) - 2 else slice(0, len(rows))


def _block_means(values: Array, axis: int, factor: int) -> Array:
    rows = np.moveaxis(values, axis, 0)
    stop = len(rows) // factor * factor
    total = reduce(np.add, (rows[first:stop:factor] for first in range(factor)))
    return np.moveaxis(total / factor, 0, axis)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A volume's levels. With `is_trimmed` they cover only its `busy` box."""

    volume: Array
    is_trimmed: bool
    _levels: dict[int | None, Level] = field(default_factory=dict, repr=False)

    @cached_property
    def values(self) -> Array:
        values = self.volume.astype(np.float32, copy=False)
        if np.isfinite(values.min() + values.max()):
            return values
        return np.where(np.abs(values) < 1e30, values, np.float32(0))

    @cached_property
    def busy(self) -> Box:
        return tuple(_busy_rows(np.moveaxis(self.values, axis, 0)) for axis in range(3))

    def level(self, side: int | None) -> Level:
        """Give the level with about this many voxels across the busy box, or for None the volume as it is.

        Its affine leads to the volume's indices.
        """
        if side not in self._levels:
            self._levels[side] = self._made(side)
        return self._levels[side]

    def _made(self, side: int | None) -> Level:
        values = view_of(self.values, self.busy) if self.is_trimmed else self.values
        to_fine = np.eye(4)
        for axis, part in enumerate(self.busy):
            factor = max(round((part.stop - part.start) / side), 1) if side else 1
            start = part.start if self.is_trimmed else 0
            to_fine[axis, axis], to_fine[axis, 3] = factor, start + (factor - 1) / 2
            values = _block_means(values, axis, factor) if factor > 1 else values
        # The slopes are squared in float32, which very large or very small values would not survive.
        values = values / (np.ptp(values) or np.float32(1))
        return Level(smoothed(values, _BLUR) if side else values, to_fine)
