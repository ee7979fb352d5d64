"""Mark the voxels of an output that are further from a call's result than rounding explains."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import ABRUPT_EDGES, Footprint, Precision, eps_of
from napari_interp._inspection.diagnosis.faults.calls import Call
from napari_interp._inspection.diagnosis.faults.convolver import Convolver
from napari_interp._inspection.diagnosis.faults.sampler import GridPlacing, Sampler
from napari_interp._inspection.diagnosis.faults.trial import as_voxels
from napari_interp._inspection.diagnosis.judging.evidence import (
    Discrepancy,
    Evidence,
    holds,
    largest_error,
    out_of_tolerance,
)
from napari_interp._inspection.diagnosis.judging.tolerance import Tolerance
from napari_interp._inspection.diagnosis.prediction.values import Indices, each_slab
from napari_interp._inspection.diagnosis.scene import Scene, Site
from napari_interp._kernels.arrays import Array, DType, Shape, dtype_named, is_float, one_voxel
from napari_interp._kernels.threads import Progress

_TIES_AT_ONCE = 2**14


def precision_for(dtype: DType, output: Array) -> Precision:
    """An output is held to the less exact of its own type and the one that it should have."""
    stored = output.dtype
    if not is_float(stored):
        return Precision(stored, stored, "half_even")
    wanted = dtype if is_float(dtype) else np.dtype(np.float32)
    if wanted.itemsize == 2 and stored.itemsize > 2 and not holds(output, wanted):
        # A kernel on half types may hand back its float32 sums.
        wanted = np.dtype(np.float32)
    return Precision(stored, max(stored, wanted, key=eps_of))


@dataclass(frozen=True, eq=False)
class Judge:
    """The tolerance of one call, for an output of one precision."""

    call: Call
    precision: Precision
    slack: float
    """This is the most error that is allowed at any voxel, before the rounding to the output's type."""
    nudge: float
    """This is the most by which a right kernel's positions may be off, in voxels."""
    _tolerance: Tolerance | Array
    _footprint: Footprint | None

    @property
    def _expected(self) -> Array:
        return self.call.in_5d(self.call.expected)

    def _indices(self, site: Site) -> Indices:
        core = self.call.core
        if isinstance(core, Sampler):
            return core.placing.at((site.batch, None, *site.mesh))
        steps = np.divide(self.call.source.shape[2:], self._expected.shape[2:])
        return [(rows + 0.5) * step - 0.5 for rows, step in zip(site.mesh, steps)]

    def allowed_at(self, voxel: Shape) -> float:
        site = Site(voxel[0], slice(voxel[1], voxel[1] + 1), one_voxel(voxel[2:]))
        expected = site.of(self._expected)
        if isinstance(self._tolerance, Tolerance) and self._footprint:
            allowed = self._tolerance.at(self._footprint, self.precision, site, self._indices(site), expected)
        else:
            allowed = site.of(self._tolerance)  # type: ignore[arg-type]
        if not self.precision.rounds:
            return allowed.item()
        last = 1.0 if self.precision.integers else eps_of(self.precision.rounded) * abs(expected.item())
        return allowed.item() + last / 2

    def compare(self, output: Array, progress: Progress | None) -> Discrepancy:
        if not (isinstance(self._tolerance, Tolerance) and self._footprint):
            return compare_within(output, self._expected, self._tolerance, self.precision, progress)  # type: ignore[arg-type]
        evidence = Evidence(self._tolerance.scene, output, [[self.precision]], self._tolerance)

        def predict(site: Site) -> tuple[Array, Indices]:
            return site.of(self._expected), self._indices(site)

        discrepancy = evidence.compare_with(predict, self._footprint, self.precision, progress)
        if discrepancy.matches and self._hides_a_half_type(output):
            value, _ = self._tolerance.errors(self._footprint, self.precision)
            allowed = np.broadcast_to(value * self._tolerance.magnitude, output.shape)
            return compare_within(output, self._expected, allowed, self.precision, progress)
        jumps = self._footprint.picks or not self._footprint.edges.isdisjoint(ABRUPT_EDGES)
        if jumps and not discrepancy.matches and isinstance(self.call.core, Sampler):
            return self._without_ties(self.call.core, output, discrepancy)
        return discrepancy

    def _hides_a_half_type(self, output: Array) -> bool:
        """On a long axis, the room for float32 positions would also cover a result that is in a half type."""
        is_blended = self._footprint is not None and not self._footprint.picks and not self.precision.rounds
        return (
            is_blended
            and output.size >= 64
            and any(holds(output, dtype_named(name)) for name in ("float16", "bfloat16"))
        )

    def _without_ties(self, core: Sampler, output: Array, discrepancy: Discrepancy) -> Discrepancy:
        """Excuse a voxel that a rounding error in its position explains. An exact tie has no such error."""
        wrong, residual, places = discrepancy.wrong, discrepancy.residual, np.flatnonzero(discrepancy.wrong)
        for first in range(0, len(places), _TIES_AT_ONCE):
            voxels = as_voxels(places[first : first + _TIES_AT_ONCE], wrong.shape)
            positions, actual = core.positions(voxels), output[tuple(voxels)].astype(np.float64)
            doubts = [np.where(core.placing.is_exact(k, at), 0, self.nudge) for k, at in enumerate(positions)]
            is_right = np.zeros(len(actual), bool)
            for signs in product((-1, 1), repeat=3):
                nudged = [at + sign * doubt for at, sign, doubt in zip(positions, signs, doubts)]
                is_right |= ~out_of_tolerance(
                    actual, core.values_at(voxels, nudged), 2 * self.slack, self.precision
                )[1]
            excused = tuple(voxels[:, is_right])
            wrong[excused], residual[excused] = False, 0
            if is_right.mean() < 0.01:
                # The output is wrong whatever its ties are.
                break
        return replace(discrepancy, max_error=largest_error(residual), matches=not wrong.any())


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
        site.of(residual)[...], site.of(wrong)[...] = np.where(excused, 0, difference), is_wrong & ~excused

    each_slab(output.shape, work, progress)
    return Discrepancy(residual, wrong, largest_error(residual), not wrong.any())


def make_judge(call: Call, precision: Precision) -> Judge:
    core, counts = call.core, call.in_5d(call.expected).shape[2:]
    if isinstance(core, Convolver):
        allowed = core.allowed(precision.position_eps)
        return Judge(call, precision, float(allowed.max()), 0.0, allowed, None)
    grid: Any = core.placing.grid if core and isinstance(core.placing, GridPlacing) else None
    tolerance = Tolerance(Scene(call.source, counts, grid, call.expected.ndim - 2))
    if core is None:
        reaches = tuple(max(n / m, 1) for n, m in zip(call.source.shape[2:], counts))
        footprint = Footprint(reaches, frozenset({"pooled"}), frozenset({"border"}), False, 0.0)
    else:
        reaches, edges = tuple(sampling.reach for sampling in core.samplings), frozenset({core.edges[2][0]})
        footprint = Footprint(reaches, frozenset({core.kernel}), edges, core.kernel == "nearest", core.fill)
    value, position = tolerance.errors(footprint, precision)
    magnitude = float(np.fmax(tolerance.magnitude, abs(footprint.fill)))
    nudge = 2 * precision.position_eps * max(call.source.shape[2:])
    if footprint.picks:
        # PyTorch picks voxels in float32, whatever the input's type.
        nudge *= eps_of(np.dtype(np.float32)) / precision.position_eps
    return Judge(call, precision, magnitude * (2 * value + 4 * position), nudge, tolerance, footprint)
