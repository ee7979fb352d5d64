"""How far a right answer may lie from ours, voxel by voxel.

A tool's sums are off by a few roundings of the largest value nearby. Its positions are off by about one
rounding of the axis length, which costs that share of the spread of the values nearby. "Nearby" is read
from a coarse copy of the input, so that a flat region is held to a far tighter bound than an edge.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.values import value_range
from napari_interp._diagnose.convention import Footprint, Precision, eps_of
from napari_interp._diagnose.prediction.values import Indices
from napari_interp._diagnose.tool_setup import Setup, Site
from napari_interp._kernels.sampling import Sampling, taps

_CELL = 4
_FILL_TIMES = 100
"""One cell of the coarse copy covers this many voxels along each axis."""
_SPLINE_ERROR = 1e-8
"""Tools cut a spline's endless tails at different places."""
_FAR = 64
"""Positions beyond this many lengths of an axis earn no more slack."""
_FITTED_ROUNDINGS = 4
"""A pipeline has more steps to round than a resize, and a tool may build its positions in several."""
_WRAPPING = frozenset({"circular", "scipy_wrap"})
_REPEATING = _WRAPPING | {"mirror", "symmetric"}
_RINGING = frozenset({"cubic", "spline", "lanczos", "sinc"})


def _cells(values: Array, combine: Callable[..., Array]) -> Array:
    """Make the coarse copy of a tensor, by combining the voxels of each cell."""
    for axis in (2, 3, 4):
        values = np.moveaxis(values, axis, 0)
        cells = values[::_CELL].copy(order="K")
        for first in range(1, _CELL):
            rows = values[first::_CELL]
            combine(cells[: len(rows)], rows, out=cells[: len(rows)])
        values = np.moveaxis(cells, 0, axis)
    return values


def _widest(cells: Array, radii: Shape, wraps: bool, beyond: float | None) -> Array:
    """Take the maximum within `radii` of each cell, counting `beyond` as the value outside the volume.

    Each axis gains a first cell, which holds the volume's maximum and stands for every position outside.
    """
    from scipy.ndimage import maximum_filter

    overall = np.maximum(cells.max(axis=(2, 3, 4), keepdims=True), -np.inf if beyond is None else beyond)
    out = np.empty((*cells.shape[:2], *(n + 1 for n in cells.shape[2:])), cells.dtype)
    out[...] = overall
    # The last cell may be short, so a wrap must look one further.
    extra = 1 if wraps else 0
    size = (1, 1, *(2 * (radius + extra) + 1 for radius in radii))
    unwrapped = "nearest" if beyond is None else "constant"
    if radii:
        out[..., 1:, 1:, 1:] = maximum_filter(
            cells, size, mode="wrap" if wraps else unwrapped, cval=beyond or 0.0
        )
    return out


