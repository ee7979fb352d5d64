"""Mistakes in how a resize or a grid sampler treats the voxels about a position."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import made_whole
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import Simulation, Suspect, along, letters, only_along, subsets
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
    "unchecked": "indices were not checked, and read on into the next row",
}
ROUNDING_WORDS = {
    "round_half_even": "to the nearest voxel with ties to even",
    "round_prefer_ceil": "to the nearest voxel with ties going up",
    "round_prefer_floor": "to the nearest voxel with ties going down",
    "floor": "down (floor)",
    "ceil": "up (ceil)",
}
_ONE_VOXEL = {
    "floor": "the upper corner {} reads the lower voxel",
    "ceil": "the lower corner {} reads the upper voxel",
}
"""How a linear blend comes to give what these roundings give."""


def _with_edge(core: Sampler, edge: str, axes: Shape, side: str = "") -> tuple[tuple[str, str], ...]:
    """Give the edges with another rule on these axes: on the "low" or the "high" side, or else on both."""
    edges = list(core.edges)
    for axis in axes:
        low, high = edges[axis]
        edges[axis] = low if side == "high" else edge, high if side == "low" else edge
    return tuple(edges)


def _all_and_each(axes: Shape) -> list[Shape]:
    """List these axes all together, and then each one alone."""
    return [some for some in subsets(axes) if some == axes or len(some) == 1]


def _looks_unwritten(core: Sampler, edge: str, side: str) -> bool:
    """Whether a rule leaves zeros at just one end, which looks the same as a tail that was never written."""
    if edge == "strict":
        return core.kernel == "nearest" and side == "high"
    return bool(side) and edge in ("itk", "scipy_constant")


def paddings(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    parts = list(product(_all_and_each(core.axes), ("", "low", "high")))
    for (axes, side), (edge, words) in product(parts[:1] if core.is_wide else parts, EDGE_WORDS.items()):
        edges = _with_edge(core, edge, axes, side)
        if edges == core.edges or _looks_unwritten(core, edge, side):
            continue
        if edge == "border" and core.samplings[2].edge.startswith("clamp_past"):
            # The call asks for border padding too, which ONNX's cubic applies to the position first.
            words = "a position outside was not moved to the end voxel, and only its taps were clamped"
        if side:
            words += f", at the {side} end"
        yield base.suspect("padding", words + only_along(axes, core.axes), edges=edges, fill=0.0)
    for edge in FILLING_EDGES:
        yield from other_fill(base.with_core(edges=_with_edge(core, edge, core.axes)), trial)


def fitted_fill(base: Simulation, trial: Trial) -> float | None:
    """Fit the constant that lies outside, if enough voxels read it. The result is linear in it."""
    part, values = usable(trial.first(512), base.with_core(fill=0.0))
    share = part.values(base.with_core(fill=1.0)) - values if len(values) else values
    if np.count_nonzero(share) < 4:
        return None
    return float(share @ (part.actual - values) / (share @ share))


def other_fill(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    if (fill := fitted_fill(base, trial)) is not None:
        words = f"what lies outside counted as {fill:.5g}"
        yield replace(base, is_fitted=True).suspect("padding", words, fill=fill)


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
            samplings = core.samplings_with(core.axes, rounding=rounding)
            yield base.suspect("rounding", f"positions were rounded {words}", samplings=samplings)
        yield base.suspect("rounding", "positions were cut towards zero", whole_positions=np.trunc)
        words = "positions were rounded to the nearest voxel with ties away from zero, as C's round does"
        yield base.suspect("rounding", words, whole_positions=partial(made_whole, rule="half_away"))
        words = "0.5 was added to each position and the sum cut towards zero"
        yield base.suspect("rounding", words, whole_positions=lambda at: np.trunc(at + 0.5))
    if core.kernel == "linear":
        words = "the lower tap was found by cutting towards zero, not by floor, so the low end extrapolates"
        yield base.suspect("rounding", words, also="padding", lower_tap=_truncated)
        words = "positions below 0 were not clamped, so the low end extrapolates"
        yield base.suspect("padding", words, also="rounding", lower_tap=_truncated, edges=_unfolded(core))
        words = "positions were not clamped, so both ends extrapolate"
        yield base.suspect("padding", words, lower_tap=_kept_inside, edges=_unfolded(core))
        words = "the lower tap was found by rounding, not by floor"
        yield base.suspect("rounding", words, lower_tap=_nearest)


def _mirrored(axes: Shape, weights: Array) -> Array:
    return np.flip(weights, tuple(1 + axis for axis in axes))


def _exchanged(order: Shape, weights: Array) -> Array:
    return weights.transpose(0, *(1 + axis for axis in order))


def _two_swapped(first: Shape, second: Shape, weights: Array) -> Array:
    swapped = weights.copy()
    old, new = np.moveaxis(weights, 0, -1), np.moveaxis(swapped, 0, -1)
    new[first], new[second] = old[second], old[first]
    return swapped


def tap_styles(core: Sampler) -> list[dict[str, Any]]:
    """List the habits of right kernels, which differ in which of two taps gets a weight of 0 at an end."""
    return [{}, {"edges": _unfolded(core)}, {"lower_tap": _kept_inside}, {"masks_taps": True}]


def swapped_weights(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    if core.kernel not in ("linear", "cubic"):
        return
    for axes, style in product(subsets(core.axes), tap_styles(core)):
        words = f"each neighbour got the other's weight, {along(axes)}"
        yield base.suspect("swapped_weights", words, reweigh=partial(_mirrored, axes), **style)
    if any(core.samplings[axis].kernel != "linear" or core.samplings[axis].stretch > 1 for axis in core.axes):
        return
    for order, used in core.other_orders():
        words = f"the axes {letters(core.axes)} were blended with the weights of {used}"
        yield base.suspect("swapped_weights", words, also="axis_order", reweigh=partial(_exchanged, order))
    corners = np.ndindex(*(2 if axis in core.axes else 1 for axis in range(3)))
    for first, second in combinations(corners, 2):
        words = f"the corners {base.own(first)} and {base.own(second)} of each cell got each other's weight"
        yield base.suspect("swapped_weights", words, reweigh=partial(_two_swapped, first, second))


def other_kernels(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    changes: dict[str, dict[str, Any]] = {
        "the kernel is linear": {"kernel": "linear"},
        "the kernel is cubic with a = -0.75": {"kernel": "cubic", "cubic_a": -0.75},
        "the kernel is cubic with a = -0.5": {"kernel": "cubic", "cubic_a": -0.5},
        "the kernel was not widened for antialiasing": {"stretch": 1.0},
    }
    if core.kernel != "nearest":
        for rounding, how in ROUNDING_WORDS.items():
            words = f"nothing was blended, and positions were rounded {how}"
            changes[words] = {"kernel": "nearest", "rounding": rounding, "stretch": 1.0}
    for (words, change), axes in product(changes.items(), _all_and_each(core.axes)):
        if (samplings := core.samplings_with(axes, **change)) != core.samplings:
            text = words + only_along(axes, core.axes)
            if core.taps == 2 ** len(core.axes) and change.get("rounding") in _ONE_VOXEL:
                text = f"{_ONE_VOXEL[change['rounding']].format(along(axes))}, so nothing was blended"
            yield base.suspect("kernel", text, samplings=samplings)
