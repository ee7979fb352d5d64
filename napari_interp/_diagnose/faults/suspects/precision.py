"""Mistakes of precision: positions, weights, inputs or sums held in too narrow a type."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array, DType, dtype_named
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.sampler import ResizePlacing, Rounder, Sampler, rounder
from napari_interp._diagnose.faults.simulation import Simulation, Suspect, Voxels
from napari_interp._diagnose.faults.trial import Trial
from napari_interp._kernels.coordinates import AxisMap

_Formula = Callable[..., Array]


def _by_division(held: Rounder, i: Array, step: float, half: float, rest: float) -> Array:
    return held(held(held(held(i) + half) / held(1 / step)) + rest)


# Each usual way to work out a position, where `held` rounds a step to the narrow type.
_RESIZE_FORMULAS: tuple[Callable[[Rounder, Array, float, float, float], Array], ...] = (
    lambda held, i, step, half, rest: held(held(held(held(i) + half) * held(step)) + rest),
    lambda held, i, step, half, rest: held((i + half) * step + rest),
    lambda held, i, step, half, rest: (i + half) * held(step) + rest,
    lambda held, i, step, half, rest: held((i + half) * held(step) + rest),
    lambda held, i, step, half, rest: held(held((i + half) * step) + rest),
    lambda held, i, step, half, rest: held(held(held(i) * held(step)) + held(half * step + rest)),
    _by_division,
)
_GRID_FORMULAS: tuple[Callable[[Rounder, Array, float, float], Array], ...] = (
    lambda held, g, scale, half: held(held(held(held(g) + 1) * held(scale)) - half),
    lambda held, g, scale, half: (held(g) + 1) * scale - half,
    lambda held, g, scale, half: held((g + 1) * scale - half),
    lambda held, g, scale, half: held((held(g) + 1) * scale - half),
    lambda held, g, scale, half: held(held(held(g) * held(scale)) + held(scale - half)),
    lambda held, g, scale, half: held(held(g) + 1) * scale - half,
)


def _narrower_types(trial: Trial) -> list[DType]:
    """List the types that are too narrow for a kernel with this output, the output's own half type first."""
    rounded = trial.precision.rounded
    names = ["float32"] if rounded == np.float64 else []
    return sorted(map(dtype_named, [*names, "float16", "bfloat16"]), key=lambda dtype: dtype != rounded)


def _towards_zero(eps: float | None, values: Array, voxels: Voxels) -> Array:
    """Move values by half a step, so that rounding them to the nearest truncates them."""
    sizes = np.abs(values)
    if eps is None:
        return np.sign(values) * np.maximum(sizes - 0.5, 0)
    power = 2.0 ** np.floor(np.log2(sizes))
    moved = sizes - eps * power / 2
    # Below a power of two the steps are half as wide.
    return np.sign(values) * np.where(moved < power, (moved + power) / 2, moved)


