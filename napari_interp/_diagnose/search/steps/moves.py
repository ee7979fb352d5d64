"""The ways in which the search varies one axis of a pipeline.

An axis is *named* if it is a crop, a pad and a resize under one of the usual rules, and *free* if it reads
along any line.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import get_args

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import (
    BOX,
    COPY,
    LINEAR,
    POOLED,
    PYTORCH_NEAREST,
    Antialias,
    Convention,
)
from napari_interp._diagnose.pipeline import AxisSteps, Flip, whole_axis
from napari_interp._diagnose.prediction.axes import positions
from napari_interp._diagnose.search.catalogue import CUBICS, LANCZOS, NEAREST, SINCS, SPLINES, suits_a_resize
from napari_interp._kernels.coordinates import resize_map

Cuts = list[tuple[int, int]]
"""Pairs of a start and a stop between which the output's rows may be real, with padding outside."""

# What each thing adds to an axis's complexity. Only the order of the sums matters. A free line outweighs a
# crop before and after, so it is the last resort. Sampling unlike the other axes outweighs three unusual
# options, since tools mostly treat axes alike. The small ones only break ties.
_FREE_LINE, _UNLIKE_THE_OTHERS, _CUT = 3, 1.2, 1
_PAD = _UNUSUAL_OPTION = 0.3
_LATE_FLIP, _DETAIL, _UNUSED_KERNEL = 0.2, 0.1, 0.01
PLAIN = 0.2
"""The complexity of a whole linear resize, like that of the other axes."""

_RULES = ("half_pixel", "align_corners", "asymmetric")
_MOST_NAMED = 10
_COMMON_NEAREST = [NEAREST["floor"], COPY]
_SHORT_KERNELS = [
    LINEAR,
    *_COMMON_NEAREST,
    NEAREST["round_prefer_floor"],
    NEAREST["round_half_even"],
    *(replace(nearest, arithmetic="pytorch") for nearest in _COMMON_NEAREST),
    POOLED,
    BOX,
]
_RINGING = [*CUBICS, SPLINES[0], LANCZOS]
_EDGES = ("border", "zeros", "mirror", "symmetric", "itk", "scipy_constant", "circular", "exclude")
_PADS = ("zeros", "border", "mirror", "symmetric")


def _lowering(convention: Convention, flip: Flip) -> float:
    """Give how much lower a convention reads on the whole by rounding down, which after a flip is higher."""
    if convention.rounding != "floor":
        return 0.0
    return -0.5 if flip == "before" else 0.5


def _true_line(axis: AxisSteps) -> tuple[float, float]:
    """Give the start and the step with which the outputs read the input."""
    at = positions(axis)
    step = float(at[-1] - at[0]) / (axis.size - 1) if axis.size > 1 else axis.start_and_step[1]
    return float(at[0]) - _lowering(axis.convention, axis.flip), step


def free(axis: AxisSteps, start: float, step: float) -> AxisSteps:
    """Make an axis read the whole input linearly along this line, in place of its steps."""
    length, flip = axis.length, step <= 0
    line = float(length - 1 - start if flip else start), float(max(abs(step), 1e-3))
    whole = whole_axis(axis.source, length, axis.size, LINEAR)
    return replace(whole, flip="before" if flip else "", line=line)


def freed(axis: AxisSteps) -> AxisSteps:
    return free(axis, *_true_line(axis))


def _near(value: float) -> range:
    return range(round(value) - 1, round(value) + 2)


def _cut_after(axis: AxisSteps, start: float, step: float) -> Iterator[AxisSteps]:
    """Give resizes of the whole input that are cropped or padded to read nearly along a line."""
    rule, length = axis.convention.coordinates, axis.length
    ends = int(rule == "align_corners")
    for count in _near((length - ends) / step + ends):
        if min(count, length) > ends:
            line = resize_map(length, count, rule)
            # A kernel that rounds down has its line half a voxel above where it reads.
            lower, higher = (_near((at - line.offset) / line.scale) for at in (start, start + 0.5))
            for first in sorted({*lower, *higher}):
                yield replace(axis, window=(0, length), count=count, first=first)


