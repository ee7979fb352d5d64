"""The taps of one voxel, with their values and weights."""

import math
from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.conventions import normalised
from napari_interp._inspection.probe.reading import read_taps, weighted
from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import Sampling, fold, raw_taps, remap, taps
from napari_interp._spatial.account import Filtered, Sampled
from napari_interp._spatial.filter_kernels import Terms, dense
from napari_interp._spatial.plan import Plan

MAX_TAPS = 2**22


@dataclass(frozen=True, eq=False)
class AxisTaps:
    raw: Array
    """Indices before the edge rule."""
    voxel: Array
    """The voxels that stand in for them, or OUTSIDE for the fill."""
    padding: Array


@dataclass(frozen=True, eq=False)
class Explanation:
    """`values` and `weights` are (channels, taps on axis 0, on axis 1, on axis 2)."""

    position: Array
    """The source index, before padding. For a filter, the centre of the receptive field."""
    padded_position: Array
    normalised: Array | None
    """In x, y, z order. A filter has none."""
    axes: list[AxisTaps]
    values: Array
    weights: Array
    bias: float
    total: float
    """The weighted sum with the bias, or the label that wins a vote."""

    def heaviest(self, count: int) -> list[Shape]:
        """The places of the taps that weigh most, in reading order."""
        sizes = np.abs(self.weights).ravel()
        places = np.argpartition(-sizes, count)[:count] if len(sizes) > count else np.arange(len(sizes))
        kept = np.sort(places[sizes[places] > 0])
        return list(map(tuple, np.transpose(np.unravel_index(kept, self.weights.shape)).tolist()))

    @property
    def padding_share(self) -> float:
        inside = np.abs(self.weights).sum(axis=0)[np.ix_(*(~axis.padding for axis in self.axes))].sum()
        return float(1 - inside / total) if (total := np.abs(self.weights).sum()) else 0.0


def one_voxel(index: Shape) -> Box:
    return tuple(slice(at, at + 1) for at in index)


def explain(plan: Plan, index: Shape) -> Explanation:
    """`index` names a voxel of the result, leading axes included."""
    if len(index) != len(plan.shape) or not all(0 <= at < n for at, n in zip(index, plan.shape)):
        raise ValueError(f"voxel {index} lies outside a result of shape {plan.shape}")
    assert plan.account is not None
    if isinstance(plan.account, Filtered):
        return _explain_filter(plan, plan.account, index)
    return _explain_sample(plan, plan.account, index)


def read_positions(positions: Positions, box: Box, account: Sampled) -> Array:
    found = positions.at(box).reshape(3, -1)
    # As the weight tables do. A vote has none, and takes each position as it comes.
    return snapped(found) if account.resizes else found


def _axis_taps(position: float, length: int, sampling: Sampling) -> tuple[float, AxisTaps, Array]:
    at = np.array([position])
    folded = float(fold(at, length, sampling)[0])
    voxel, weight = (row[0] for row in taps(at, length, sampling))
    raw = raw_taps(np.nan_to_num(np.array([folded])), sampling)[0][0]
    padding = (raw < 0) | (raw >= length) | math.isnan(folded)
    # A position that was moved reads real voxels, but only because of the edge rule.
    if not -0.5 <= position <= length - 0.5:
        padding |= not math.isclose(folded, position)
    return folded, AxisTaps(raw, voxel, padding), weight


def _check_taps(counts: Shape) -> None:
    if math.prod(counts) > MAX_TAPS:
        raise ValueError(f"this voxel has {math.prod(counts)} taps, and the probe lists up to {MAX_TAPS}")


def _explain_sample(plan: Plan, account: Sampled, index: Shape) -> Explanation:
    shape = plan.source.shape[-3:]
    position = read_positions(account.positions, one_voxel(index[-3:]), account)[:, 0]
    folded, axes, lines = zip(*map(_axis_taps, position, shape, account.samplings))
    _check_taps(tuple(map(len, lines)))
    values, weights = read_taps(plan, index, [axis.voxel for axis in axes]), dense(list(lines))[None]
    total = float(weighted(values, weights))
    if account.votes:
        scores = {label: weights[values == label].sum() for label in np.unique(values).tolist()}
        total = min(label for label, score in scores.items() if score >= max(scores.values()) - 1e-9)
    with np.errstate(invalid="ignore"):
        grid = normalised(position, shape, account.align_corners)
    return Explanation(position, np.array(folded), grid, list(axes), values, weights, 0.0, total)


def _explain_filter(plan: Plan, account: Filtered, index: Shape) -> Explanation:
    stencil = account.stencil
    _check_taps(stencil.kernel)
    axes = []
    for axis, at in enumerate(index[-3:]):
        raw = stencil.starts(axis)[at] + stencil.dilation[axis] * np.arange(stencil.kernel[axis])
        voxel = remap(raw, stencil.input_shape[axis], stencil.edge)
        axes.append(AxisTaps(raw, voxel, (raw < 0) | (raw >= stencil.input_shape[axis])))
    values = read_taps(plan, index, [axis.voxel for axis in axes])
    channel = index[-4] if plan.operator.traits.gives else 0
    kernel, bias = account.kernel, float(account.bias[channel])
    weights = _effective(kernel, values) if isinstance(kernel, Terms) else kernel[channel].astype(np.float64)
    centre = np.array([axis.raw.mean() for axis in axes])
    with np.errstate(invalid="ignore"):
        return Explanation(
            centre, centre, None, axes, values, weights, bias, float((values * weights).sum()) + bias
        )


def _effective(kernel: Terms, values: Array) -> Array:
    """One kernel with the effect of all terms here.

    A sum and a magnitude both scale with their arguments, so each equals its slopes times those arguments.
    """
    terms = np.array([dense(lines) for lines in kernel.terms])
    with np.errstate(invalid="ignore"):
        sums = np.nan_to_num((terms * values).sum(axis=(1, 2, 3)), posinf=0, neginf=0)
    step = 1e-6 * (np.abs(sums).max() or 1)
    nudges = step * np.eye(len(sums))
    slopes = (kernel.combine(sums[:, None] + nudges) - kernel.combine(sums[:, None] - nudges)) / (2 * step)
    return np.tensordot(slopes, terms, 1)[None]
