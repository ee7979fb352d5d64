"""Mark the voxels of an output that are further from a call's result than rounding explains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, dtype_named, is_float, one_voxel
from napari_interp._core.threads import Progress
from napari_interp._diagnose.convention import ABRUPT_EDGES, Footprint, Precision, eps_of
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.gradients import GridSlopes, Spreader
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler
from napari_interp._diagnose.faults.simulation import Voxels
from napari_interp._diagnose.faults.trial import as_voxels
from napari_interp._diagnose.judging.evidence import (
    Discrepancy,
    Evidence,
    has_many_values,
    holds,
    largest_error,
    out_of_tolerance,
)
from napari_interp._diagnose.judging.tolerance import Tolerance
from napari_interp._diagnose.prediction.values import Indices, each_slab
from napari_interp._diagnose.tool_setup import Setup, Site

_TIES_AT_ONCE, _TAPS_AT_ONCE = 2**14, 2**20
_FLOAT32 = np.dtype(np.float32)


def precision_for(dtype: DType, output: Array) -> Precision:
    """Hold an output to the less exact of its own type and the one that it should have."""
    stored = output.dtype
    if not is_float(stored):
        return Precision(stored, stored, "half_even")
    # A kernel on half types may hand back its float32 sums.
    is_unrounded = dtype.itemsize == 2 and stored.itemsize > 2 and not holds(output, dtype)
    wanted = dtype if is_float(dtype) and not is_unrounded else _FLOAT32
    return Precision(stored, max(stored, wanted, key=eps_of))


@dataclass(frozen=True)
class Allowance:
    """How far a right kernel may be off, at the loosest."""

    precision: Precision
    slack: float
    """The most error that any voxel is allowed, before the rounding to the output's type."""
    nudge: float
    """The most by which a position may be off, in voxels."""


def compare_within(
    output: Array, expected: Array, allowed: Array, precision: Precision, progress: Progress | None
) -> Discrepancy:
    """Judge every voxel against a tolerance that is given for each."""
    residual, wrong = np.empty(output.shape, np.float32), np.empty(output.shape, bool)

    def work(site: Site) -> None:
        actual, right = site.of(output).astype(np.float64), site.of(expected)
        difference, is_wrong = out_of_tolerance(actual, right, site.of(allowed), precision)
        # Kernels differ on whether an infinity becomes NaN.
        excused = ~np.isfinite(actual) & ~np.isfinite(right)
        site.of(residual)[...] = np.where(excused, 0, difference)
        site.of(wrong)[...] = is_wrong & ~excused

    each_slab(output.shape, work, progress)
    return Discrepancy(residual, wrong, largest_error(residual), not wrong.any())


class ConvolutionJudge:
    """The tolerance of a convolution."""

    def __init__(self, core: Convolver, expected: Array, precision: Precision) -> None:
        self._expected, self._allowed = expected, core.allowed(precision.position_eps)
        self.allowance = Allowance(precision, float(self._allowed.max()), 0.0)

    def allowed_at(self, voxel: Shape) -> float:
        return float(self._allowed[voxel])

    def compare(self, output: Array, progress: Progress | None) -> Discrepancy:
        return compare_within(output, self._expected, self._allowed, self.allowance.precision, progress)


class SamplingJudge:
    """The tolerance of a resize or a grid sampler. An area resize has no `core`."""

    def __init__(self, call: Call, core: Sampler | None, precision: Precision) -> None:
        self._core, self._precision = core, precision
        self._expected = call.in_5d(call.expected)
        lengths, counts = call.source.shape[2:], self._expected.shape[2:]
        grid = core.placing.grid if core and isinstance(core.placing, GridPlacing) else None
        self._tolerance = Tolerance(Setup(call.source, counts, grid, call.expected.ndim - 2), self._expected)
        self._steps = np.divide(lengths, counts)
        self._footprint = footprint = self._made_footprint()
        self._value_error, position_error = self._tolerance.errors(footprint, precision)
        magnitude = float(np.fmax(self._tolerance.magnitude, abs(footprint.fill)))
        # PyTorch picks voxels in float32, whatever the input's type.
        nudge = 2 * (eps_of(_FLOAT32) if footprint.picks else precision.position_eps) * max(lengths)
        self.allowance = Allowance(precision, magnitude * (2 * self._value_error + 4 * position_error), nudge)

    def _made_footprint(self) -> Footprint:
        if (core := self._core) is None:
            windows = tuple(self._steps.clip(1))
            return Footprint(windows, frozenset({"pooled"}), frozenset({"border"}), False, 0.0)
        reaches = tuple(sampling.reach for sampling in core.samplings)
        edges = frozenset(core.edges[2])
        return Footprint(reaches, frozenset({core.kernel}), edges, core.kernel == "nearest", core.fill)

    def _predict(self, site: Site) -> tuple[Array, Indices]:
        expected = site.of(self._expected)
        if self._core is None:
            return expected, [(rows + 0.5) * step - 0.5 for rows, step in zip(site.mesh, self._steps)]
        return expected, self._core.placing.at((site.batch, None, *site.mesh))

    def allowed_at(self, voxel: Shape) -> float:
        site = Site(voxel[0], slice(voxel[1], voxel[1] + 1), one_voxel(voxel[2:]))
        expected, indices = self._predict(site)
        return self._tolerance.at(self._footprint, self._precision, site, indices, expected).item()

    def compare(self, output: Array, progress: Progress | None) -> Discrepancy:
        footprint, precision, tolerance = self._footprint, self._precision, self._tolerance
        evidence = Evidence(tolerance.setup, output, [[precision]], tolerance)
        discrepancy = evidence.compare_with(self._predict, footprint, precision, progress)
        if discrepancy.wrong.mean() < 0.1 and self._hides_a_half_type(output):
            allowed = np.broadcast_to(self._value_error * tolerance.magnitude, output.shape)
            return compare_within(output, self._expected, allowed, precision, progress)
        jumps = footprint.picks or not footprint.edges.isdisjoint(ABRUPT_EDGES)
        if jumps and self._core and not discrepancy.matches:
            return _excusing(discrepancy, partial(self._is_at_tie, self._core, output), self._core.taps)
        return discrepancy

    def _hides_a_half_type(self, output: Array) -> bool:
        """Whether the values are a half type's, which the room for positions on a long axis would excuse."""
        if self._footprint.picks or self._precision.rounds:
            return False
        is_held = any(holds(output, dtype_named(name)) for name in ("float16", "bfloat16"))
        return is_held and has_many_values(output) and bool(np.isfinite(output).all())

    def _is_at_tie(self, core: Sampler, output: Array, voxels: Voxels) -> Array:
        """Mark the voxels that a rounding error in the position explains. An exact tie has no such error."""
        slack, nudge = self.allowance.slack, self.allowance.nudge
        positions, actual = core.positions(voxels), output[tuple(voxels)].astype(np.float64)
        doubts = [np.where(core.placing.is_exact(k, at), 0, nudge) for k, at in enumerate(positions)]
        is_right = np.zeros(len(actual), bool)
        for signs in product((-1, 1), repeat=3):
            nudged = [at + sign * doubt for at, sign, doubt in zip(positions, signs, doubts)]
            _, is_off = out_of_tolerance(actual, core.values_at(voxels, nudged), slack, self._precision)
            is_right |= ~is_off
        return is_right


