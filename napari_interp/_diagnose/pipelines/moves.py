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
from napari_interp._diagnose.convention import PYTORCH_NEAREST, Antialias, Convention, KernelFamily
from napari_interp._diagnose.pipeline import Axis, Flip
from napari_interp._diagnose.prediction.axes import is_copied, line_of, positions
from napari_interp._kernels.coordinates import resize_map

Cuts = list[tuple[int, int]]
"""Each is a start and a stop between which the output's rows may be real, with padding outside."""
PLAIN = 0.2
"""This is the complexity of a whole linear resize, like that of the other axes."""

_RULES = ("half_pixel", "align_corners", "asymmetric")
_MOST_NAMED = 10
_LINEAR = Convention("linear", "half_pixel")
_POOLED, _BOX = Convention("pooled", "half_pixel"), Convention("box", "half_pixel")
_ROUNDINGS = ("floor", "round_prefer_ceil", "round_prefer_floor", "round_half_even")
_NEAREST = [Convention("nearest", "", rounding=rule) for rule in _ROUNDINGS]
_RINGING = [
    *(Convention("cubic", "", cubic_a=a) for a in (-0.75, -0.5)),
    Convention("spline", "", order=3),
    Convention("lanczos", "", order=3),
]
_LONG_KERNELS: tuple[KernelFamily, ...] = ("spline", "lanczos", "sinc")
_EDGES = ("border", "zeros", "mirror", "symmetric", "itk", "scipy_constant", "circular", "exclude")
_PADS = ("zeros", "border", "mirror", "symmetric")


def _lowering(convention: Convention, flip: Flip) -> float:
    """Rounding down reads half a voxel lower on the whole, which after a flip is higher."""
    return 0.0 if convention.rounding != "floor" else -0.5 if flip == "before" else 0.5


def _true_line(axis: Axis) -> tuple[float, float]:
    """Give the start and the step with which the outputs read the input."""
    at = positions(axis)
    step = float(at[-1] - at[0]) / (axis.size - 1) if axis.size > 1 else line_of(axis)[1]
    return float(at[0]) - _lowering(axis.convention, axis.flip), step


def free(source: int, length: int, size: int, start: float, step: float) -> Axis:
    """Make a linear axis that reads the whole input along this line."""
    flip: Flip = "" if step > 0 else "before"
    line = float(length - 1 - start if flip else start), float(max(abs(step), 1e-3))
    return Axis(source, length, size, _LINEAR, (0, length), size, 0, flip, line)


def freed(axis: Axis) -> Axis:
    return free(axis.source, axis.length, axis.size, *_true_line(axis))


def _near(value: float) -> range:
    return range(round(value) - 1, round(value) + 2)


def _cut_after(axis: Axis, start: float, step: float) -> Iterator[Axis]:
    """Give resizes of the whole input that are cropped or padded to read nearly along a line."""
    rule, length = axis.convention.coordinates, axis.length
    ends = int(rule == "align_corners")
    for count in _near((length - ends) / step + ends):
        if min(count, length) > ends:
            line = resize_map(length, count, rule)
            firsts = {
                first for higher in (0, 0.5) for first in _near((start + higher - line.offset) / line.scale)
            }
            yield from (
                replace(axis, window=(0, length), count=count, first=first) for first in sorted(firsts)
            )


def _cut_before(axis: Axis, start: float, step: float, low: int, high: int) -> Iterator[Axis]:
    """Give windows whose resize fills the output's rows from `low` to `high`, nearly along a line."""
    rule, count = axis.convention.coordinates, high - low
    ends = int(rule == "align_corners")
    for width in _near((count - ends) * step + ends):
        if min(width, count) > ends:
            for corner in _near(start + step * low - resize_map(width, count, rule).offset):
                yield replace(axis, window=(corner, corner + width), count=count, first=-low)


def _all_named(near: Axis, cuts: Cuts) -> Iterator[Axis]:
    size, (start, step) = near.size, _true_line(near)
    flips: tuple[Flip, ...] = ("",) if step > 0 else ("before", "after")
    for flip, rule in product(flips, _RULES):
        unflipped = {"": start, "before": near.length - 1 - start, "after": start + step * (size - 1)}[flip]
        axis = replace(near, convention=replace(_LINEAR, coordinates=rule), flip=flip, line=None, ties=())
        yield from _cut_after(axis, unflipped, abs(step))
        for low, high in cuts:
            rows = (size - high, size - low) if flip == "after" else (low, high)
            yield from _cut_before(axis, unflipped, abs(step), *rows)


def named(near: Axis, kernels: list[Convention], cuts: Cuts) -> Iterator[Axis]:
    """For each kernel, give the few named axes that read most nearly where an axis does."""
    options, (start, step) = list(dict.fromkeys(_all_named(near, cuts))), _true_line(near)
    starts, steps = np.reshape([_true_line(option) for option in options], (-1, 2)).T
    for kernel in kernels:
        at_first = starts - [_lowering(kernel, option.flip) for option in options] - start
        distances = np.maximum(np.abs(at_first), np.abs(at_first + (steps - step) * (near.size - 1)))
        # A blend places itself closely, but copies and means are ragged about their line.
        limit = 0.75 if kernel.kernel in ("nearest", "pooled") else 0.3
        close = (with_kernel(options[k], kernel) for k in np.argsort(distances) if distances[k] <= limit)
        yield from islice(filter(is_sensible, close), _MOST_NAMED)


