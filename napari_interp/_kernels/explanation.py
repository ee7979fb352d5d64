"""Why one voxel of an operator's output has its value: its taps, with their values and weights."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, outer_product
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.sampling import Sampling, fold, raw_taps, taps

Fetch = Callable[[Box], Array]
"""A function that reads a box of an operator's input, with the channel axis first if it takes one."""

MAX_TAPS = 2**22
_LONGEST_GAP = 32
"""Taps that lie further apart than this are read in separate boxes."""


@dataclass(frozen=True, eq=False)
class AxisTaps:
    """What one output voxel reads along one axis of the input. Each array has an entry for each tap."""

    position: float
    """The index that is sampled. For a filter it is the centre of the receptive field."""
    padded_position: float
    """Where the edge rule moves that position. It is NaN where there is nothing to read."""
    raw: Array
    """The taps' indices before the edge rule."""
    voxel: Array
    """The voxels that stand in for them, or OUTSIDE for the fill."""
    weight: Array
    padding: Array
    """Whether a tap has its value only because of the edge rule."""
    edge: str
    sampling: Sampling | None = None
    """How values between voxels are formed. A filter has none, since it reads at whole indices."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """The sum behind one voxel. `values` and `weights` are (channels, taps on axis 0, on 1, on 2)."""

    axes: Sequence[AxisTaps]
    values: Array
    weights: Array
    bias: float
    total: float
    """The weighted sum with the bias, or the label that wins."""
    depths: Mapping[float, float] = field(default_factory=dict)
    """Under shape interpolation, each rival's signed distance in mm. `values` are then the winner's."""

    @property
    def position(self) -> Array:
        return np.array([axis.position for axis in self.axes])

    @property
    def padded_position(self) -> Array:
        return np.array([axis.padded_position for axis in self.axes])

    @property
    def padding_share(self) -> float:
        sizes = np.abs(self.weights).sum(axis=0)
        inside = sizes[np.ix_(*(~axis.padding for axis in self.axes))]
        return float(1 - inside.sum() / sizes.sum()) if sizes.any() else 0.0

    def heaviest(self, count: int) -> list[Shape]:
        """The places of the taps that weigh most, in reading order."""
        sizes = np.abs(self.weights).ravel()
        places = np.argpartition(-sizes, count)[:count] if len(sizes) > count else np.arange(len(sizes))
        kept = np.sort(places[sizes[places] > 0])
        return list(map(tuple, np.transpose(np.unravel_index(kept, self.weights.shape)).tolist()))


def taps_at(position: float, length: int, sampling: Sampling) -> AxisTaps:
    """The taps of one position along one axis."""
    folded = fold(np.array(position), length, sampling)
    voxel, weight = taps(np.array([position]), length, sampling)
    raw, _ = raw_taps(np.nan_to_num(folded), sampling)
    padding = (raw < 0) | (raw >= length) | np.isnan(folded)
    # A position that was moved reads real voxels, but only because of the edge rule.
    if not -0.5 <= position <= length - 0.5:
        padding |= not math.isclose(folded, position)
    return AxisTaps(position, float(folded), raw, voxel[0], weight[0], padding, sampling.tap_edge, sampling)


def summed(
    axes: Sequence[AxisTaps], fetch: Fetch, fill: float, weights: Array | None = None, bias: float = 0.0
) -> Explanation:
    """Read the taps and add them up. Unless `weights` is given, each is the product of its axes' weights."""
    count = math.prod(len(axis.raw) for axis in axes)
    if count > MAX_TAPS:
        raise ValueError(f"this voxel has {count} taps, and the probe lists up to {MAX_TAPS}")
    if weights is None:
        weights = outer_product([axis.weight for axis in axes])[None]
    values = read_taps(fetch, [axis.voxel for axis in axes], fill, len(weights))
    is_filter = axes[0].sampling is None
    with np.errstate(invalid="ignore"):
        total = (values * weights).sum() if is_filter else weighted(values, weights)
    return Explanation(axes, values, weights, bias, float(total) + bias)


def weighted(values: Array, weights: Array, axis: int | Shape | None = None) -> Array:
    """The weighted sum of a sample's taps. Unlike in a filter, a NaN of weight 0 is no part of it."""
    with np.errstate(invalid="ignore"):
        return (values * weights).sum(axis=axis, where=weights != 0)


def read_taps(fetch: Fetch, voxels: Sequence[Array], fill: float, channels: int) -> Array:
    """The input's values at every combination of three lists of voxels, as (channels, ...) float64."""
    values = np.full((channels, *map(len, voxels)), fill, np.float64)
    for box in itertools.product(*map(_runs, voxels)):
        held = [(run.start <= line) & (line < run.stop) for line, run in zip(voxels, box)]
        places = np.ix_(*(line[mask] - run.start for line, mask, run in zip(voxels, held, box)))
        values[(..., *np.ix_(*held))] = fetch(box)[(..., *places)]
    return values


def _runs(voxels: Array) -> list[slice]:
    """Group voxels into runs to read. Taps that wrap lie at both ends, and the middle must stay unread."""
    inside = np.unique(voxels[voxels != OUTSIDE])
    groups = np.split(inside, np.flatnonzero(np.diff(inside) > _LONGEST_GAP) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]
