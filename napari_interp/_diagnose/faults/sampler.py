"""A resize or a grid sampler, voxel by voxel, with every habit open to change."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._diagnose.faults.simulation import FILLED, Voxels, gather, letters, marking_fill
from napari_interp._kernels.coordinates import AxisMap, snapped
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.explanation import weighted
from napari_interp._kernels.sampling import Sampling, fold, raw_taps, taps

Rounder = Callable[[Any], Array]
"""A function that rounds one step of a formula to the type that the kernel holds it in."""


def rounder(dtype: DType) -> Rounder:
    return lambda values: np.asarray(values).astype(dtype).astype(np.float64)


@dataclass(frozen=True, eq=False)
class ResizePlacing:
    """Where a resize reads. A `formula` takes the rows and their map, and is None for exact arithmetic."""

    maps: tuple[AxisMap, ...]
    factors: tuple[float | None, ...]
    corners: bool
    formula: Callable[..., Array] | None = None

    @property
    def steps(self) -> Array:
        return np.array([line.scale for line in self.maps])

    def at(self, voxels: Any) -> list[Array]:
        if self.formula:
            return [self.formula(rows, line) for rows, line in zip(voxels[2:], self.maps)]
        return [snapped(line.scale * rows + line.offset) for rows, line in zip(voxels[2:], self.maps)]

    def is_exact(self, axis: int, position: Array) -> Array:
        """Mark the positions that any usual arithmetic finds without error, as the step has few bits."""
        return np.full(len(position), self.maps[axis].scale * 4096 % 1 == 0)


@dataclass(frozen=True, eq=False)
class GridPlacing:
    """Where a grid sampler reads. Each tuple has an entry for D, H and W."""

    grid: Array
    """The normalised positions, as (N, Do, Ho, Wo, components)."""
    lengths: Shape
    corners: tuple[bool, ...]
    components: Shape = (2, 1, 0)
    formula: Callable[..., Array] | None = None
    """What finds positions in place of `unnormalised`, from the same arguments."""
    of_first_item: bool = False

    def at(self, voxels: Any) -> list[Array]:
        points = self.grid[0 if self.of_first_item else voxels[0], voxels[2], voxels[3], voxels[4]]
        positions = []
        for component, length, corners in zip(self.components, self.lengths, self.corners):
            # An image has no third component, and is read on its one slice.
            values = points[..., component] if component < points.shape[-1] else np.zeros(points.shape[:-1])
            positions.append((self.formula or unnormalised)(values.astype(np.float64), length, corners))
        return positions

    def is_exact(self, axis: int, position: Array) -> Array:
        return 2 * position % 1 == 0


def unnormalised(values: Array, length: int, corners: bool) -> Array:
    """Turn a grid's values into positions on an axis of this length."""
    return values * ((length - corners) / 2) + (length - 1) / 2


