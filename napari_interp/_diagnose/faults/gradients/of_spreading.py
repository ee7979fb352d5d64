"""Mistakes in the gradient of an input, and in a transposed convolution."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.gradients import GradientCore, Spreader
from napari_interp._diagnose.faults.gradients.links import has_grid, kernel_of
from napari_interp._diagnose.faults.gradients.spreader import Overwriting
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import Known, Simulation, Suspect, Voxels, along
from napari_interp._diagnose.faults.suspects import anywhere, convolving
from napari_interp._diagnose.faults.suspects.sampling import tap_styles
from napari_interp._diagnose.faults.trial import Trial
from napari_interp.functional import interpolate

_OUTPUTS, _TAPS = (0, 1, 2), (3, 4, 5)
_OVERWROTE = "it wrote where it should add"
_OVERWRITINGS = {
    Overwriting(_OUTPUTS + _TAPS): f"{_OVERWROTE}, so each voxel holds only the last of its terms",
    Overwriting(_OUTPUTS): (
        f"{_OVERWROTE}: where one tap reaches a voxel several times, only the last term is kept, as in "
        "array[index] += values with an index that repeats"
    ),
    Overwriting(
        _TAPS + _OUTPUTS
    ): f"{_OVERWROTE}, so each voxel holds only the term of the last tap to reach it",
    Overwriting(_OUTPUTS + _TAPS, True): f"{_OVERWROTE}, and each voxel holds only the first of its terms",
    Overwriting(
        _OUTPUTS, True
    ): f"{_OVERWROTE}: where one tap reaches a voxel several times, the first is kept",
    Overwriting(_TAPS): f"{_OVERWROTE} where two taps of one output are the same voxel",
}


def of_spreader(base: Simulation, core: Spreader, trial: Trial, output: Array) -> Iterator[Suspect]:
    forward = core.forward
    if core.overwriting is None and core.seen is None:
        yield from _overwritten(base, core, output)
    if isinstance(forward, Sampler) and not has_grid(forward):
        yield from _resized_back(base, core, forward)
    if isinstance(forward, Convolver) and forward.edges[0] != "zeros":
        words = "the gradient of the padding was dropped, and not added to the voxels that the padding copies"
        cropped = replace(forward, edges=("zeros",) * 3)
        yield base.suspect("padding", words, also="accumulation", forward=cropped)
    if isinstance(forward, Convolver) and core.output_padding:
        yield from _output_paddings(base, core, forward)
        yield from convolving.biases(base, cast(Convolver, core), trial)
    elif np.ptp(forward.source) > 0:
        words = "it was added to a copy of the input, and not to zeros"
        yield base.changed(partial(_added_to, forward.source)).suspect("accumulation", words)
    yield from anywhere.mixed_channels(base, trial, output)


def _added_to(start: Array, values: Array, voxels: Voxels) -> Array:
    return values + start[tuple(voxels)]


def _styles(forward: Sampler | Convolver) -> list[dict[str, Any]]:
    """List the habits in which right kernels differ, and which show only once a write erases another."""
    if isinstance(forward, Convolver):
        filters = len(forward.weight) // forward.groups
        is_last = np.arange(len(forward.weight)) % filters == filters - 1
        return [{}, {"forward": replace(forward, weight=forward.weight * is_last[:, None, None, None, None])}]
    styles: list[dict[str, Any]] = [{"forward": replace(forward, **style)} for style in tap_styles(forward)]
    if forward.edges[2][0] == "border":
        # PyTorch's resize clamps a position below, and only its taps above.
        styles.insert(1, {"forward": replace(forward, edges=(("border", "taps_clamped"),) * 3)})
    if forward.edges[2][0] == "zeros":
        styles.insert(1, {"clamps": True})
    return styles


def _overwritten(base: Simulation, core: Spreader, output: Array) -> Iterator[Suspect]:
    styles, kernel = _styles(core.forward), kernel_of(core.forward)
    for style in styles:
        for overwriting, words in _OVERWRITINGS.items():
            yield base.suspect("accumulation", words, overwriting=overwriting, **style)
        words = f"{_OVERWROTE}, so each voxel holds just one of its terms"
        yield base.suspect("accumulation", words, seen=output, **style)
    sparing = Overwriting(_OUTPUTS, skips_zeros=True)
    yield base.suspect("accumulation", _OVERWRITINGS[Overwriting(_OUTPUTS)], overwriting=sparing)
    if isinstance(core.forward, Convolver) and core.forward.edges[0] != "zeros":
        for style, overwriting in product(styles, _OVERWRITINGS):
            words = f"{_OVERWROTE}, in the gradient of the padded input"
            yield base.suspect(
                "accumulation", words, overwriting=replace(overwriting, in_padding=True), **style
            )
    for style, axis in product(styles[:2], base.axes):
        for loops in ((axis, 3 + axis), (3 + axis, axis), (axis,)):
            words = f"{_OVERWROTE}, {along((axis,))}"
            yield base.suspect("accumulation", words, overwriting=Overwriting(loops), **style)
    if isinstance(core.forward, Sampler) and core.forward.taps <= 8:
        for style, (tap, corner) in product(styles[:2], enumerate(np.ndindex(kernel))):
            for order in (_OUTPUTS + _TAPS, _TAPS + _OUTPUTS):
                words = f"{_OVERWROTE}, at the corner {base.own(corner)} of each cell"
                yield base.suspect("accumulation", words, overwriting=Overwriting(order, tap=tap), **style)


def _resized_back(base: Simulation, core: Spreader, forward: Sampler) -> Iterator[Suspect]:
    """Suspect a backward pass that is only the forward pass, towards the input's size."""
    ratio = core.given[0, 0].size / forward.source[0, 0].size
    if forward.kernel == "nearest":
        calls: list[dict[str, Any]] = [{"mode": "nearest"}, {"mode": "nearest-exact"}]
    else:
        mode = "tricubic" if forward.kernel == "cubic" else "trilinear"
        calls = [{"mode": mode, "align_corners": bool(np.any(forward.placing.corners))}]
    for options in [*calls, {"mode": "area"}]:
        resized = interpolate(core.given, forward.lengths, **options)
        words = "it resized grad_output to the input's size, which is not the transpose of the forward resize"
        for factor in dict.fromkeys([1.0, ratio]):
            known = Known(resized * factor, float(np.abs(resized).max() * factor))
            yield replace(base, core=known).suspect("kernel", words)


