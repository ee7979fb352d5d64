"""Mistakes in where a resize or a grid sampler reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.sampler import GridPlacing, ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Simulation, Suspect, along, listed, subsets
from napari_interp._diagnose.faults.trial import Trial
from napari_interp._kernels.coordinates import AxisMap, resize_map

_NUDGE = 1e-3
_OTHER_REFLECTION = {"mirror": "symmetric", "symmetric": "mirror"}


def _placed(base: Simulation, core: Sampler, **changes: Any) -> Simulation:
    return base.with_core(placing=replace(core.placing, **changes))


def _place(core: Sampler, axes: Shape) -> str:
    return "" if axes == core.axes else f", {along(axes)}"


def _resize_rules(placing: ResizePlacing) -> Iterator[tuple[str, str, Callable[[int, int, Any], AxisMap]]]:
    """Give other rules as a cause, words, and the map that an input length, a size and a factor make."""

    def ruled(rule: str) -> Callable[[int, int, Any], AxisMap]:
        return lambda n, m, factor: resize_map(n, m, rule, None if n == m else factor)

    def stepped(less_n: int, less_m: int, half: float) -> Callable[[int, int, Any], AxisMap]:
        def make(n: int, m: int, factor: Any) -> AxisMap:
            step = (n - less_n) / max(m - less_m, 1)
            return AxisMap(m, step, half * (step - 1))

        return make

    other = not placing.corners
    yield (
        "align_corners",
        f"it sampled with align_corners={other}",
        ruled("align_corners" if other else "half_pixel"),
    )
    yield (
        "align_corners",
        "it took the step of align_corners=True with the half voxels of False",
        stepped(1, 1, 0.5),
    )
    if placing.corners:
        yield "align_corners", "its step is n / m, and not (n - 1) / (m - 1)", stepped(0, 0, 0)
        yield "align_corners", "its step is (n - 1) / m, and not (n - 1) / (m - 1)", stepped(1, 0, 0)
        yield "align_corners", "its step is n / (m - 1), and not (n - 1) / (m - 1)", stepped(0, 1, 0)


def resize_conventions(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    if core.kernel == "nearest":
        yield from _other_nearest(base, core, placing)
    if not placing.corners and not any(placing.factors):
        yield from _round_factors(base, core, placing)
    for axes, (cause, words, make) in product(subsets(core.axes), _resize_rules(placing)):
        lines = zip(core.lengths, placing.maps, placing.factors)
        maps = tuple(make(n, old.count, f) if k in axes else old for k, (n, old, f) in enumerate(lines))
        yield Suspect((cause,), words + _place(core, axes), _placed(base, core, maps=maps))
    yield from _other_steps(base, core, placing)


def _with_steps(placing: ResizePlacing, steps: Any, half: float) -> tuple[AxisMap, ...]:
    return tuple(AxisMap(old.count, step, half * (step - 1)) for old, step in zip(placing.maps, steps))


def _other_nearest(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    for mode, half, rounding in (("nearest", 0, "floor"), ("nearest-exact", 0.5, "round_prefer_ceil")):
        maps = _with_steps(placing, [line.scale for line in placing.maps], half)
        samplings = tuple(replace(sampling, rounding=rounding) for sampling in core.samplings)
        simulation = _placed(base, core, maps=maps).with_core(samplings=samplings)
        yield Suspect(("rounding",), f"it picked voxels as mode={mode!r} does", simulation)


def _stepped(base: Simulation, core: Sampler, placing: ResizePlacing, steps: Any) -> Simulation:
    is_faces = not placing.corners and core.samplings[2].rounding != "floor"
    return _placed(base, core, maps=_with_steps(placing, steps, 0.5 * is_faces))


def _round_factors(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    """Try each round scale factor that gives the size on every axis."""
    lengths, counts = np.array([(core.lengths[axis], placing.maps[axis].count) for axis in core.axes]).T
    nearest = round(20 * counts.sum() / lengths.sum())
    for factor in (twentieths / 20 for twentieths in range(max(nearest - 2, 1), nearest + 3)):
        if (np.abs(lengths * factor - counts) < 1).all():
            steps = [1 / factor if axis in core.axes else 1.0 for axis in range(3)]
            words = f"the step came from scale_factor={factor:g}, and not from the sizes"
            yield Suspect(("scale",), words, _stepped(base, core, placing, steps))


def _other_steps(base: Simulation, core: Sampler, placing: ResizePlacing) -> Iterator[Suspect]:
    steps = [line.scale for line in placing.maps]
    with_steps = partial(_stepped, base, core, placing)
    for order in list(permutations(core.axes))[1:]:
        plain, used = ("".join(AXIS_NAMES[2 + axis] for axis in axes) for axes in (core.axes, order))
        others = steps[: 3 - len(order)] + [steps[axis] for axis in order]
        yield Suspect(("axis_order",), f"the axes {plain} took the steps of {used}", with_steps(others))
    if placing.corners:
        return
    by_size = [n / m for n, m in zip(core.lengths, base.shape[2:])]
    if base.shape[2:] != tuple(line.count for line in placing.maps) and any(placing.factors):
        words = "the size was not rounded down from the scale factor"
        yield from (Suspect(("rounding",), words, with_steps(others)) for others in (steps, by_size))
        return
    words = "the step came from the sizes and not from scale_factor, as with recompute_scale_factor=True"
    yield Suspect(("scale",), words, with_steps(by_size))
    words = "scale_factor was used on an axis whose length it leaves unchanged, and which should be copied"
    yield Suspect(("scale",), words, with_steps([1 / f if f else s for f, s in zip(placing.factors, steps)]))
    for bits, cut in product((8, 10, 12, 16), (np.floor, np.rint)):
        words = f"the step was held in fixed point, with {bits} bits after the point"
        yield Suspect(("precision",), words, with_steps(cut(np.multiply(steps, 2**bits)) / 2**bits))
    yield Suspect(("scale",), "the step is m / n, and not n / m", with_steps([1 / s for s in steps]))
    yield Suspect(("scale",), "the step was cut to a whole number", with_steps(np.floor(steps)))


def grid_conventions(base: Simulation, core: Sampler, placing: GridPlacing) -> Iterator[Suspect]:
    for axes in subsets(core.axes):
        corners = tuple(flag != (axis in axes) for axis, flag in enumerate(placing.corners))
        words = f"it sampled with align_corners={not placing.corners[2]}{_place(core, axes)}"
        # Reflection is about -1 and 1, so it may have followed the flag.
        edges = tuple(
            (_OTHER_REFLECTION.get(low, low), _OTHER_REFLECTION.get(high, high))
            if axis in axes
            else (low, high)
            for axis, (low, high) in enumerate(core.edges)
        )
        for each in dict.fromkeys([edges, core.edges]):
            yield Suspect(
                ("align_corners",), words, _placed(base, core, corners=corners).with_core(edges=each)
            )
    kept, names = 3 - len(core.axes), listed([AXIS_NAMES[2 + axis] for axis in core.axes])
    for order in list(permutations(core.axes))[1:]:
        components = (*placing.components[:kept], *(placing.components[axis] for axis in order))
        lengths = (*placing.lengths[:kept], *(placing.lengths[axis] for axis in order))
        words = f"{names} were read at the grid's {listed(['xyz'[k] for k in components[kept:]])}"
        yield Suspect(("axis_order",), words, _placed(base, core, components=components))
        yield Suspect(("axis_order",), words, _placed(base, core, components=components, lengths=lengths))
        words = f"{names} were unnormalised by the lengths of {listed([AXIS_NAMES[2 + k] for k in order])}"
        yield Suspect(("axis_order",), words, _placed(base, core, lengths=lengths))
    if placing.grid.flags.c_contiguous:
        first = placing.grid.reshape(len(placing.grid), -1, *placing.grid.shape[1:-1])
        words = "the grid's memory was read with its components first"
        yield Suspect(("axis_order",), words, _placed(base, core, grid=np.moveaxis(first, 1, -1)))
    if len(placing.grid) > 1:
        words = "every item of the batch used the first item's grid"
        yield Suspect(("channel_order",), words, _placed(base, core, of_first_item=True))


def _shifted(base: Simulation, core: Sampler, shift: Array, **attributes: Any) -> Suspect:
    parts = [
        f"{shift[axis]:+.4g} along {AXIS_NAMES[2 + axis]}" for axis in core.axes if abs(shift[axis]) > 1e-4
    ]
    words = f"it sampled a constant distance off, in input voxels: {listed(parts or ['less than 0.0001'])}"
    simulation = base.with_core(shift=tuple(np.add(core.shift, shift)))
    return Suspect(("shift",), words, replace(simulation, **attributes))


def shifts(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    """Try half and whole voxels of the input and of the output, and then fit any distance from the best."""
    units = [np.full(3, size) for size in (0.5, 1.0, 0.25, 2.0)]
    if isinstance(core.placing, ResizePlacing):
        steps = np.array([line.scale for line in core.placing.maps])
        units = [(1 - steps) / 2, *units, steps / 2, steps]
    choices = [core.axes] if core.is_wide else subsets(core.axes)
    tried = [sign * unit * np.isin(range(3), axes) for axes, unit, sign in product(choices, units, (1, -1))]
    yield from (_shifted(base, core, shift) for shift in tried if shift.any())
    if core.kernel != "nearest":
        few = trial.first(max(32, 2**11 // core.taps))
        starts = [
            np.zeros(3),
            *tried[: 2 * len(units)],
            *(sign * np.eye(3)[k] for k in core.axes for sign in (1, -1)),
        ]
        start = min(starts, key=lambda shift: few.loss(few.judge(_shifted(base, core, shift).simulation)[0]))
        fitted = _fitted_shift(base, core, trial.first(max(64, 2**13 // core.taps)), start)
        yield _shifted(base, core, fitted.round(3))
        yield _shifted(base, core, fitted, is_fitted=True)


def _fitted_shift(base: Simulation, core: Sampler, trial: Trial, shift: Array) -> Array:
    """Follow the slopes, by the Gauss-Newton method."""
    for _ in range(8):
        trials = shift + _NUDGE * np.eye(4, 3, -1)
        values, *nudged = (trial.values(_shifted(base, core, each).simulation) for each in trials)
        slopes, error = (np.array(nudged) - values).T / _NUDGE, trial.actual - values
        finite = np.isfinite(slopes).all(axis=1) & (np.abs(error) < 1e30)
        move = np.linalg.lstsq(slopes[finite], error[finite])[0].clip(-0.5, 0.5)
        shift = shift + move
        if np.abs(move).max() < 1e-9:
            break
    return shift