class GradientJudge:
    """The tolerance of a gradient or a transposed convolution, whose `bound` is in units of epsilon."""

    def __init__(self, call: Call, bound: Array, precision: Precision) -> None:
        self._call, self._bound, self._precision = call, bound, precision
        # A simulation measures a slope, and PyTorch picks voxels, only as finely as float32 would.
        self._coarse_eps = max(precision.position_eps, eps_of(_FLOAT32))
        eps = self._coarse_eps if isinstance(call.core, GridSlopes) else precision.position_eps
        self.allowance = Allowance(precision, eps * float(bound.max(initial=0)), 0.0)

    def allowed_at(self, voxel: Shape) -> float:
        return self._precision.position_eps * float(self._bound[voxel])

    def compare(self, output: Array, progress: Progress | None) -> Discrepancy:
        call, allowed = self._call, self._precision.position_eps * self._bound
        discrepancy = compare_within(output, call.in_5d(call.expected), allowed, self._precision, progress)
        if discrepancy.matches or not (isinstance(call.core, Spreader | GridSlopes) and call.core.has_jumps):
            return discrepancy
        return _excusing(discrepancy, partial(self._is_at_jump, call.core, output), call.core.taps)

    def _is_at_jump(self, core: Spreader | GridSlopes, output: Array, voxels: Voxels) -> Array:
        """Mark the voxels that lie between the two sides of a jump, or whose position is not finite."""
        eps = self._precision.position_eps if isinstance(core, GridSlopes) else self._coarse_eps
        low, high = core.span(voxels, eps)
        actual, allowed = output[tuple(voxels)].astype(np.float64), self._bound[tuple(voxels)]
        # Where nothing jumps, the voxel is held to the bound of its own type.
        jumps = (high - low > self._coarse_eps * allowed) | isinstance(core, Spreader)
        slack = (self._coarse_eps if isinstance(core, GridSlopes) else self._precision.position_eps) * allowed
        _, is_off = out_of_tolerance(actual, np.clip(actual, low, high), slack, self._precision)
        return (jumps & ~is_off) | (np.isnan(low) & isinstance(core, GridSlopes))


def _excusing(discrepancy: Discrepancy, is_excused: Callable[[Voxels], Array], taps: int) -> Discrepancy:
    """Take from the wrong voxels those that a rounding of their positions explains."""
    wrong, residual = discrepancy.wrong, discrepancy.residual
    places, step = np.flatnonzero(wrong), int(np.clip(_TAPS_AT_ONCE // taps, 1, _TIES_AT_ONCE))
    for first in range(0, len(places), step):
        voxels = as_voxels(places[first : first + step], wrong.shape)
        is_right = is_excused(voxels)
        excused = tuple(voxels[:, is_right])
        wrong[excused], residual[excused] = False, 0
        if is_right.mean() < 0.01:
            # The output is wrong whatever its ties are.
            break
    return replace(discrepancy, max_error=largest_error(residual), matches=not wrong.any())


Judge = ConvolutionJudge | SamplingJudge | GradientJudge


def judge_for(call: Call, output: Array) -> Judge:
    precision = precision_for(call.dtype, output)
    if call.bound is not None:
        return GradientJudge(call, call.bound, precision)
    if isinstance(call.core, Convolver):
        return ConvolutionJudge(call.core, call.in_5d(call.expected), precision)
    return SamplingJudge(call, call.core if isinstance(call.core, Sampler) else None, precision)
