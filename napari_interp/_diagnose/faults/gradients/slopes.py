"""The gradient of a grid, point by point, with every habit open to change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.gradients.links import doubt_of
from napari_interp._diagnose.faults.gradients.spreader import FLOAT32_EPS
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler
from napari_interp._diagnose.faults.simulation import Voxels
from napari_interp._kernels.sampling import Sampling, fold

_STEP = 2.0**-24
"""A slope is measured over this distance, in voxels, which gives it to less than a rounding in float32."""
Signs = Callable[[Array], Array]
"""What gives a slope its sign under reflection, from the position. The mirrors are at 0 and 1."""


def true_signs(position: Array) -> Array:
    return 1 - 2 * (np.floor(position) % 2)


@dataclass(frozen=True, eq=False)
class GridSlopes:
    """A core that sums over the channels `given` times the slope of `forward`. Its axis C is x, y and z."""

    forward: Sampler
    given: Array
    bound: Array
    """The error that rounding explains at each voxel, in units of epsilon."""
    factors: tuple[float, ...] | None = None
    """What multiplies the slopes along D, H and W, in place of the voxels that a unit of the grid spans."""
    signs: Signs | None = None
    unclipped: str | None = None
    """If a position that was clipped keeps a slope, what follows the end: "zeros", "border" or "line"."""
    only_at_end: bool = False
    """Whether only a position that lies just on an end voxel keeps that slope."""
    seen: Array | None = None
    """The output, which shows the side that a kernel takes where the slope jumps."""

    has_jumps = True

    @property
    def placing(self) -> GridPlacing:
        assert isinstance(self.forward.placing, GridPlacing)
        return self.forward.placing

    @property
    def true_factors(self) -> Array:
        return np.subtract(self.placing.lengths, self.placing.corners) / 2

    @property
    def taps(self) -> int:
        return 4 * self.forward.taps * self.given.shape[1]

    @property
    def work(self) -> int:
        """Estimate how many taps are looked at to find a few voxels."""
        return 18 * self.taps

    def _slopes(self, voxels: Voxels, sides: Array, eps: float) -> Array:
        """Give the (voxels, channels) slopes, just beside each position on these (3, voxels) sides."""
        forward, lengths = self.forward, np.array(self.forward.lengths)[:, None]
        is_along = np.array(self.placing.components)[:, None] == voxels[1]
        at = np.array(forward.positions(voxels))
        at = at + sides * (doubt_of(at, lengths, eps) + _STEP)
        scales = np.array(self.true_factors if self.factors is None else self.factors)[:, None]
        steps = _STEP * sides * is_along
        if self.signs or self.unclipped:
            between = self._between_mirrors(at)
            scales = scales * (self.signs or true_signs)(between)
            if self.unclipped:
                if self.only_at_end:
                    scales = scales * (
                        np.abs(at - at.clip(0, lengths - 1)) < 4 * doubt_of(at, lengths, FLOAT32_EPS)
                    )
                forward, at, steps = self._unclipped(at, steps * true_signs(between))
            else:
                scales = scales * true_signs(between)
        channels = self.given.shape[1]
        each = np.tile(voxels, 2).repeat(channels, axis=1)
        each[1] = np.tile(np.arange(channels), 2 * voxels.shape[1])
        ends = np.hstack([at, at + steps]).repeat(channels, axis=1)
        first, second = forward.values_at(each, list(ends)).reshape(2, -1, channels)
        return (second - first) * ((scales * is_along).sum(axis=0) / steps.sum(axis=0))[:, None]

    def _between_mirrors(self, at: Array) -> Array:
        """Scale positions so that the mirrors are at 0 and 1. With no mirrors, each lies between them."""
        between = np.full(at.shape, 0.5)
        for axis, (length, (edge, _)) in enumerate(zip(self.forward.lengths, self.forward.edges)):
            if edge == "symmetric":
                between[axis] = (at[axis] + 0.5) / length
            elif edge == "mirror" and length > 1:
                between[axis] = at[axis] / (length - 1)
        return between

    def _unclipped(self, at: Array, steps: Array) -> tuple[Sampler, Array, Array]:
        """Move positions inside, and give a sampler and steps that find a slope at the ends too."""
        forward, last = self.forward, np.array(self.forward.lengths)[:, None] - 1
        sides = zip(at, forward.lengths, forward.edges)
        inside = np.array([fold(line, length, Sampling("linear", edge)) for line, length, (edge, _) in sides])
        is_reversed = (inside == last) & (self.unclipped == "line")
        steps = np.where((inside == 0) | (inside == last), np.abs(steps), steps)
        edge = "zeros" if self.unclipped == "zeros" else "border"
        return (
            replace(forward, edges=((edge, edge),) * 3),
            inside,
            np.where(is_reversed, -np.abs(steps), steps),
        )

    def _sums(self, voxels: Voxels, sides: list[Shape], eps: float) -> Array:
        """Give the gradient at these voxels for each choice of a side along D, H and W."""
        repeated = np.tile(voxels, len(sides))
        slopes = self._slopes(repeated, np.repeat(np.transpose(sides), voxels.shape[1], axis=1), eps)
        given = self.given[repeated[0], :, repeated[2], repeated[3], repeated[4]]
        return (slopes * given).sum(axis=1).reshape(len(sides), -1)

    def span(self, voxels: Voxels, eps: float) -> tuple[Array, Array]:
        """Give the least and the most that these voxels can be, if positions are rounded with `eps`."""
        sums = self._sums(voxels, list(product((-1, 1), repeat=3)), eps)
        return sums.min(axis=0), sums.max(axis=0)

    def values(self, voxels: Voxels) -> Array:
        above, below = self._sums(voxels, [(1, 1, 1), (-1, -1, -1)], FLOAT32_EPS)
        if self.seen is None:
            return above
        seen = self.seen[tuple(voxels)]
        # A position on a mirror may count as clipped too.
        is_flat = (seen == 0) & (above * below < 0)
        return np.select([is_flat, np.abs(seen - below) < 0.02 * np.abs(above - below)], [0, below], above)

    def weights_at(self, voxel: Shape) -> Array:
        """Give the weight that each voxel of `given` has in one voxel of the result."""
        dense = np.zeros(self.given.shape)
        slopes = self._slopes(np.array(voxel)[:, None], np.ones((3, 1)), 0.0)
        dense[voxel[0], :, voxel[2], voxel[3], voxel[4]] = slopes[0]
        return dense

    def narrow_error(self, voxels: Voxels) -> Array:
        # A position that a narrow type cannot tell from a jump may have the slope of either side.
        at = np.array(self.forward.positions(voxels))
        to_jump = np.abs(2 * at - np.rint(2 * at)) / 2
        along = np.array(self.placing.components)[:, None] == voxels[1]
        return self.bound[tuple(voxels)] * (1 + (along / (to_jump + _STEP)).sum(axis=0) / 4)

    def faces_passed(self, voxels: Voxels) -> Array:
        return self.forward.faces_passed(voxels)