def with_kernel(axis: Axis, kernel: Convention) -> Axis:
    return replace(axis, convention=replace(kernel, coordinates=axis.convention.coordinates), ties=())


def first_kernels(axis: Axis) -> list[Convention]:
    """List the kernels that are too unlike each other for a search to get from one to the next."""
    blurred = [replace(_POOLED, antialias="erf")] if line_of(axis)[1] > 1 else []
    return [_LINEAR, *_NEAREST[:2], _POOLED, *blurred]


def kernels(axis: Axis) -> Iterator[Axis]:
    old = axis.convention
    plain = [_LINEAR, *_NEAREST, *(replace(one, arithmetic="pytorch") for one in _NEAREST[:2]), _POOLED, _BOX]
    others = plain + _RINGING
    if old.kernel in _LONG_KERNELS:
        others += [
            Convention(kernel, "", order=order) for kernel, order in product(_LONG_KERNELS, range(2, 6))
        ]
    others = [replace(kernel, edge=old.edge) for kernel in others] + plain
    if line_of(axis)[1] > 1:
        others += [replace(kernel, antialias="widened", edge="exclude") for kernel in (_LINEAR, *_RINGING)]
        others += [replace(old, antialias=antialias, arithmetic="") for antialias in get_args(Antialias)]
        others += [replace(_LINEAR, antialias="gaussian", edge="mirror"), replace(_LINEAR, antialias="erf")]
    return (with_kernel(axis, kernel) for kernel in others)


def edges(axis: Axis) -> Iterator[Axis]:
    yield from (replace(axis, convention=replace(axis.convention, edge=edge)) for edge in _EDGES)
    if axis.is_padded_before or axis.is_padded_after:
        yield from (replace(axis, pad=pad) for pad in _PADS)


def cut_lines(axis: Axis, cuts: Cuts) -> Iterator[Axis]:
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


def _off_whole(axis: Axis) -> Iterator[Array]:
    """Give how far each output reads from where a resize of the whole axis would, under each rule."""
    at = np.sort(positions(axis))
    return (at - resize_map(axis.length, axis.size, rule).positions for rule in _RULES)


def _hides_a_fault(axis: Axis) -> bool:
    """A whole resize with a crop or a pad added is how an early clamp or an unwritten tail would look."""
    is_cut = (axis.is_cut_before or axis.is_cut_after) and axis.size > 1
    return is_cut and any(np.abs(off).max() < 1e-3 for off in _off_whole(axis))


def has_slipped(axis: Axis) -> bool:
    """Whether it is a whole resize but for a shift so small that nobody meant it."""
    if axis.line is None or axis.convention.picks or axis.size in (1, axis.length):
        return False
    return any(3 * np.ptp(off) < np.abs(off).max() < 0.1 for off in _off_whole(axis))


def _is_followed(convention: Convention, is_free: bool) -> bool:
    """Whether some tool could follow a convention, and it does not only repeat a simpler one."""
    kernel, edge, antialias = convention.kernel, convention.edge, convention.antialias
    if convention.arithmetic:
        return (
            not is_free
            and (convention.coordinates, convention.rounding) in PYTORCH_NEAREST
            and edge == "border"
        )
    if kernel == "pooled":
        return not is_free and replace(convention, antialias="") == _POOLED and antialias in ("", "erf")
    if kernel == "box":
        return not antialias and edge in ("border", "exclude")
    if antialias == "gaussian":
        return edge != "exclude"
    if kernel == "nearest":
        return antialias != "widened" and edge in ("border", "itk", "scipy_constant")
    return kernel != "spline" or (edge != "exclude" and antialias != "widened")


def is_sensible(axis: Axis) -> bool:
    reads_input = min(axis.window[1], axis.length) > max(axis.window[0], 0)
    keeps_rows = min(axis.first + axis.size, axis.count) - max(axis.first, 0) >= min(axis.size, 2)
    return (
        reads_input
        and keeps_rows
        and _is_followed(axis.convention, bool(axis.line))
        and not _hides_a_fault(axis)
    )


def complexity(axis: Axis, others: list[Convention]) -> float:
    """Count what would have to be said of an axis. Doing as another axis does needs no saying."""
    convention = axis.convention
    steps = 3 * bool(axis.line) + axis.is_cut_before + axis.is_cut_after + 0.2 * (axis.flip == "after")
    steps += 0.3 * (axis.is_padded_before + axis.is_padded_after) + 0.1 * (
        (axis.pad != "zeros") + len(axis.ties)
    )
    if is_copied(axis):
        return steps + 0.01 * (convention != _LINEAR)
    unusual = [
        convention.kernel not in ("linear", "nearest"),
        convention.coordinates != "half_pixel",
        convention.edge != "border",
        bool(convention.antialias),
        bool(convention.arithmetic),
    ]
    return steps + PLAIN + 0.3 * sum(unusual) + 1.2 * (convention not in others)
