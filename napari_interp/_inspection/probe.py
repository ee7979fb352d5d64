"""Why one voxel of a result has its value."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._inspection.conventions import normalised, positions_under
from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import OUTSIDE, Sampling, fold, raw_taps, remap, taps
from napari_interp._spatial.account import Filtered, Sampled
from napari_interp._spatial.filter_kernels import Terms, dense
from napari_interp._spatial.plan import Plan

MAX_TAPS = 2**22
_PLOT_VOXELS = 4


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
        return list(
            zip(
                *(
                    axis.tolist()
                    for axis in np.unravel_index(np.sort(places[sizes[places] > 0]), self.weights.shape)
                )
            )
        )

    @property
    def padding_share(self) -> float:
        inside = np.abs(self.weights).sum(axis=0)[np.ix_(*(~axis.padding for axis in self.axes))].sum()
        return float(1 - inside / total) if (total := np.abs(self.weights).sum()) else 0.0


@dataclass(frozen=True, eq=False)
class Profile:
    """A line through the sample along one source axis, in source indices."""

    length: int
    position: float
    centres: Array
    centre_values: Array
    curve_positions: Array
    curve: Array
    outputs: dict[bool, Array]
    """Where neighbouring outputs read, under each `align_corners`. Empty for a filter."""
    field: tuple[float, float]
    """The first and last tap."""


def one_voxel(index: Shape) -> Box:
    return tuple(slice(at, at + 1) for at in index)


def read_taps(plan: Plan, index: Shape, voxels: list[Array]) -> Array:
    """The source's values at every combination of three lists of voxels, as (channels, ...) float64."""
    data: Any = plan.source.data
    needed = tuple(
        slice(int(v[v >= 0].min()), int(v.max()) + 1) if v.max() >= 0 else slice(0, 1) for v in voxels
    )
    block = np.asarray(
        data[index[: len(plan.job.leading)] + (slice(None),) * len(plan.operator.traits.takes) + needed]
    )
    block = block if block.ndim == 4 else block[None]
    values = block[(slice(None), *np.ix_(*(np.maximum(v - run.start, 0) for v, run in zip(voxels, needed))))]
    values = values.astype(np.float64)
    for axis, v in enumerate(voxels):
        values[(slice(None),) * (axis + 1) + (v == OUTSIDE,)] = plan.job.operator.fill
    return values


def _weighted(values: Array, weights: Array) -> float:
    with np.errstate(invalid="ignore"):
        return float((values * weights).sum(where=weights != 0))


def explain(plan: Plan, index: Shape) -> Explanation:
    """`index` names a voxel of the result, leading axes included."""
    if len(index) != len(plan.shape) or not all(0 <= at < n for at, n in zip(index, plan.shape)):
        raise ValueError(f"voxel {index} lies outside a result of shape {plan.shape}")
    assert plan.account is not None
    if isinstance(plan.account, Filtered):
        return _explain_filter(plan, plan.account, index)
    return _explain_sample(plan, plan.account, index)


def _position(positions: Positions, box: Box, account: Sampled) -> Array:
    found = positions.at(box).reshape(3, -1)
    return snapped(found) if account.resizes else found


def _axis_taps(position: float, length: int, sampling: Sampling) -> tuple[float, AxisTaps, Array]:
    at = np.array([position])
    folded = float(fold(at, length, sampling)[0])
    voxel, weight = (row[0] for row in taps(at, length, sampling))
    raw = raw_taps(np.nan_to_num(np.array([folded])), sampling)[0][0]
    padding = (voxel != raw) | (math.isnan(folded))
    # A position that was moved reads real voxels, but only because of the edge rule.
    if not -0.5 <= position <= length - 0.5:
        padding |= not math.isclose(folded, position)
    return folded, AxisTaps(raw, voxel, padding), weight


def _check_taps(counts: Shape) -> None:
    if math.prod(counts) > MAX_TAPS:
        raise ValueError(f"this voxel has {math.prod(counts)} taps, and the probe lists up to {MAX_TAPS}")


def _explain_sample(plan: Plan, account: Sampled, index: Shape) -> Explanation:
    shape = plan.source.shape[-3:]
    position = _position(account.positions, one_voxel(index[-3:]), account)[:, 0]
    folded, axes, lines = zip(*map(_axis_taps, position, shape, account.samplings))
    _check_taps(tuple(map(len, lines)))
    values, weights = read_taps(plan, index, [axis.voxel for axis in axes]), dense(list(lines))[None]
    total = _weighted(values, weights)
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