class Tolerance:
    """The error that rounding can explain at each output voxel of one setup, under any guess."""

    def __init__(self, setup: Setup, output: Array) -> None:
        self.setup, self._output, self._cache = setup, output, dict[object, Array]()
        low, high = _cells(setup.source, np.minimum), _cells(setup.source, np.maximum)
        self._finite = bool(np.isfinite(low).all() and np.isfinite(high).all())
        if not self._finite:
            finite = np.where(np.isfinite(setup.source), setup.source, np.nan)
            low, high = (np.nan_to_num(_cells(finite, pick)) for pick in (np.fmin, np.fmax))
        self._low, self._high = low, high
        self.magnitude = float(max(high.max(), -low.min()))
        """The largest absolute value among the input's finite voxels."""

    @cached_property
    def _largest_fill(self) -> float:
        """A fitted fill that is hardly read could otherwise grow until its rounding excused any error."""
        return _FILL_TIMES * max(self.magnitude, *map(abs, value_range(self._output)))

    def _radii(self, footprint: Footprint) -> Shape:
        """Give the kernel's reach in cells. A spline has none, since it reads the whole volume."""
        if "spline" in footprint.kernels:
            return ()
        return tuple(math.ceil(reach / _CELL) for reach in footprint.reaches)

    def errors(self, footprint: Footprint, precision: Precision) -> tuple[float, float]:
        """Give the error per unit of the values' magnitude, and the error per unit of their spread."""
        roundings = _FITTED_ROUNDINGS if footprint.is_fitted else 1
        if footprint.picks:
            return roundings * precision.position_eps, 0.0
        lengths = self.setup.lengths
        reads = math.prod(reach for reach, n in zip(footprint.reaches, lengths) if n > 1)
        value = precision.value_error * (1 if precision.coarse else 1 + math.sqrt(reads))
        value = max(value, _SPLINE_ERROR) if "spline" in footprint.kernels else value
        slope = 1.5 if footprint.kernels & _RINGING else 1.0
        return value, roundings * slope * precision.position_eps * sum(lengths)

    def ceiling(self, footprint: Footprint, precision: Precision) -> float:
        """Give a bound above which an error is wrong at any voxel, so that most misses are seen cheaply."""
        if footprint.is_fitted or precision.integers:
            return math.inf
        magnitude = np.fmax(self.magnitude, abs(footprint.fill))
        value, position = self.errors(footprint, precision)
        half_rounding = magnitude / 64 if precision.rounds else 0.0
        return float(magnitude * _FAR * (value + 2 * position) + half_rounding)

    def _cell_bounds(self, footprint: Footprint, precision: Precision) -> Array:
        """Give the error that is allowed to an output, for each cell of the input that it may read."""
        radii = self._radii(footprint)
        wraps = bool(footprint.edges & _WRAPPING)
        fill = footprint.fill if "zeros" in footprint.edges and math.isfinite(footprint.fill) else None
        if fill and footprint.is_fitted:
            fill = min(max(fill, -self._largest_fill), self._largest_fill)
        value, position = self.errors(footprint, precision)
        key = (radii, wraps, fill, value, position)
        if key not in self._cache:
            high = _widest(self._high, radii, wraps, fill)
            low = -_widest(-self._low, radii, wraps, None if fill is None else -fill)
            tiny = np.finfo(np.float32 if precision.position_eps > 1e-9 else np.float64).tiny
            self._cache[key] = value * np.maximum(high, -low) + position * high - position * low + tiny
        return self._cache[key]

    def _look_up(self, bounds: Array, site: Site, indices: Indices) -> Array:
        """Give each voxel of a site the bound of the cell that it reads."""
        volumes = bounds[site.batch, site.channels]
        cells = []
        for index, length in zip(indices, self.setup.lengths):
            cell = index.astype(np.int32).clip(0, length - 1) // _CELL + 1
            cells.append(np.where((index >= -1) & (index <= length), cell, 0))
        if all(cell.shape[axis] == cell.size for axis, cell in enumerate(cells)):
            for axis, cell in enumerate(cells):
                volumes = volumes.take(cell.ravel(), axis + 1)
            return volumes
        _, _, height, width = volumes.shape
        return volumes.reshape(len(volumes), -1).take((cells[0] * height + cells[1]) * width + cells[2], 1)

    def at(
        self, footprint: Footprint, precision: Precision, site: Site, indices: Indices, expected: Array
    ) -> Array:
        """Give the error that is allowed at each voxel of a site."""
        allowed = self._look_up(self._cell_bounds(footprint, precision), site, indices)
        if self.setup.grid is not None and footprint.edges & _REPEATING:
            # A position far outside is rounded more coarsely before it is folded back.
            far = max(np.fmax.reduce(np.abs(at), axis=None) / n for at, n in zip(indices, self.setup.lengths))
            allowed = allowed * min(np.fmax(far, 1), _FAR)
        if footprint.is_fitted:
            of_samples = allowed + 1 if footprint.is_whole else allowed
            allowed = footprint.gain * of_samples + _of_fit(footprint, precision, expected)
        return allowed + 1 if precision.coarse and precision.integers else allowed

    def undefined(self, footprint: Footprint, site: Site, indices: Indices) -> Array:
        """Mark the outputs that read next to a NaN or an infinity, where tools differ on what is finite.

        Some read a tap of weight 0 and some do not, and a spline's prefilter spreads a NaN without end.
        """
        from scipy.ndimage import maximum_filter

        setup, wraps = self.setup, bool(footprint.edges & _WRAPPING)
        if self._finite or "spline" in footprint.kernels:
            return np.array(not self._finite)
        size = (1, 1, *(2 * math.ceil(reach) + 1 for reach in footprint.reaches))
        if (size, wraps) not in self._cache:
            mode = "wrap" if wraps else "nearest"
            self._cache[size, wraps] = maximum_filter(~np.isfinite(setup.source), size, mode=mode)
        sampling = Sampling("nearest", min(footprint.edges & _REPEATING, default="border"))
        voxels = (taps(index, length, sampling)[0][..., 0] for index, length in zip(indices, setup.lengths))
        return replace(site, index=tuple(voxels)).of(self._cache[size, wraps])


def _of_fit(footprint: Footprint, precision: Precision, expected: Array) -> Array:
    """Give the error that comes of a gain and an offset, and of fitting numbers to rounded values."""
    size = np.abs(expected)
    error = _FITTED_ROUNDINGS * precision.position_eps * (size + footprint.offset)
    if precision.integers:
        return error + (0.0 if footprint.picks and footprint.gain == 1 else 0.5)
    if precision.rounds:
        return error + eps_of(precision.rounded) / 2 * (size + np.nan_to_num(size).mean())
    return error
