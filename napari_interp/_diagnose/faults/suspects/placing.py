"""Mistakes in where a resize or a grid sampler reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.sampler import GridPlacing, ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import (
    Simulation,
    Suspect,
    along,
    letters,
    listed,
    only_along,
    subsets,
)
from napari_interp._diagnose.faults.trial import WILD, Trial
from napari_interp._kernels.coordinates import AxisMap, resize_map

_NUDGE = 1e-3
_OTHER_REFLECTION = {"mirror": "symmetric", "symmetric": "mirror"}


def _by_rule(rule: str, n: int, m: int, factor: float | None) -> AxisMap:
    return resize_map(n, m, rule, None if n == m else factor)


def _by_step(less_n: int, less_m: int, half: float, n: int, m: int, factor: float | None) -> AxisMap:
    step = (n - less_n) / max(m - less_m, 1)
    return AxisMap(m, step, half * (step - 1))


def _corner_rules(corners: bool) -> Iterator[tuple[str, Callable[..., AxisMap]]]:
    """Give other rules in words, each with what maps an input length n, a size m and a factor."""
    other_rule = "half_pixel" if corners else "align_corners"
    yield f"it sampled with align_corners={not corners}", partial(_by_rule, other_rule)
    yield "it took the step of align_corners=True with the half voxels of False", partial(_by_step, 1, 1, 0.5)
    if corners:
        yield "its step is n / m, and not (n - 1) / (m - 1)", partial(_by_step, 0, 0, 0)
        yield "its step is (n - 1) / m, and not (n - 1) / (m - 1)", partial(_by_step, 1, 0, 0)
        yield "its step is n / (m - 1), and not (n - 1) / (m - 1)", partial(_by_step, 0, 1, 0)


def resize_conventions(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    if core.kernel == "nearest":
        yield from _other_nearest(base, core, placing)
    if not placing.corners and not any(placing.factors):
        yield from _round_factors(base, core, placing)
    for axes, (words, make) in product(subsets(core.axes), _corner_rules(placing.corners)):
        maps = list(placing.maps)
        for axis in axes:
            maps[axis] = make(core.lengths[axis], maps[axis].count, placing.factors[axis])
        placed = base.with_placing(maps=tuple(maps))
        yield placed.suspect("align_corners", words + only_along(axes, core.axes))
    yield from _other_steps(base, core, placing)


def _with_steps(placing: ResizePlacing, steps: Any, half: float) -> tuple[AxisMap, ...]:
    return tuple(AxisMap(old.count, step, half * (step - 1)) for old, step in zip(placing.maps, steps))


def _other_nearest(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    for mode, half, rounding in (("nearest", 0, "floor"), ("nearest-exact", 0.5, "round_prefer_ceil")):
        placed = base.with_placing(maps=_with_steps(placing, placing.steps, half))
        samplings = core.samplings_with(core.axes, rounding=rounding)
        yield placed.suspect("rounding", f"it picked voxels as mode={mode!r} does", samplings=samplings)


def stepped(base: Simulation, core: Sampler, placing: ResizePlacing, steps: Any) -> Simulation:
    is_faces = not placing.corners and core.samplings[2].rounding != "floor"
    return base.with_placing(maps=_with_steps(placing, steps, 0.5 if is_faces else 0.0))


def _round_factors(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    """Try each round scale factor that gives the size on every axis."""
    lengths, counts = np.array([(core.lengths[axis], placing.maps[axis].count) for axis in core.axes]).T
    nearest = round(20 * counts.sum() / lengths.sum())
    for factor in (twentieths / 20 for twentieths in range(max(nearest - 2, 1), nearest + 3)):
        if (np.abs(lengths * factor - counts) < 1).all():
            steps = [1 / factor if axis in core.axes else 1.0 for axis in range(3)]
            words = f"the step came from scale_factor={factor:g}, and not from the sizes"
            yield stepped(base, core, placing, steps).suspect("scale", words)


def _other_steps(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    steps, with_steps = placing.steps, partial(stepped, base, core, placing)
    for order, used in core.other_orders():
        words = f"the axes {letters(core.axes)} took the steps of {used}"
        yield with_steps(steps[list(order)]).suspect("axis_order", words)
    if placing.corners:
        return
    by_size = np.divide(core.lengths, base.shape[2:])
    if base.shape[2:] != tuple(line.count for line in placing.maps) and any(placing.factors):
        words = "the size was not rounded down from the scale factor"
        yield with_steps(steps).suspect("rounding", words)
        yield with_steps(by_size).suspect("rounding", words)
        return
    words = "the step came from the sizes and not from scale_factor, as with recompute_scale_factor=True"
    yield with_steps(by_size).suspect("scale", words)
    words = "scale_factor was used on an axis whose length it leaves unchanged, and which should be copied"
    by_factor = [1 / factor if factor else step for factor, step in zip(placing.factors, steps)]
    yield with_steps(by_factor).suspect("scale", words)
    for bits, cut in product((8, 10, 12, 16), (np.floor, np.rint)):
        words = f"the step was held in fixed point, with {bits} bits after the point"
        yield with_steps(cut(steps * 2**bits) / 2**bits).suspect("precision", words)
    yield with_steps(1 / steps).suspect("scale", "the step is m / n, and not n / m")
    yield with_steps(np.floor(steps)).suspect("scale", "the step was cut to a whole number")


def grid_conventions(base: Simulation, core: Sampler, placing: GridPlacing) -> Iterator[Suspect]:
    for axes in subsets(core.axes):
        corners = tuple(flag != (axis in axes) for axis, flag in enumerate(placing.corners))
        words = f"it sampled with align_corners={not placing.corners[2]}{only_along(axes, core.axes)}"
        # Reflection is about -1 and 1, so it may have followed the flag.
        followed = list(core.edges)
        for axis in axes:
            low, high = core.edges[axis]
            followed[axis] = _OTHER_REFLECTION.get(low, low), _OTHER_REFLECTION.get(high, high)
        for edges in dict.fromkeys([tuple(followed), core.edges]):
            yield base.with_placing(corners=corners).suspect("align_corners", words, edges=edges)
    names = listed(letters(core.axes))
    for order, used in core.other_orders():
        components = tuple(placing.components[axis] for axis in order)
        lengths = tuple(placing.lengths[axis] for axis in order)
        words = f"{names} were read at the grid's {listed(['xyz'[components[axis]] for axis in core.axes])}"
        yield base.with_placing(components=components).suspect("axis_order", words)
        yield base.with_placing(components=components, lengths=lengths).suspect("axis_order", words)
        words = f"{names} were unnormalised by the lengths of {listed(used)}"
        yield base.with_placing(lengths=lengths).suspect("axis_order", words)
    if placing.grid.flags.c_contiguous:
        first = placing.grid.reshape(len(placing.grid), -1, *placing.grid.shape[1:-1])
        words = "the grid's memory was read with its components first"
        yield base.with_placing(grid=np.moveaxis(first, 1, -1)).suspect("axis_order", words)
    if len(placing.grid) > 1:
        words = "every item of the batch used the first item's grid"
        yield base.with_placing(of_first_item=True).suspect("channel_order", words)


def _shifted(base: Simulation, core: Sampler, shift: Array) -> Suspect:
    parts = [f"{shift[axis]:+.4g} {along((axis,))}" for axis in core.axes if abs(shift[axis]) > 1e-4]
    words = f"it sampled a constant distance off, in input voxels: {listed(parts or ['less than 0.0001'])}"
    return base.suspect("shift", words, shift=tuple(np.add(core.shift, shift)))


def shifts(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    """Try half and whole voxels of the input and of the output, and then fit any distance from the best."""
    units = [np.full(3, size) for size in (0.5, 1.0, 0.25, 2.0)]
    if isinstance(core.placing, ResizePlacing):
        steps = core.placing.steps
        units = [(1 - steps) / 2, *units, steps / 2, steps]
    choices = [core.axes] if core.is_wide else subsets(core.axes)
    tried = [sign * unit * np.isin(range(3), axes) for axes, unit, sign in product(choices, units, (1, -1))]
    yield from (_shifted(base, core, shift) for shift in tried if shift.any())
    if core.kernel != "nearest":
        few = trial.first(max(32, 2**11 // core.taps))
        on_every_axis = tried[: 2 * len(units)]
        on_one_axis = [sign * np.eye(3)[axis] for axis, sign in product(core.axes, (1, -1))]
        starts = [np.zeros(3), *on_every_axis, *on_one_axis]
        errors = [few.judge(_shifted(base, core, shift).simulation)[0] for shift in starts]
        start = starts[np.argmin([few.loss(sizes) for sizes in errors])]
        fitted = _fitted_shift(base, core, trial.first(max(64, 2**13 // core.taps)), start)
        yield _shifted(base, core, fitted.round(3))
        yield _shifted(replace(base, is_fitted=True), core, fitted)


def _fitted_shift(base: Simulation, core: Sampler, trial: Trial, shift: Array) -> Array:
    """Fit a shift from a first guess, by the Gauss-Newton method."""
    for _ in range(8):
        guesses = [shift, *(shift + _NUDGE * np.eye(3))]
        values, *nudged = (trial.values(_shifted(base, core, guess).simulation) for guess in guesses)
        slopes, error = (np.array(nudged) - values).T / _NUDGE, trial.actual - values
        finite = np.isfinite(slopes).all(axis=1) & (np.abs(error) < WILD)
        move = np.linalg.lstsq(slopes[finite], error[finite])[0].clip(-0.5, 0.5)
        shift = shift + move
        if np.abs(move).max() < 1e-9:
            break
    return shift