def _blanked(kept: list[range], blank: Array, values: Array, voxels: Voxels) -> Array:
    is_kept = np.all([(rows >= run.start) & (rows < run.stop) for rows, run in zip(voxels[2:], kept)], axis=0)
    return np.where(is_kept, values, blank[voxels[1]])


def _output_paddings(base: Simulation, core: Spreader, forward: Convolver) -> Iterator[Suspect]:
    added, lengths = core.output_padding, base.shape[2:]
    if not any(added):
        return
    early = base.with_core(
        forward=replace(forward, before=tuple(np.subtract(forward.before, added).tolist()))
    )
    words = "output_padding was added before the start of each axis, and not after its end"
    yield early.suspect("padding_split", words, also="shift")
    for blank in (core.bias, 0 * core.bias):
        kept = [range(extra, length) for extra, length in zip(added, lengths)]
        yield early.changed(partial(_blanked, kept, blank)).suspect("padding_split", words, also="shift")
        kept = [range(length - extra) for extra, length in zip(added, lengths)]
        blanked = base.changed(partial(_blanked, kept, blank))
        yield blanked.suspect(
            "padding", "the voxels that output_padding adds were left blank, and not computed"
        )


def of_other_size(base: Simulation, core: GradientCore, shape: Shape) -> Iterator[Suspect]:
    """Suspect a transposed convolution of ignoring an option on which its size depends."""
    if not (
        isinstance(core, Spreader) and isinstance(right := core.forward, Convolver) and core.output_padding
    ):
        return
    lengths, spans = np.array(base.shape[2:]), np.subtract(right.kernel, 1) * np.subtract(right.dilation, 1)
    skipped = np.subtract(right.counts, 1) * np.subtract(right.stride, 1)
    ignored: list[tuple[str, str, Array, dict[str, Any]]] = [
        ("padding", "output_padding", lengths - core.output_padding, {}),
        ("padding", "padding", lengths + 2 * np.array(right.before), {"before": (0, 0, 0)}),
        ("scale", "stride", lengths - skipped, {"stride": (1, 1, 1)}),
        ("dilation", "dilation", lengths - spans, {"dilation": (1, 1, 1)}),
    ]
    for cause, option, sides, habits in ignored:
        if shape == (*base.shape[:2], *sides):
            forward = replace(right, source=np.zeros(shape), **habits)
            yield replace(base, shape=shape).suspect(cause, f"it ignored {option}", forward=forward)