def profile(plan: Plan, index: Shape, found: Explanation, axis: int) -> Profile | None:
    """None where the position is not finite."""
    account, length, position = plan.account, plan.source.shape[-3:][axis], float(found.position[axis])
    if not (np.abs(found.position) < 2**40).all():
        return None
    raw = found.axes[axis].raw + round(
        position - found.padded_position[axis] if np.isfinite(found.padded_position[axis]) else position
    )
    reach = min(max(_PLOT_VOXELS, int(np.ptp(raw)) // 2 + 2), 200)
    centres = np.arange(-reach, reach + 1) + round(position)
    if isinstance(account, Filtered):
        voxels = [other.voxel[[len(other.voxel) // 2]] for other in found.axes]
        voxels[axis] = remap(centres, length, account.stencil.edge)
        line = read_taps(plan, index, voxels)[0].ravel()
        return Profile(length, position, centres, line, centres, line, {}, (raw[0], raw[-1]))
    assert account is not None
    curve_positions = np.linspace(centres[0], centres[-1], 12 * 2 * _PLOT_VOXELS + 1)
    values = _along(plan, account, index, found, axis, np.concatenate([centres, curve_positions]))
    outputs = {aligned: _neighbours(plan, account, index, axis, aligned) for aligned in (False, True)}
    return Profile(
        length,
        position,
        centres,
        values[: len(centres)],
        curve_positions,
        values[len(centres) :],
        outputs,
        (raw[0], raw[-1]),
    )


def _along(
    plan: Plan, account: Sampled, index: Shape, found: Explanation, axis: int, positions: Array
) -> Array:
    """The interpolated values as the position moves along one axis, and stays on the others."""
    shape = plan.source.shape[-3:]
    voxel, weight = taps(positions, shape[axis], account.samplings[axis])
    wanted, places = np.unique(voxel, return_inverse=True)
    voxels = [wanted if other == axis else found.axes[other].voxel for other in range(3)]
    across = dense(
        [
            taps(found.position[[other]], shape[other], account.samplings[other])[1][0]
            for other in range(3)
            if other != axis
        ]
    )
    line = np.array(
        [_weighted(plane, across) for plane in np.moveaxis(read_taps(plan, index, voxels)[0], axis, 0)]
    )
    with np.errstate(invalid="ignore"):
        return (line[places.reshape(voxel.shape)] * weight).sum(axis=1, where=weight != 0)


def _neighbours(plan: Plan, account: Sampled, index: Shape, axis: int, aligned: bool) -> Array:
    box, at = list(one_voxel(index[-3:])), index[-3:][axis]
    box[axis] = slice(max(at - 16, 0), min(at + 17, plan.geometry.shape[axis]))
    return _position(positions_under(account, plan.source.shape[-3:], aligned), tuple(box), account)[axis]


@dataclass(frozen=True, eq=False)
class Patch:
    """The padded source about the sample, on one slice. Positions count from its first voxel."""

    axis: int
    slice: int
    values: Array
    padding: Array
    sample: Array
    taps: Array
    weights: Array
    """Summed through the slices, as shares of the largest."""


def patch(plan: Plan, index: Shape, found: Explanation, axis: int) -> Patch | None:
    """None where the position is not finite."""
    if not np.isfinite(found.padded_position).all():
        return None
    account, shape = plan.account, plan.source.shape[-3:]
    assert account is not None
    edge = account.stencil.edge if isinstance(account, Filtered) else account.samplings[0].edge
    shown = [other for other in range(3) if other != axis]
    reach = min(max(_PLOT_VOXELS, *(int(np.ptp(found.axes[other].raw)) // 2 + 2 for other in shown)), 40)
    runs = [
        round(at) + np.arange(-reach, reach + 1) * (other != axis)
        for other, at in enumerate(found.padded_position.tolist())
    ]
    runs[axis] = runs[axis][:1]
    values = read_taps(plan, index, [remap(run, n, edge) for run, n in zip(runs, shape)])[0].squeeze(axis)
    z, y, x = ((run < 0) | (run >= n) for run, n in zip(np.ix_(*runs), shape))
    corner, weights = (
        np.array([runs[other][0] for other in shown]),
        np.abs(found.weights).sum(axis=(0, axis + 1)),
    )
    taps = np.stack(np.meshgrid(*(found.axes[other].raw for other in shown), indexing="ij"), axis=-1) - corner
    kept = (weights > 0) & ((taps >= 0) & (taps <= 2 * reach)).all(axis=-1)
    sample = found.padded_position[shown] - corner
    return Patch(
        axis,
        int(runs[axis][0]),
        values,
        (z | y | x).squeeze(axis),
        sample,
        taps[kept],
        weights[kept] / (weights.max() or 1),
    )
