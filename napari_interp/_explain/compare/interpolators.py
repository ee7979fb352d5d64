"""One resize under each interpolator, and what each loses on a round trip to the scan's own grid.

The trip has three legs. The interpolator takes the middle one, and the others are the same for all:

1. Along axes that the resize enlarges, the scan is averaged down by the factor of the resize.
2. The interpolator enlarges those axes back, and shrinks the others as the resize does.
3. Along the shrunk axes, cubic interpolation leads back to the scan's grid.

Enlarging the scan itself and going back would tell nothing. The way back would pick up the scan's own values
again, and nearest would look perfect.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box
from napari_interp._explain.compare.modes import Variant
from napari_interp._explain.compare.panels import Comparison, Panel, of_plan, zeros_of
from napari_interp._explain.compare.scores import TriedInterpolator, score_table
from napari_interp._kernels.combined import InSequence
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.interpolations import interpolations_for
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.volume import Volume, geometry_of

_SHARED_OPTIONS = ("rounding", "padding_mode", "method", "backend")
_ENLARGING = (
    "Going back would hide the errors of enlarging, so row 2 enlarges a coarser copy of the scan. "
    "Trust its ranking more than its sizes."
)


def onto(volume: Volume, grid: Geometry, **options: Any) -> Plan:
    return plan_resample_like(volume, _blank(grid), **{"padding_mode": "border"} | options)


def _blank(grid: Geometry, dtype: Any = np.float32) -> Volume:
    """A volume that takes no memory, to plan a leg on."""
    return Volume(zeros_of(grid.shape, dtype), grid.affine)


def _steps(resized: Plan) -> tuple[Array, Array]:
    """For each axis, the new voxels' step and the first one's place, in the scan's voxels."""
    matrix = (geometry_of(resized.source).world_to_index @ resized.geometry.affine)[:3]
    steps = matrix.diagonal()
    # A header's float32 spacing must not make an axis that stays count as enlarged.
    return np.where(np.isclose(steps, 1), 1, steps), matrix[:, 3]


def trip_grids(resized: Plan) -> tuple[Geometry, Geometry]:
    """Return the grids after the first leg and after the second."""
    scan, (steps, starts) = geometry_of(resized.source), _steps(resized)
    enlarged = steps < 1
    # The scan lies on the coarse grid as the result does on the scan, so both have the same weights and ties.
    factors = np.minimum(steps, 1)
    counts = tuple(np.ceil(np.round(scan.shape * factors, 4)).astype(int).tolist())
    coarse = scan.regridded(counts, 1 / factors, np.where(enlarged, -starts / factors, 0))
    shape = tuple(np.where(enlarged, scan.shape, resized.geometry.shape).tolist())
    return coarse, scan.regridded(shape, np.maximum(steps, 1), np.where(enlarged, 0, starts))


def round_trip(resized: Plan, options: Mapping[str, Any]) -> Plan:
    """The scan after the three legs. `options` are those of the interpolator's leg."""
    scan, (coarse, between) = geometry_of(resized.source), trip_grids(resized)
    first = onto(resized.source, coarse, interpolation="area").operator
    own = onto(_blank(coarse, resized.dtype), between, **options).operator
    last = onto(_blank(between, resized.dtype), scan, interpolation="cubic").operator
    operator = InSequence(InSequence(first, own), last, resized.operator.fill)
    return replace(resized, operator=operator, geometry=scan)


def _error(name: str, trip: Plan) -> Panel:
    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        return trip.compute(items + box) - np.asarray(trip.source.data[items + box], trip.dtype)

    return Panel(f"{name}: round-trip error", name, "difference", compute, None, f"round trip by {name}")


def _trip_sentence(shrinks: bool, enlarges: bool) -> str:
    if not enlarges:
        return "each result is taken back by cubic, and the scan is subtracted."
    if not shrinks:
        return "each enlarges a coarser copy of the scan, and the scan is subtracted."
    return "each resizes a coarser copy of the scan, cubic takes it back, and the scan is subtracted."


def interpolators(variant: Variant, options: Mapping[str, Any], mask: Volume | None) -> Comparison:
    base = variant(interpolation="linear")
    steps, _ = _steps(base)
    shrinks, enlarges = bool((steps > 1).any()), bool((steps < 1).any())
    names = interpolations_for("image")
    choices: dict[str, dict[str, Any]] = {name: {"interpolation": name} for name in names}
    if shrinks:
        choices["antialiased linear"] = {"interpolation": "linear", "antialias": True}
    shared = {name: options[name] for name in _SHARED_OPTIONS if options.get(name)}
    trials = []
    for name, choice in choices.items():
        resized = variant(**choice)
        trials.append(TriedInterpolator(name, resized, round_trip(resized, shared | choice)))
    errors = Comparison(
        trials[0].round_trip,
        tuple(_error(trial.name, trial.round_trip) for trial in trials),
        len(trials),
        (f"Round-trip error (paler is better): {_trip_sentence(shrinks, enlarges)}",),
    )
    before = format_spacing(errors.base.geometry)
    after = format_spacing(base.geometry)
    return Comparison(
        base,
        tuple(of_plan(trial.name, trial.name, trial.resized) for trial in trials),
        len(trials),
        (f"Each interpolator takes the scan from {before} to {after}.",),
        (_ENLARGING,) if enlarges else (),
        below=errors,
        score=partial(score_table, trials, mask),
    )
