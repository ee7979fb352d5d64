"""The weight table of one axis. Resize kernels, antialiasing, separable filters and edges all end up here."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, divide_up
from napari_interp._kernels.coordinates import AxisMap
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.explanation import AxisTaps, taps_at
from napari_interp._kernels.sampling import Sampling, taps
from napari_interp._kernels.stencil import Stencil

MAX_ENTRIES = 2**25
"""The most weights that the table of one axis may have."""
_FEW_TAPS = 6
_PIECE_ENTRIES = 2**18
"""A table is built this many weights at a time, since building takes several times their memory."""


@dataclass(frozen=True)
class ResizedAxis:
    """The rule behind the table of a resize: where each output lies, and how it is interpolated."""

    map: AxisMap
    sampling: Sampling


@dataclass(frozen=True, eq=False)
class FilteredAxis:
    """The rule behind the table of a separable filter: a 1-D kernel, laid along one axis of a stencil."""

    stencil: Stencil
    axis: int
    line: Array


@dataclass(frozen=True, eq=False)
class AxisWeights:
    """Output i is the sum of `weight[i, k] * input[index[i, k]]` for k below `count[i]`.

    The fill adds `outside[i]` times its value. An infinite fill adds `outside_infinite[i]`, if that is given,
    because there weights of both signs do not cancel.
    Unused places hold a valid index and weight 0.
    """

    index: Array
    weight: Array
    count: Array
    outside: Array
    length: int
    outside_infinite: Array | None = None
    rule: ResizedAxis | FilteredAxis | None = None
    """What made the table. The table itself no longer tells which of its taps are padding."""
    blocks: dict[Any, Any] = field(default_factory=dict, repr=False)
    """What the matrix form has laid out so far."""

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def is_identity(self) -> bool:
        return bool(
            self.index.shape == (self.length, 1)
            and (self.weight == 1).all()
            and (self.index[:, 0] == np.arange(self.length)).all()
        )

    @cached_property
    def spread(self) -> int:
        """The most voxels that the taps of one output span, or else the most taps."""
        return max(int(np.ptp(self.index, axis=1).max()) + 1, self.index.shape[1])

    @cached_property
    def averages_two(self) -> bool:
        """Whether each output lies between at most two taps, of which one may be the fill."""
        if self.index.shape[1] > 2 or (self.weight < 0).any() or (self.outside < 0).any():
            return False
        return np.allclose(self.weight.sum(axis=1) + self.outside, 1, rtol=0, atol=1e-9)

    @property
    def resizes_widely(self) -> bool:
        """Whether the table is that of a resize with many taps, such as a spline."""
        return not isinstance(self.rule, FilteredAxis) and self.index.shape[1] > _FEW_TAPS

    @cached_property
    def weight_float32(self) -> Array:
        return self.weight.astype(np.float32)

    def taps(self, output: int) -> AxisTaps:
        if isinstance(self.rule, FilteredAxis):
            return self.rule.stencil.taps(self.rule.axis, output, self.rule.line)
        if isinstance(self.rule, ResizedAxis):
            return taps_at(float(self.rule.map.positions[output]), self.length, self.rule.sampling)
        voxel, weight = (part[output, : self.count[output]] for part in (self.index, self.weight))
        centre = float(voxel @ weight)
        return AxisTaps(centre, centre, voxel, voxel, weight, np.zeros(len(voxel), bool), "border")

    def needs(self, outputs: slice) -> slice:
        index = self.index[outputs]
        return slice(int(index.min()), int(index.max()) + 1)

    @cached_property
    def _infinite_share(self) -> Array:
        if self.outside_infinite is None:
            return _sum_of_infinities(self.outside[:, None], self.outside[:, None] != 0)
        return self.outside_infinite

    def pads(self, outputs: slice) -> bool:
        return bool(self._infinite_share[outputs].any())

    def shares(self, outputs: slice, finite: bool) -> tuple[Array, Array]:
        """What the taps inside and the taps outside each make of a constant: 1, or else infinity."""
        weight = self.weight[outputs]
        if finite:
            return weight.sum(axis=1), self.outside[outputs]
        used = np.arange(weight.shape[1]) < self.count[outputs, None]
        return _sum_of_infinities(weight, used), self._infinite_share[outputs]

    def window(self, outputs: slice) -> tuple[slice, Array]:
        """A block of the weight matrix: the inputs that these outputs read, and outputs x those inputs."""
        inputs, index = self.needs(outputs), self.index[outputs]
        width = inputs.stop - inputs.start
        places = index - inputs.start + width * np.arange(len(index))[:, None]
        block = np.bincount(places.ravel(), self.weight[outputs].ravel(), len(index) * width)
        return inputs, block.reshape(-1, width)


Tables = tuple[AxisWeights, ...]
"""A table for each spatial axis."""


def _sum_of_infinities(weight: Array, counted: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.where(counted, weight * np.inf, 0).sum(axis=1)


def check_entries(outputs: int, per_output: float) -> None:
    if per_output > MAX_ENTRIES / outputs:
        raise MemoryError(
            f"{outputs} outputs of {per_output:.3g} taps each exceed the {MAX_ENTRIES} weights that one axis "
            "may have; use a narrower kernel or a shorter axis"
        )


def table(index: Array, weight: Array, length: int, *, keep_zeros: bool = False) -> AxisWeights:
    """Pack (outputs, taps) indices and weights, some OUTSIDE, so that the taps that are read come first."""
    outside = index == OUTSIDE
    is_tap = (weight != 0) | keep_zeros
    used = is_tap & ~outside
    share = np.where(outside, weight, 0).sum(axis=1)
    infinite = _sum_of_infinities(weight, is_tap & outside)
    count = used.sum(axis=1)
    if not used.all():
        order = np.argsort(~used, axis=1, kind="stable")[:, : max(count.max(), 1)]
        rows = np.arange(len(index))
        # An output with no tap borrows an index from its neighbour, so that it widens no box.
        reading = np.flatnonzero(count)
        donor = reading[np.searchsorted(reading, rows).clip(max=len(reading) - 1)] if len(reading) else rows
        used, index, weight = (array[rows[:, None], order] for array in (used, index, weight))
        index = np.where(used, index, index[donor, :1].clip(min=0))
        weight = np.where(used, weight, 0)
    index = np.array(index, np.intp, order="C")
    weight = np.array(weight, np.float64, order="C")
    return AxisWeights(index, weight, count, share, length, infinite)


def resizing(axis: AxisMap, length: int, sampling: Sampling) -> AxisWeights:
    """The table of one axis of a resize. Short ones are kept, as building one can outlast a small resize."""
    short = sampling.reach <= 2**13 / max(axis.count, length)
    build = _kept_table if short else _new_table
    return build(axis, length, sampling)


def copying(length: int) -> AxisWeights:
    """The table of an axis that stays as it is."""
    return resizing(AxisMap(length, 1, 0), length, Sampling("nearest", "border"))


def _new_table(axis: AxisMap, length: int, sampling: Sampling) -> AxisWeights:
    return replace(sampled(axis.positions, length, sampling), rule=ResizedAxis(axis, sampling))


_kept_table = lru_cache(maxsize=32)(_new_table)


def sampled(positions: Array, length: int, sampling: Sampling) -> AxisWeights:
    """The table that samples an axis at any positions."""
    width = 1 if sampling.kernel == "nearest" else np.ceil(2 * sampling.reach)
    check_entries(len(positions), width)
    step = max(1, _PIECE_ENTRIES // int(width))
    pieces = (
        table(*taps(positions[first : first + step], length, sampling), length)
        for first in range(0, len(positions), step)
    )
    return next(pieces) if len(positions) <= step else _joined(pieces, len(positions), int(width), length)


def _joined(pieces: Iterable[AxisWeights], outputs: int, width: int, length: int) -> AxisWeights:
    """One table of the outputs of several, none of which has more than `width` taps."""
    index = np.empty((outputs, width), np.intp)
    weight = np.zeros((outputs, width))
    count = np.empty(outputs, np.intp)
    outside = np.empty(outputs)
    infinite = np.empty(outputs)
    rows = slice(0, 0)
    for piece in pieces:
        rows = slice(rows.stop, rows.stop + len(piece))
        used = piece.index.shape[1]
        index[rows] = piece.index[:, :1]
        index[rows, :used] = piece.index
        weight[rows, :used] = piece.weight
        count[rows] = piece.count
        outside[rows] = piece.outside
        infinite[rows] = piece.outside_infinite
    most = max(count.max(), 1)
    index = np.ascontiguousarray(index[:, :most])
    weight = np.ascontiguousarray(weight[:, :most])
    return AxisWeights(index, weight, count, outside, length, infinite)


def pooled(length: int, count: int) -> AxisWeights:
    """PyTorch's "area": the plain mean of every voxel that an output touches."""
    outputs: Any = np.arange(count)[:, None]
    start = outputs * length // count
    stop = divide_up((outputs + 1) * length, count)
    index = start + np.arange((stop - start).max())
    return table(np.minimum(index, length - 1), (index < stop) / (stop - start), length)


def correlating(kernel: Array, starts: range, dilation: int, length: int, edge: str) -> AxisWeights:
    """A 1-D cross-correlation, with the kernel's first tap at each of `starts`."""
    check_entries(len(starts), len(kernel))
    index = remap(np.array(starts)[:, None] + dilation * np.arange(len(kernel)), length, edge)
    # A zero in a kernel stays a tap, as it does in every other form of convolution.
    return table(index, np.broadcast_to(kernel, index.shape), length, keep_zeros=True)
