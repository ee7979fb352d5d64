"""Shape-based interpolation of labels: each label's signed distance is interpolated, and the highest wins.

A distance is positive inside its label, and crosses 0 halfway between two voxels. It is clipped at about the
coarsest spacing, so any box can be computed alone. Where the voxels next to a position agree, their label
stays. Elsewhere the labels of the 4 x 4 x 4 voxels around it compete.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.sampling import ROUNDINGS, Sampling, fold

STEP = 6
"""The finest spacing, in the units of a distance. Squared distances are whole, so they add up exactly."""
_COARSEST = 16
"""A spacing counts as at most this many times the finest, which bounds the search for a boundary."""
_CLIP_PAST_COARSEST = 0.4
"""Distances between centres are clipped this many of the finest spacings past the coarsest."""
_SHARPNESS = 0.75
ON_A_CENTRE = 1e-3
"""A position this near a voxel's centre is on it. Files round the affines of grids that should agree."""


def _blur(fineness: float) -> float:
    """Return the cubic's blur along an axis, from the finest spacing over its own.

    A little blur along fine axes rounds off steps, and a little sharpening across thick slices keeps thin
    labels.
    """
    return fineness * (0.8 * fineness - 0.6)


def _cubic(blur: float) -> Array:
    """Mitchell and Netravali's cubic (1988): four weights (columns) in powers of the fraction (rows)."""
    b, c = blur / 6, _SHARPNESS
    return np.array(
        [
            [b, 1 - 2 * b, b, 0],
            [-3 * b - c, 0, 3 * b + c, 0],
            [3 * b + 2 * c, 12 * b + c - 3, 3 - 15 * b - 2 * c, -c],
            [-b - c, 2 - 9 * b - c, 9 * b + c - 2, b + c],
        ]
    )


@dataclass(frozen=True, eq=False)
class LabelShapes:
    """How distances are measured and weighed on one grid."""

    spacing_mm: tuple[float, ...]
    """An axis with an infinite spacing keeps its slices apart, and is read at the nearest one."""

    @property
    def finest_mm(self) -> float:
        return min(self.spacing_mm)

    @property
    def is_copied(self) -> tuple[bool, ...]:
        return tuple(map(math.isinf, self.spacing_mm))

    @cached_property
    def squares(self) -> Shape:
        """The square of one step along each axis, or 0 where no step is taken."""
        return tuple(
            0 if is_copied else round((STEP * min(spacing / self.finest_mm, _COARSEST)) ** 2)
            for spacing, is_copied in zip(self.spacing_mm, self.is_copied)
        )

    @cached_property
    def furthest(self) -> int:
        """The square at which distances are clipped."""
        return round((math.sqrt(max(self.squares)) + STEP * _CLIP_PAST_COARSEST) ** 2)

    @cached_property
    def reach(self) -> Shape:
        """How many voxels along each axis a boundary is looked for."""
        return tuple(math.isqrt((self.furthest - 1) // square) if square else 0 for square in self.squares)

    @cached_property
    def is_thick(self) -> tuple[bool, ...]:
        return tuple(square >= 2 * STEP**2 for square in self.squares)

    @cached_property
    def margins(self) -> Shape:
        """How many voxels on each side a distance depends on."""
        return tuple(reach + is_thick for reach, is_thick in zip(self.reach, self.is_thick))

    @cached_property
    def polynomials(self) -> Array:
        """The cubic of each axis."""
        return np.array([_cubic(_blur(STEP / math.sqrt(square)) if square else 0) for square in self.squares])

    def weights(self, axis: int, fraction: Array) -> Array:
        """Return the (..., 4) weights of the voxels from one below a position's own to two above it."""
        return np.asarray(fraction)[..., None] ** np.arange(4) @ self.polynomials[axis]

    def distances(self, is_inside: Array) -> Array:
        """Return signed distances, in the units of `STEP`. Each of the last three axes loses its margins."""
        signed = np.where(is_inside, np.int16(self.furthest), np.int16(-self.furthest))
        for axis, (reach, square) in enumerate(zip(self.reach, self.squares), -3):
            signed = np.moveaxis(_nearest_along_last(np.moveaxis(signed, axis, -1), reach, square), -1, axis)
        signed = self._with_plates_kept(signed)
        return np.copysign(np.sqrt(np.abs(signed), dtype=np.float32) - STEP / 2, signed, dtype=np.float32)

    def _with_plates_kept(self, signed: Array) -> Array:
        """Deepen what lies in one thick slice alone, such as a small lesion, lest it lose half its volume.

        If the slices on both sides agree and have no boundary near, a square is at least a third of theirs.
        """
        inner = [slice(1, -1) if is_thick else slice(None) for is_thick in self.is_thick]
        own = signed[(..., *inner)]
        size = np.abs(own)
        for axis in np.flatnonzero(self.is_thick).tolist():
            ends = slice(None, -2), slice(2, None)
            before, after = (signed[(..., *inner[:axis], end, *inner[axis + 1 :])] for end in ends)
            lesser = np.maximum(np.minimum(before, after), -np.maximum(before, after))
            size = np.maximum(size, lesser // 3 * (lesser >= self.squares[axis]))
        return np.sign(own) * size


def located(index: Array, length: int, sampling: Sampling, is_copied: bool) -> Array:
    """Return positions on one axis after the edge rule. They are NaN where the result is the fill."""
    position = fold(snapped(index), length, sampling)
    position = np.where(np.abs(position - position.round()) < ON_A_CENTRE, position.round(), position)
    return ROUNDINGS[sampling.rounding](position) if is_copied else position


def rival_steps(fraction: Array, is_copied: bool) -> Array:
    """Return the (..., 4) steps from the voxel below a position to those whose labels compete there."""
    if is_copied:
        return np.zeros((*fraction.shape, 4), np.intp)
    return np.where(fraction[..., None] > 0, (-1, 0, 1, 2), (-1, 0, 1, 1))


def _nearest_along_last(signed: Array, reach: int, square: int) -> Array:
    """One pass of a distance transform, on squares that are negative outside the label."""
    length = signed.shape[-1] - 2 * reach
    own = signed[..., reach : reach + length]
    sign, least = np.sign(own), np.abs(own)
    for step in (*range(-reach, 0), *range(1, reach + 1)):
        # A voxel on the other side of the boundary is at no distance from that side.
        other = np.maximum(sign * signed[..., reach + step : reach + step + length], 0)
        np.minimum(least, other + step * step * square, out=least)
    return sign * least
