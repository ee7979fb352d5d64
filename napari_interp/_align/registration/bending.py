"""Let a field give way to forces, as a material that resists stretching and bending would."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._align.registration.levels import multiplied
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import Geometry

_STRETCHING, _BENDING = 0.05, 1.0
"""The costs of a field's first and second differences, with lengths in cells."""
_DRAG = 0.0005
_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Material:
    """A grid of cells. The cost of a field on it is a weighted sum of the squares of its cosine waves."""

    grid: Geometry

    @cached_property
    def aspect(self) -> Array:
        """Each side of a cell, as a share of the side of a cube with its volume."""
        spacing = self.grid.spacing
        return (spacing / np.cbrt(spacing.prod())).astype(np.float32).reshape(3, 1, 1, 1)

    @cached_property
    def _waves(self) -> list[Array]:
        """The cosine transform of each axis. At these lengths a matrix is faster than an FFT."""
        from scipy.fft import dct

        return [dct(np.eye(length, dtype=np.float32), norm="ortho", axis=0) for length in self.grid.shape]

    @cached_property
    def _costs(self) -> Array:
        lines = np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(length) / length) for length in self.grid.shape))
        curvature = sum(line / side**2 for line, side in zip(lines, self.aspect))
        return (_STRETCHING * curvature + _BENDING * np.square(curvature)).astype(np.float32)

    def _filtered(self, field: Array, gains: Array) -> Array:
        """Multiply each cosine wave of a (3, d, h, w) field by its gain."""
        return multiplied(multiplied(field, *self._waves) * gains, *(waves.T for waves in self._waves))

    def step(self, field: Array, force: Array, stiffness: Array) -> Array:
        """Find the change of a field at which the forces balance. All are in steps of the grid.

        This is the conjugate gradient method. Its preconditioner is the exact answer for an even stiffness.
        """
        aspect = self.aspect
        stiffness = stiffness / (aspect * aspect[:, None])
        even = 0.03 * np.trace(stiffness).mean()
        softness = 1 / (self._costs + even + _DRAG)
        left = force / aspect - self._filtered(field * aspect, self._costs)
        change, direction, resistance = np.zeros((3, *field.shape), np.float32)
        last = np.float32(1)
        for _ in range(_ROUNDS):
            eased = self._filtered(left, softness)
            size = np.vdot(left, eased)
            if size < 1e-20:
                break
            direction = eased + size / last * direction
            # What the material and the even stiffness oppose to `eased` is `left`, so it costs nothing.
            resistance = left + size / last * resistance
            opposed = np.einsum("ij...,j...->i...", stiffness, direction) - even * direction + resistance
            amount, last = size / np.vdot(direction, opposed), size
            change += amount * direction
            left -= amount * opposed
        return change / aspect