def _cut_before(axis: AxisSteps, start: float, step: float, low: int, high: int) -> Iterator[AxisSteps]:
    """Give windows whose resize fills the output's rows from `low` to `high`, nearly along a line."""
    rule, count = axis.convention.coordinates, high - low
    ends = int(rule == "align_corners")
    for width in _near((count - ends) * step + ends):
        if min(width, count) > ends:
            for corner in _near(start + step * low - resize_map(width, count, rule).offset):
                yield replace(axis, window=(corner, corner + width), count=count, first=-low)


def _all_named(near: AxisSteps, cuts: Cuts) -> Iterator[AxisSteps]:
    size, (start, step) = near.size, _true_line(near)
    flips: tuple[Flip, ...] = ("",) if step > 0 else ("before", "after")
    for flip, rule in product(flips, _RULES):
        unflipped = {"": start, "before": near.length - 1 - start, "after": start + step * (size - 1)}[flip]
        axis = replace(near, convention=replace(LINEAR, coordinates=rule), flip=flip, line=None, ties=())
        yield from _cut_after(axis, unflipped, abs(step))
        for low, high in cuts:
            rows = (size - high, size - low) if flip == "after" else (low, high)
            yield from _cut_before(axis, unflipped, abs(step), *rows)


def named(near: AxisSteps, kernels: list[Convention], cuts: Cuts) -> Iterator[AxisSteps]:
    """For each kernel, give the few named axes that read most nearly where an axis does."""
    options = list(dict.fromkeys(_all_named(near, cuts)))
    start, step = _true_line(near)
    starts, steps = np.reshape([_true_line(option) for option in options], (-1, 2)).T
    for kernel in kernels:
        at_first = starts - [_lowering(kernel, option.flip) for option in options] - start
        distances = np.maximum(np.abs(at_first), np.abs(at_first + (steps - step) * (near.size - 1)))
        # A blend places itself closely, but copies and means are ragged about their line.
        limit = 0.75 if kernel.kernel in ("nearest", "pooled") else 0.3
        close = (with_kernel(options[k], kernel) for k in np.argsort(distances) if distances[k] <= limit)
        yield from islice(filter(is_sensible, close), _MOST_NAMED)


def with_kernel(axis: AxisSteps, kernel: Convention) -> AxisSteps:
    return replace(axis, convention=replace(kernel, coordinates=axis.convention.coordinates), ties=())


def first_kernels(axis: AxisSteps) -> list[Convention]:
    """List the kernels that are too unlike each other for a search to get from one to the next."""
    blurred = [replace(POOLED, antialias="erf")] if axis.start_and_step[1] > 1 else []
    return [LINEAR, *_COMMON_NEAREST, POOLED, *blurred]


def kernels(axis: AxisSteps) -> Iterator[AxisSteps]:
    """Vary the kernel and the antialiasing. Long kernels are slow, and are tried only from each other."""
    old, others = axis.convention, _SHORT_KERNELS + _RINGING
    if old.kernel in ("spline", "lanczos", "sinc"):
        others += SPLINES + SINCS
    others = [replace(kernel, edge=old.edge) for kernel in others] + _SHORT_KERNELS
    if axis.start_and_step[1] > 1:
        others += [replace(kernel, antialias="widened", edge="exclude") for kernel in (LINEAR, *_RINGING)]
        others += [replace(old, antialias=antialias, arithmetic="") for antialias in get_args(Antialias)]
        others += [replace(LINEAR, antialias="gaussian", edge="mirror"), replace(LINEAR, antialias="erf")]
    return (with_kernel(axis, kernel) for kernel in others)