def truncated(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    precision = trial.precision
    if precision.rounds:
        eps = None if precision.integers else eps_of(precision.rounded)
        words = f"the result was cut to {precision.rounded} towards zero, and not rounded to the nearest"
        cut = base.changed(partial(_towards_zero, eps))
        yield cut.suspect("rounding", words, also=None if precision.integers else "precision")


def _has_few_bits(values: Array, dtype: DType) -> bool:
    """Whether most values end in zero bits, as sums of a few narrower numbers do."""
    stored = values[np.isfinite(values) & (values != 0)].astype(dtype)
    return bool(len(stored)) and np.mean(stored.view(f"u{dtype.itemsize}") % 16 == 0) > 0.6


def _lies_on(values: Array, dtype: DType, noise: Array) -> bool:
    """Whether nearly all of these values are numbers of a type, but for their noise."""
    return bool(np.mean(np.abs(values - rounder(dtype)(values)) <= noise) > 0.9)


def narrow_sums(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    """Read the type of narrow sums from the output's digits. Their order is unknown, so none is replayed."""
    rounded, few = trial.precision.rounded, trial.first(4096)
    if trial.precision.integers or base.sums is not None:
        return
    sums = [few.actual]
    if isinstance(base.core, Convolver):
        sums.append(few.actual - base.core.bias[few.voxels[1]])
    noise = 2 * eps_of(rounded) * np.abs(few.actual)
    # A value of one type is also one of each wider type, so the narrowest is tried first.
    types = sorted(_narrower_types(trial), key=eps_of, reverse=True)
    shown = [dtype for dtype in types if any(_lies_on(values, dtype, noise) for values in sums)]
    if rounded.itemsize == 2:
        shown = [rounded]
    elif not shown and _has_few_bits(few.actual, rounded):
        shown = types[::-1]
    for dtype in shown:
        words = f"its sums, their weights or its result were held in {dtype}"
        yield replace(base, sums=dtype).suspect("precision", words)


def _resize_position(formula: _Formula, held: Rounder, rows: Array, line: AxisMap) -> Array:
    half = 0.5 if line.offset else 0.0
    return formula(held, rows, np.float64(line.scale), half, line.offset - half * line.scale)


def divided_positions(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    """Divide by the scale, as ONNX Runtime does, which can fall just short of a position that is a tie."""
    if core.kernel == "nearest" and isinstance(core.placing, ResizePlacing):
        for name in ("float32", "float64"):
            formula = partial(_resize_position, _by_division, rounder(dtype_named(name)))
            words = f"it picked voxels with positions divided in {name}, which moves some ties"
            yield base.with_placing(formula=formula).suspect("rounding", words, also="precision")


def _added_up(dtype: DType, rows: Array, line: AxisMap) -> Array:
    """Find each position by adding the step to the last one."""
    steps = np.append(line.offset, np.full(rows.max(initial=0), line.scale)).astype(dtype)
    return np.add.accumulate(steps).astype(np.float64)[rows]


def _grid_position(formula: _Formula, held: Rounder, values: Array, length: int, corners: bool) -> Array:
    return formula(held, values, (length - corners) / 2, 0.0 if corners else 0.5)


def _position_formulas(core: Sampler, trial: Trial) -> Iterator[tuple[str, _Formula]]:
    is_resize = isinstance(core.placing, ResizePlacing)
    for dtype in _narrower_types(trial):
        position = _resize_position if is_resize else _grid_position
        for formula in _RESIZE_FORMULAS if is_resize else _GRID_FORMULAS:
            yield f"its coordinates were held in {dtype}", partial(position, formula, rounder(dtype))
    if is_resize:
        for dtype in dict.fromkeys([np.dtype(np.float32), *_narrower_types(trial)]):
            yield f"its coordinates were added up step by step in {dtype}", partial(_added_up, dtype)


def narrow_positions(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    for words, formula in _position_formulas(core, trial):
        simulation = base.with_placing(formula=formula)
        yield simulation.suspect("precision", words)
        if also := next(narrow_sums(simulation, trial), None):
            yield replace(also, words=f"{words}, and {also.words}")


def _in_steps(steps: int, cut: Rounder, share: Array) -> Array:
    return cut(share * steps) / steps


def narrow_weights(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    for dtype in _narrower_types(trial):
        held, words = rounder(dtype), f"the weights were rounded to {dtype}"
        yield base.suspect("precision", f"the input was rounded to {dtype}", stored=held)
        yield base.suspect("precision", words, reweigh=held)
        yield base.suspect("precision", words, fraction=held)
        yield base.suspect("precision", words, axis_weights=held)
        yield base.suspect("precision", words, fraction=held, axis_weights=held)
    for steps, cut in product((256, 255, 16, 32, 64, 128, 1024, 2048), (np.rint, np.floor)):
        words = f"the weights were held in fixed point, in steps of 1/{steps}"
        yield base.suspect("precision", words, fraction=partial(_in_steps, steps, cut))


def _cut_to_tf32(values: Array) -> Array:
    """Drop the last 13 bits of float32, as a GPU's matrix units do."""
    return (values.astype(np.float32).view(np.uint32) >> 13 << 13).view(np.float32).astype(np.float64)


def narrow_factors(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    roundings = {f"rounded to {dtype}": rounder(dtype) for dtype in _narrower_types(trial)}
    for how, held in (roundings | {"cut to TF32": _cut_to_tf32}).items():
        weight, bias = held(core.weight), held(core.bias)
        yield base.suspect("precision", f"the input and the weights were {how}", stored=held, weight=weight)
        yield base.suspect("precision", f"all three arrays were {how}", stored=held, weight=weight, bias=bias)
        yield base.suspect("precision", f"the weights were {how}", weight=weight)
        yield base.suspect("precision", f"the input was {how}", stored=held)