@dataclass(frozen=True, eq=False)
class Sampler:
    """A core that blends the voxels about a position. Each tuple has an entry for D, H and W."""

    source: Array
    strides: Shape
    axes: Shape
    """The spatial axes that the user's arrays have."""
    placing: ResizePlacing | GridPlacing
    samplings: tuple[Sampling, ...]
    fill: float
    edges: tuple[tuple[str, str], ...]
    """The rules below and above each axis: the engine's, or those that `_edge_taps` adds."""
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)
    lower_tap: Callable[[Array, int], Array] | None = None
    """What finds a linear kernel's first tap from the position and the length, in place of floor."""
    masks_taps: bool = False
    """Whether a linear kernel's tap outside reads the fill even after its position was folded inside."""
    whole_positions: Rounder | None = None
    """What picks the voxel of "nearest", in place of its rounding rule."""
    axis_weights: Rounder | None = None
    """A change to the weights of each axis, before they are multiplied together."""
    fraction: Rounder | None = None
    """A change to the share of a linear kernel's second tap."""
    reweigh: Callable[[Array], Array] | None = None
    """A change to the (outputs, taps on D, on H, on W) weights."""
    stored: Rounder | None = None
    """What rounds the voxels as they are read."""

    @property
    def lengths(self) -> Shape:
        return self.source.shape[2:]

    @property
    def kernel(self) -> str:
        return self.samplings[2].kernel

    @property
    def taps(self) -> int:
        return math.prod(math.ceil(2 * self.samplings[axis].reach) for axis in self.axes)

    @property
    def is_wide(self) -> bool:
        """Whether each try is so slow that only the commonest mistakes get one."""
        return self.taps > 512

    def samplings_with(self, axes: Shape, **changes: Any) -> tuple[Sampling, ...]:
        return tuple(replace(old, **changes) if k in axes else old for k, old in enumerate(self.samplings))

    def other_orders(self) -> Iterator[tuple[Shape, str]]:
        """Give each way to mix up the user's axes, as an order of all three and as the letters of theirs."""
        for moved in list(permutations(self.axes))[1:]:
            yield (*range(3 - len(moved)), *moved), letters(moved)

    def positions(self, voxels: Voxels) -> list[Array]:
        return [at + shift for at, shift in zip(self.placing.at(voxels), self.shift)]

    def _edge_taps(self, axis: int, position: Array, edge: str) -> tuple[Array, Array]:
        """Give the taps under an edge rule, which may be a faulty one.

        "early" clamps a voxel too soon, and "last_early" only the last tap. "strict" takes the end voxels
        for outside. "taps_clamped" leaves the position outside, and "unchecked" lets taps leave the axis.
        """
        length, sampling = self.lengths[axis], self.samplings[axis]
        if edge in ("last_early", "strict"):
            is_open = edge == "last_early" and sampling.edge == "border"
            # As in PyTorch, a position past the last voxel is left there, and only its taps are clamped.
            plain = "taps_clamped" if is_open else sampling.edge
            index, weight = self._edge_taps(axis, np.maximum(position, 0) if is_open else position, plain)
            if edge == "strict":
                return np.where((index == 0) | (index == length - 1), FILLED, index), weight
            return np.column_stack([index[:, :-1], np.minimum(index[:, -1], max(length - 2, 0))]), weight
        if edge == "early":
            length, edge = max(length - 1, 1), "border"
        is_folded = edge not in ("taps_clamped", "unchecked")
        sampling = replace(sampling, edge=edge if is_folded else "border")
        is_linear = sampling.kernel == "linear" and sampling.stretch == 1
        has_own_taps = is_linear and (self.lower_tap or self.fraction or self.masks_taps)
        if is_folded and not has_own_taps:
            index, weight = taps(position, length, sampling)
            return marking_fill(index), weight
        folded = fold(position, length, sampling) if is_folded else position.clip(-4 * length, 5 * length)
        lost = np.isnan(folded)
        folded = np.where(lost, 0, folded)
        index, weight = self._linear_taps(folded, length) if has_own_taps else raw_taps(folded, sampling)
        if edge != "unchecked":
            tap_edge = "zeros" if self.masks_taps else sampling.tap_edge
            index = marking_fill(np.where(lost[:, None], OUTSIDE, remap(index, length, tap_edge)))
        return index, weight

    def _linear_taps(self, position: Array, length: int) -> tuple[Array, Array]:
        lower = self.lower_tap(position, length) if self.lower_tap else np.floor(position)
        share = self.fraction(position - lower) if self.fraction else position - lower
        return lower.astype(np.intp)[:, None] + np.arange(2), np.column_stack([1 - share, share])

    def axis_taps(self, axis: int, position: Array) -> tuple[Array, Array]:
        if axis not in self.axes:
            return np.zeros((len(position), 1), np.intp), np.ones((len(position), 1))
        below, above = self.edges[axis]
        position = self.whole_positions(position) if self.whole_positions else position
        index, weight = self._edge_taps(axis, position, below)
        if above != below:
            high = position > (self.lengths[axis] - 1) / 2
            index[high], weight[high] = self._edge_taps(axis, position[high], above)
        return index, self.axis_weights(weight) if self.axis_weights else weight

    def terms(self, voxels: Voxels, positions: list[Array]) -> tuple[Array, Array]:
        """Give the values and the weights of the taps, as (outputs, taps on D, on H, on W)."""
        lines, (z, y, x) = zip(*(self.axis_taps(axis, at) for axis, at in enumerate(positions)))
        starts = voxels[0] * self.strides[0] + voxels[1] * self.strides[1]
        values = gather(self.source, self.strides, starts[:, None], list(lines), self.fill)[:, 0]
        weights = z[:, :, None, None] * y[:, None, :, None] * x[:, None, None, :]
        values = self.stored(values) if self.stored else values
        return values, self.reweigh(weights) if self.reweigh else weights

    def values_at(self, voxels: Voxels, positions: list[Array]) -> Array:
        totals = weighted(*self.terms(voxels, positions), axis=(1, 2, 3))
        return np.where(np.isfinite(sum(positions)), totals, np.nan)

    def values(self, voxels: Voxels) -> Array:
        return self.values_at(voxels, self.positions(voxels))

    def narrow_error(self, voxels: Voxels) -> Array:
        values, _ = self.terms(voxels, self.positions(voxels))
        # A cubic's weights are small differences of larger terms, each of which is rounded.
        roundings = (2 + math.sqrt(self.taps) / 2) * (3 if self.kernel == "cubic" else 1)
        return roundings * np.abs(values).max(axis=(1, 2, 3))

    def faces_passed(self, voxels: Voxels) -> Array:
        passed = np.zeros((3, 2, voxels.shape[1]), bool)
        for axis, position in enumerate(self.positions(voxels)):
            if axis in self.axes:
                margin = self.samplings[axis].reach - 1
                passed[axis] = position < margin, position >= self.lengths[axis] - 1 - margin
        return passed.reshape(6, -1)