def edges(axis: AxisSteps) -> Iterator[AxisSteps]:
    """Vary the edge rule of the resize, and that of any padding."""
    yield from (replace(axis, convention=replace(axis.convention, edge=edge)) for edge in _EDGES)
    if axis.before.pads or axis.after.pads:
        yield from (replace(axis, pad=pad) for pad in _PADS)


def cut_lines(axis: AxisSteps, cuts: Cuts) -> Iterator[AxisSteps]:
    """Give a free line a crop before it, or padding after it. Both show only in the rows at its ends."""
    if axis.line is None or axis.ties:
        return
    (start, step), (low, high) = axis.line, axis.window
    for (first, stop), pad in product(cuts, _PADS[:2]):
        line = start + step * (first + axis.first), step
        yield replace(axis, first=-first, count=stop - first, line=line, pad=pad)
    margin, last = max(step - 1, 0) / 2, low + start + step * (axis.count - 1)
    for new_low in {0, *_near(low + start - margin)}:
        yield replace(axis, window=(new_low, high), line=(start + low - new_low, step))
    for new_high in {axis.length, *_near(last + 1 + margin), *_near(last + 1 + step)}:
        yield replace(axis, window=(low, new_high))


def _off_whole(axis: AxisSteps) -> Iterator[Array]:
    """Give how far each output reads from where a resize of the whole axis would, under each rule."""
    at = np.sort(positions(axis))
    return (at - resize_map(axis.length, axis.size, rule).positions for rule in _RULES)


def _hides_a_fault(axis: AxisSteps) -> bool:
    """Whether a crop and a pad add up to a whole resize, as an early clamp or an unwritten tail would."""
    is_cut = not (axis.before.is_whole and axis.after.is_whole) and axis.size > 1
    return is_cut and any(np.abs(off).max() < 1e-3 for off in _off_whole(axis))


def has_slipped(axis: AxisSteps) -> bool:
    """Whether an axis is a whole resize but for a shift so small that nobody meant it."""
    if axis.line is None or axis.convention.picks or axis.size in (1, axis.length):
        return False
    return any(3 * np.ptp(off) < np.abs(off).max() < 0.1 for off in _off_whole(axis))


def is_sensible(axis: AxisSteps) -> bool:
    """Whether some tool could take an axis's steps, and they neither repeat simpler ones nor hide a fault."""
    convention = axis.convention
    if not axis.before.inside or len(axis.after.inside) < min(axis.size, 2):
        return False
    if axis.line and (convention.arithmetic or convention.kernel == "pooled"):
        return False
    is_pytorchs = (convention.coordinates, convention.rounding) in PYTORCH_NEAREST
    if convention.arithmetic and not (is_pytorchs and convention.edge == "border"):
        return False
    return suits_a_resize(convention) and not _hides_a_fault(axis)


def complexity(axis: AxisSteps, others: list[Convention]) -> float:
    """Weigh what would have to be said of an axis. Doing as another axis does needs no saying."""
    convention = axis.convention
    said = [(_FREE_LINE, bool(axis.line)), (_LATE_FLIP, axis.flip == "after"), (_DETAIL, axis.pad != "zeros")]
    for cut in (axis.before, axis.after):
        said += [(_CUT, not cut.is_whole), (_PAD, cut.pads)]
    if axis.is_copied:
        said.append((_UNUSED_KERNEL, convention != LINEAR))
    else:
        said += [
            (PLAIN, True),
            (_UNLIKE_THE_OTHERS, convention not in others),
            (_UNUSUAL_OPTION, convention.kernel not in ("linear", "nearest")),
            (_UNUSUAL_OPTION, convention.coordinates != "half_pixel"),
            (_UNUSUAL_OPTION, convention.edge != "border"),
            (_UNUSUAL_OPTION, bool(convention.antialias)),
            (_UNUSUAL_OPTION, bool(convention.arithmetic)),
        ]
    return sum(weight for weight, applies in said if applies) + _DETAIL * len(axis.ties)
