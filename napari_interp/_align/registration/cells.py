"""Compare two levels by their local correlation, and find which way each small cell should move."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from napari_interp._align.registration.levels import Level, multiplied
from napari_interp._align.registration.scans import Scans, levels_of
from napari_interp._core.arrays import Array, Shape, divide_up
from napari_interp._core.threads import run_tasks, side_by_side, thread_count
from napari_interp._kernels.backend import load
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Transform

_CELL_SIDE = 3
_WIDE, _NARROW = 0.5, 0.3
"""The sigmas of two Gaussian windows, in cells. Between two modalities, a gain holds for only two tissues."""
_ALIKE = 0.94
"""Two modalities that share an outline can have a local correlation of 0.9."""
_FAINT = 0.07
"""Detail with less than this share of the usual contrast counts for little."""
_TRUST = 0.95
"""A window that matches perfectly counts 1 / (1 - _TRUST) times as much as one that does not match."""

_ONE, _FIXED, _MOVING, _SLOPES = 0, 1, 2, slice(3, 6)
_PRODUCT = np.zeros((6, 6), int)
"""For two of those terms, the place of the sum of their products."""
_PRODUCT[np.triu_indices(6)] = _PRODUCT.T[np.triu_indices(6)] = range(21)


@dataclass(frozen=True, eq=False)
class Windows:
    """The two scans' statistics in the window around each cell."""

    share: Array
    """The share of the window in which both scans are known."""
    means: Array
    variances: Array
    covariance: Array

    def noise(self, faint: float) -> Array:
        """Give for each scan the variance of detail that has `faint` times its usual contrast."""
        usual = (np.sqrt(self.variances) * self.share).sum(axis=(1, 2, 3), keepdims=True)
        return np.square(faint * usual / (self.share.sum() + 1e-6)) + 1e-7

    @property
    def are_alike(self) -> bool:
        """Whether the mean correlation of the windows that hold detail is that of one modality."""
        spreads = np.sqrt((self.variances + self.noise(1)).prod(axis=0))
        most = (self.share * np.sqrt(self.variances.prod(axis=0)) / spreads).sum()
        return bool((self.share * self.covariance / spreads).sum() > _ALIKE * most)


@dataclass(frozen=True, eq=False)
class Cells:
    """Two levels, of which the fixed one is cut into cells that are about as long as they are wide."""

    fixed: Level
    moving: Level
    window: float = _WIDE

    @cached_property
    def cell(self) -> Shape:
        spacing = self.fixed.geometry.spacing
        sides = np.rint(_CELL_SIDE * np.cbrt(spacing.prod()) / spacing)
        return tuple(
            sides.clip(1, np.maximum(np.array(self.fixed.values.shape) // 2, 1)).astype(int).tolist()
        )

    @cached_property
    def grid(self) -> Geometry:
        """The grid of the cells' centres."""
        shape = tuple(map(divide_up, self.fixed.values.shape, self.cell))
        return self.fixed.geometry.regridded(shape, self.cell, (np.array(self.cell) - 1) / 2)

    @cached_property
    def _padded(self) -> Level:
        """The fixed level, in whole cells and with the margins that `sum_moments` needs."""
        after = np.multiply(self.grid.shape, self.cell) - self.fixed.values.shape + (1, 1, 8)
        values = np.pad(self.fixed.values, [(1, count) for count in after], constant_values=np.nan)
        return Level(values, self.fixed.geometry.regridded(values.shape, 1, -1).affine)

    def _sums(self, transform: Transform) -> Array:
        moved = self.moving.warped(transform, self._padded.geometry).values
        sums = np.empty((21, *self.grid.shape), np.float32)

        layers = divide_up(self.grid.shape[0], thread_count())

        def add_up(first: int) -> None:
            rest = slice(first * self.cell[0], None)
            load("auto").sum_moments(
                self._padded.values[rest], moved[rest], self.cell, sums[:, first : first + layers]
            )

        run_tasks([partial(add_up, first) for first in range(0, self.grid.shape[0], layers)])
        sums /= np.prod(self.cell, dtype=np.float32)
        return sums

    @cached_property
    def _window_weights(self) -> list[Array]:
        """For each axis, the matrix of each cell's weight in each window."""
        gaps = [np.subtract.outer(np.arange(length), np.arange(length)) for length in self.grid.shape]
        beside = np.exp(-0.5 / self.window**2)
        return [
            (((gap == 0) + beside * (abs(gap) == 1)) / (1 + 2 * beside)).astype(np.float32) for gap in gaps
        ]

    def _windows(self, sums: Array) -> Windows:
        firsts, seconds = (
            (_ONE, _ONE, _ONE, _FIXED, _MOVING, _FIXED),
            (_ONE, _FIXED, _MOVING, _FIXED, _MOVING, _MOVING),
        )
        around = multiplied(sums[_PRODUCT[firsts, seconds]], *self._window_weights)
        averages = around[1:] / np.maximum(around[0], 1e-4)
        means, squares, product = averages[:2], averages[2:4], averages[4]
        return Windows(
            around[0], means, np.maximum(squares - means * means, 0), product - means[0] * means[1]
        )

    def windows(self, transform: Transform) -> Windows:
        return self._windows(self._sums(transform))

    def pulls(self, transform: Transform) -> tuple[Array, Array]:
        """Give each cell's (3, ...) force and (3, 3, ...) stiffness, for a move in steps of the grid.

        In each window, the fixed values are fitted as a gain times the moving ones plus an offset. The gain
        may be negative, which suits two modalities. The force and the stiffness are the two sides of the
        Gauss-Newton equation for what that fit leaves.
        """
        sums = self._sums(transform)
        windows = self._windows(sums)
        fixed_variance, moving_variance = windows.variances + windows.noise(_FAINT)
        gain = windows.covariance / moving_variance
        unexplained = np.maximum(fixed_variance - _TRUST * gain * windows.covariance, 0.01 * fixed_variance)
        weight = windows.share * gain / unexplained
        offset = windows.means[0] - gain * windows.means[1]
        # A cell lies in several windows, and answers to them all.
        of_fixed, of_moving, of_one = multiplied(
            weight * [np.ones_like(gain), gain, offset], *self._window_weights
        )
        with_one, with_fixed, with_moving = sums[_PRODUCT[:3, _SLOPES]]
        force = of_fixed * with_fixed - of_moving * with_moving - of_one * with_one
        # An even slope says little, since an offset explains a move along it as well.
        even = with_one * np.sqrt(0.5 / np.maximum(sums[0], 1e-4))
        stiffness = of_moving * (sums[_PRODUCT[_SLOPES, _SLOPES]] - even * even[:, None])
        cell = np.array(self.cell, np.float32).reshape(3, 1, 1, 1)
        return force * cell, stiffness * (cell * cell[:, None])


def cells_for(scans: Scans, spacing: float, coarser: float, so_far: Transform) -> tuple[Cells, Cells]:
    """Set a level up for the two directions, in the way that suits how alike a coarser one is so far."""
    fixed, moving = levels_of(scans, coarser)
    are_alike = Cells(fixed, moving).windows(so_far).are_alike
    fixed, moving = side_by_side(lambda scan: (scan if are_alike else scan.evened).level(spacing), scans)
    window = _WIDE if are_alike else _NARROW
    return Cells(fixed, moving, window), Cells(moving, fixed, window)
