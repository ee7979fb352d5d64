"""Rarer mistakes, such as one axis's line of code that was pasted for another. None is tried in pairs."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations, product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver, flipped
from napari_interp._diagnose.faults.sampler import GridPlacing, ResizePlacing, Rounder, Sampler, unnormalised
from napari_interp._diagnose.faults.simulation import (
    Simulation,
    Suspect,
    Voxels,
    along,
    letters,
    only_along,
    subsets,
)
from napari_interp._diagnose.faults.suspects.placing import stepped
from napari_interp._diagnose.faults.suspects.sampling import EDGE_WORDS
from napari_interp._diagnose.faults.suspects.wiring import rewired
from napari_interp._diagnose.faults.trial import Trial

_MOST_COPIED = 2**21


def slips(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    core = base.core
    if isinstance(core, Convolver):
        yield from _unread_ends(base, core)
        yield base.suspect("precision", "the weights were cut to whole numbers", weight=np.trunc(core.weight))
    elif isinstance(core, Sampler) and not core.is_wide:
        yield from _borrowed(base, core)
        yield from _one_reflection(base, core)
    else:
        return
    yield from _changed_values(base)
    yield from _misread_items(base, core)
    yield from _backwards(base, core)
    yield from _pitches(base, core)
    yield from rewired(base, core, trial)


def _taking(values: tuple[int, ...] | Array, axis: int, lender: int) -> Shape:
    """Give one axis the value of another."""
    return tuple(values[lender if k == axis else k] for k in range(3))


def _blended_by(order: Shape, weights: Array) -> Array:
    z, y, x = weights.sum(axis=(2, 3)), weights.sum(axis=(1, 3)), weights.sum(axis=(1, 2))
    return np.asarray(np.einsum("oz,oy,ox->ozyx", *((z, y, x)[axis] for axis in order)))


def _borrowed(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    placing = core.placing
    for axis, lender in permutations(core.axes, 2):
        own, other = letters((axis,)), letters((lender,))
        if isinstance(placing, ResizePlacing):
            placed = stepped(base, core, placing, _taking(placing.steps, axis, lender))
            yield placed.suspect("scale", f"{own} took the step of {other}", also="axis_order")
        else:
            placed = base.with_placing(lengths=_taking(placing.lengths, axis, lender))
            words = f"{own} was unnormalised by the length of {other}"
            yield placed.suspect("axis_order", words, also="scale")
            placed = base.with_placing(components=_taking(placing.components, axis, lender))
            yield placed.suspect("axis_order", f"{own} was read at the grid's {'zyx'[lender]}")
        if core.kernel != "nearest" and core.samplings[axis].reach == core.samplings[lender].reach:
            reweigh = partial(_blended_by, _taking((0, 1, 2), axis, lender))
            words = f"{own} was blended with the weights of {other}"
            yield base.suspect("swapped_weights", words, also="axis_order", reweigh=reweigh)


def _reflected_once(values: Array, length: int, corners: bool) -> Array:
    return unnormalised(2 * values.clip(-1, 1) - values, length, corners)


def _one_reflection(base: Simulation, core: Sampler) -> Iterator[Suspect]:
    if isinstance(core.placing, GridPlacing) and core.edges[2][0] in ("mirror", "symmetric"):
        words = "positions were reflected only once, so those far outside stay outside"
        yield base.with_placing(formula=_reflected_once).suspect(
            "padding", words, edges=(("border",) * 2,) * 3
        )


def _whole(rounder: Rounder, values: Array, voxels: Voxels) -> Array:
    return rounder(values)


def _changed_values(base: Simulation) -> Iterator[Suspect]:
    yield base.suspect("gain", "the input was clipped below at 0", stored=partial(np.maximum, 0))
    for how, rounder in (("cut", np.trunc), ("rounded", np.rint)):
        yield base.suspect("precision", f"the input was {how} to whole numbers", stored=rounder)
        words = f"the result was {how} to whole numbers"
        yield base.changed(partial(_whole, rounder)).suspect("precision", words, also="rounding")


def _misread_items(base: Simulation, core: Sampler | Convolver) -> Iterator[Suspect]:
    item, channel, *others = core.strides
    for words, leading in (
        ("every item of the batch read the first item's input", (0, channel)),
        ("it took the items of the batch to lie one channel apart", (channel, channel)),
        ("the first input channel was read in place of every other", (item, 0)),
    ):
        yield base.suspect("channel_order", words, strides=(*leading, *others))


def _backwards(base: Simulation, core: Sampler | Convolver) -> Iterator[Suspect]:
    for axes in subsets(base.axes) if core.source.size <= _MOST_COPIED else []:
        source = flipped(core.source, axes).copy()
        yield base.suspect("axis_order", f"the input was read backwards {along(axes)}", source=source)


def _pitches(base: Simulation, core: Sampler | Convolver) -> Iterator[Suspect]:
    """Step from row to row, or from plane to plane, by other lengths than the input's."""
    lengths = base.own(core.source.shape[2:])
    if len(lengths) == 1:
        return
    *leading, plane, row, _ = core.strides
    known = dict.fromkeys([*lengths, *base.own(base.shape[2:])])
    widths = dict.fromkeys([*known, row - 1, row + 1, *(row + -row % block for block in (4, 8, 16, 32))])
    pitches = [(lengths[-2] * width, width) for width in widths]
    if len(lengths) == 3:
        pitches += [(plane, width) for width in widths]
        pitches += [(height * width, row) for height, width in product(known, repeat=2)]
    for new in dict.fromkeys(pitch for pitch in pitches if pitch != (plane, row)):
        if new[1] == row:
            words = f"it took the input's planes to lie {new[0]} values apart, and not {plane}"
        else:
            words = f"it took the input's rows to lie {new[1]} values apart, and not {row}"
        is_mixed_up = new[1] != row and new[1] in lengths
        causes = ("axis_order", "strides") if is_mixed_up else ("strides",)
        yield Suspect(causes, words, base.with_core(strides=(*leading, *new, 1)))


def _unread_ends(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    if core.source.size > _MOST_COPIED:
        return
    for axes, (side, end) in product(subsets(base.axes), (("low", 0), ("high", -1))):
        source = core.source.copy()
        for axis in axes:
            source.swapaxes(0, 2 + axis)[end] = 0
        words = f"{EDGE_WORDS['strict']}, at the {side} end{only_along(axes, base.axes)}"
        yield base.suspect("padding", words, source=source)
