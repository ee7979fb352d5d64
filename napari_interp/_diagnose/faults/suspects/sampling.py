"""Mistakes in how a resize or a grid sampler treats the voxels about a position."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import made_whole
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Simulation, Suspect, along, subsets
from napari_interp._diagnose.faults.suspects.anywhere import usable
from napari_interp._diagnose.faults.trial import Trial
from napari_interp._kernels.edges import FILLING_EDGES

EDGE_WORDS = {
    "border": "the end voxel was repeated (border padding)",
    "zeros": "taps outside counted as 0 (zeros padding)",
    "mirror": "the input was reflected about its end voxels' centres",
    "symmetric": "the input was reflected about its outer faces",
    "circular": "indices wrapped round",
    "exclude": "taps outside were dropped, and the other weights scaled up",
    "itk": "the end voxel was repeated as far as the outer face, with 0 beyond",
    "scipy_constant": "every position past an end voxel's centre gave 0",
    "early": "indices were clamped one voxel too early",
    "last_early": "the upper tap's index was clamped one voxel too early",
    "strict": "the bounds check is off by one, and takes the end voxel for outside",
    "unchecked": "indices were not checked, and read on into the next row or plane",
}
_ONLY_TAPS_CLAMPED = "a position outside was not moved to the end voxel, and only its taps were clamped"
ROUNDING_WORDS = {
    "round_half_even": "to the nearest voxel with ties to even",
    "round_prefer_ceil": "to the nearest voxel with ties going up",
    "round_prefer_floor": "to the nearest voxel with ties going down",
    "floor": "down (floor)",
    "ceil": "up (ceil)",
}


def _with_edge(core: Sampler, edge: str, axes: Shape, side: str = "") -> tuple[tuple[str, str], ...]:
    return tuple(
        (edge if side != "high" else low, edge if side != "low" else high) if axis in axes else (low, high)
        for axis, (low, high) in enumerate(core.edges)
    )


def paddings(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    parts = list(product(dict.fromkeys([core.axes, *zip(core.axes)]), ("", "low", "high")))
    for (axes, side), (edge, words) in product(parts[:1] if core.is_wide else parts, EDGE_WORDS.items()):
        edges = _with_edge(core, edge, axes, side)
        # Zeros at just one end look the same as a tail that was never written.
        is_tail = side and edge in ("itk", "scipy_constant")
        is_tail = is_tail or (edge == "strict" and core.kernel == "nearest" and side == "high")
        if edge == "border" and core.samplings[2].edge.startswith("clamp_past"):
            # The call asks for border padding too, which ONNX's cubic applies to the position first.
            words = _ONLY_TAPS_CLAMPED
        if edges != core.edges and not is_tail:
            place = f", at the {side} end" * bool(side) + f", {along(axes)}" * (axes != core.axes)
            yield Suspect(("padding",), words + place, base.with_core(edges=edges, fill=0.0))
    for edge in FILLING_EDGES:
        yield from other_fill(base.with_core(edges=_with_edge(core, edge, core.axes)), trial)


def fitted_fill(base: Simulation, trial: Trial) -> float | None:
    """Fit the constant that lies outside, if enough voxels read it. The result is linear in it."""
    part, values = usable(trial.first(512), base.with_core(fill=0.0))
    share = part.values(base.with_core(fill=1.0)) - values if len(values) else values
    return float(share @ (part.actual - values) / (share @ share)) if np.count_nonzero(share) >= 4 else None


def other_fill(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    if (fill := fitted_fill(base, trial)) is not None:
        simulation = replace(base.with_core(fill=fill), is_fitted=True)
        yield Suspect(("padding",), f"what lies outside counted as {fill:.5g}", simulation)


def _truncated(position: Array, length: int) -> Array:
    return np.trunc(position)


def _kept_inside(position: Array, length: int) -> Array:
    return np.floor(position).clip(0, max(length - 2, 0))


def _nearest(position: Array, length: int) -> Array:
    return np.rint(position)


def _unfolded(core: Sampler) -> tuple[tuple[str, str], ...]:
    """Give the edges of a kernel that clamps its taps, and not its positions."""
    return tuple(("taps_clamped",) * 2 if ends == ("border", "border") else ends for ends in core.edges)


def roundings(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    if core.kernel == "nearest":
        for rounding, words in ROUNDING_WORDS.items():
            samplings = tuple(replace(sampling, rounding=rounding) for sampling in core.samplings)
            yield Suspect(
                ("rounding",), f"positions were rounded {words}", base.with_core(samplings=samplings)
            )
        yield Suspect(
            ("rounding",), "positions were cut towards zero", base.with_core(whole_positions=np.trunc)
        )
        words = "positions were rounded to the nearest voxel with ties away from zero, as C's round does"
        yield Suspect(
            ("rounding",), words, base.with_core(whole_positions=partial(made_whole, rule="half_away"))
        )
        words = "0.5 was added to each position and the sum cut towards zero"
        yield Suspect(("rounding",), words, base.with_core(whole_positions=lambda at: np.trunc(at + 0.5)))
    if core.kernel == "linear":
        words = "the lower tap was found by cutting towards zero, not by floor, so the low end extrapolates"
        yield Suspect(("rounding", "padding"), words, base.with_core(lower_tap=_truncated))
        words = "positions below 0 were not clamped, so the low end extrapolates"
        yield Suspect(
            ("padding", "rounding"), words, base.with_core(lower_tap=_truncated, edges=_unfolded(core))
        )
        words = "positions were not clamped, so both ends extrapolate"
        yield Suspect(("padding",), words, base.with_core(lower_tap=_kept_inside, edges=_unfolded(core)))
        words = "the lower tap was found by rounding, not by floor"
        yield Suspect(("rounding",), words, base.with_core(lower_tap=_nearest))


def _mirrored(axes: Shape, weights: Array) -> Array:
    return np.flip(weights, tuple(1 + axis for axis in axes))


def _exchanged(order: Shape, weights: Array) -> Array:
    return weights.transpose(0, *(1 + axis for axis in order))


def _two_swapped(first: Shape, second: Shape, weights: Array) -> Array:
    swapped = weights.copy()
    old, new = np.moveaxis(weights, 0, -1), np.moveaxis(swapped, 0, -1)
    new[first], new[second] = old[second], old[first]
    return swapped


def swapped_weights(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    if core.kernel not in ("linear", "cubic"):
        return
    # Right kernels differ in which of two taps gets a weight of 0 at an end, and a swap shows that.
    styles = [base, base.with_core(edges=_unfolded(core)), base.with_core(lower_tap=_kept_inside)]
    styles.append(base.with_core(masks_taps=True))
    for axes, style in product(subsets(core.axes), styles):
        words = f"each neighbour got the other's weight, {along(axes)}"
        yield Suspect(("swapped_weights",), words, style.with_core(reweigh=partial(_mirrored, axes)))
    if any(core.samplings[axis].kernel != "linear" or core.samplings[axis].stretch > 1 for axis in core.axes):
        return
    for moved in list(permutations(core.axes))[1:]:
        order = (*range(3 - len(moved)), *moved)
        plain, used = ("".join(AXIS_NAMES[2 + axis] for axis in axes) for axes in (core.axes, moved))
        words = f"the axes {plain} were blended with the weights of {used}"
        yield Suspect(
            ("swapped_weights", "axis_order"), words, base.with_core(reweigh=partial(_exchanged, order))
        )
    for first, second in combinations(np.ndindex(*(1 + (axis in core.axes) for axis in range(3))), 2):
        words = f"the corners {first} and {second} of each cell got each other's weight"
        yield Suspect(
            ("swapped_weights",), words, base.with_core(reweigh=partial(_two_swapped, first, second))
        )


def other_kernels(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    changes: dict[str, dict[str, Any]] = {
        "the kernel is linear": {"kernel": "linear"},
        "the kernel is cubic with a = -0.75": {"kernel": "cubic", "cubic_a": -0.75},
        "the kernel is cubic with a = -0.5": {"kernel": "cubic", "cubic_a": -0.5},
        "the kernel was not widened for antialiasing": {"stretch": 1.0},
    }
    for rounding, words in ROUNDING_WORDS.items():
        changes[f"nothing was blended, and positions were rounded {words}"] = {
            "kernel": "nearest",
            "rounding": rounding,
            "stretch": 1.0,
        }
    for (words, change), axes in product(changes.items(), dict.fromkeys([core.axes, *zip(core.axes)])):
        samplings = tuple(
            replace(old, **change) if k in axes else old for k, old in enumerate(core.samplings)
        )
        if samplings != core.samplings and (core.kernel != "nearest" or "rounding" not in change):
            place = f", {along(axes)}" * (axes != core.axes)
            yield Suspect(("kernel",), words + place, base.with_core(samplings=samplings))
