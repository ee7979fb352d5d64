"""The ways in which the search varies one axis of a pipeline."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import PYTORCH_NEAREST, Convention
from napari_interp._inspection.diagnosis.pipeline import Axis, Flip
from napari_interp._inspection.diagnosis.prediction.axes import is_copied, line_of, positions
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.coordinates import resize_map

LINEAR = Convention("linear", "half_pixel")
Cuts = list[tuple[int, int]]
"""Each is a start and a stop between which the output's rows may be real, with padding outside."""

_RULES = ("half_pixel", "align_corners", "asymmetric")
_MOST_NAMED = 10
_NEAREST = [
    Convention("nearest", "", rounding=rule)
    for rule in ("floor", "round_prefer_ceil", "round_prefer_floor", "round_half_even")
]
_BLENDING = [
    LINEAR,
    *(Convention("cubic", "", cubic_a=a) for a in (-0.75, -0.5)),
    Convention("spline", "", order=3),
    Convention("lanczos", "", order=3),
]
_EDGES = ("border", "zeros", "mirror", "symmetric", "itk", "scipy_constant", "circular", "exclude")
_PADS = ("zeros", "border", "mirror", "symmetric")


def true_line(axis: Axis) -> tuple[float, float]:
    """Give the start and step of the outputs on the input. Rounding down reads half a voxel lower."""
    at, lower = positions(axis), 0.5 * (axis.convention.rounding == "floor")
    step = float(at[-1] - at[0]) / (axis.size - 1) if axis.size > 1 else line_of(axis)[1]
    return float(at[0]) + (lower if axis.flip == "before" else -lower), step


def free(source: int, length: int, size: int, start: float, step: float) -> Axis:
    """Make a linear axis that reads the whole input along any line."""
    line, flip = ((start, step), "") if step > 0 else ((length - 1 - start, -step), "before")
    return Axis(source, length, size, LINEAR, (0, length), size, 0, flip, (line[0], max(line[1], 1e-3)))  # type: ignore[arg-type]


def freed(axis: Axis) -> Axis:
    return free(axis.source, axis.length, axis.size, *true_line(axis))


def _near(value: float) -> range:
    return range(round(value) - 1, round(value) + 2)


def _named(plain: Axis, cuts: Cuts) -> Iterator[Axis]:
    """Give the crops, pads and resizes that read nearly where an axis does."""
    n, m = plain.length, plain.size
    start, step = true_line(plain)
    flips: tuple[Flip, ...] = ("",) if step > 0 else ("before", "after")
    for flip, rule in product(flips, _RULES):
        first_read = {"": start, "before": n - 1 - start, "after": start + step * (m - 1)}[flip]
        ends, size = int(rule == "align_corners"), abs(step)
        axis = replace(plain, convention=replace(LINEAR, coordinates=rule), flip=flip, line=None, ties=())
        for count in (count for count in _near((n - ends) / size + ends) if count > ends and n > ends):
            line = resize_map(n, count, rule)
            # Rounding down reads half a voxel lower, so such a resize starts that much higher.
            firsts = {
                first
                for lower in (0, 0.5)
                for first in _near((first_read + lower - line.offset) / line.scale)
            }
            yield from (replace(axis, window=(0, n), count=count, first=first) for first in sorted(firsts))
        for low, high in [(m - high, m - low) for low, high in cuts] if flip == "after" else cuts:
            count = high - low
            for width in (width for width in _near((count - ends) * size + ends) if min(width, count) > ends):
                for corner in _near(first_read + size * low - resize_map(width, count, rule).offset):
                    yield replace(axis, window=(corner, corner + width), count=count, first=-low)


def named(axis: Axis, kernels: list[Convention], cuts: Cuts) -> Iterator[Axis]:
    """For each kernel, give the few crops, pads and resizes that read most nearly where an axis does."""
    start, step = true_line(axis)
    options = list(dict.fromkeys(_named(axis, cuts)))
    lines = np.array([true_line(option) for option in options]).reshape(-1, 2)
    for kernel in kernels:
        lower = [0.5 * (kernel.rounding == "floor") * (-1 if one.flip == "before" else 1) for one in options]
        at_start = lines[:, 0] - lower - start
        distances = np.maximum(np.abs(at_start), np.abs(at_start + (lines[:, 1] - step) * (axis.size - 1)))
        # A blend places itself closely, but copies and means are ragged about their line.
        limit = 0.75 if kernel.kernel in ("nearest", "pooled") else 0.3
        near = (with_kernel(options[k], kernel) for k in np.argsort(distances) if distances[k] <= limit)
        yield from list(filter(is_sensible, near))[:_MOST_NAMED]


def with_kernel(axis: Axis, kernel: Convention) -> Axis:
    return replace(axis, convention=replace(kernel, coordinates=axis.convention.coordinates), ties=())


def first_kernels(axis: Axis) -> list[Convention]:
    """List the kernels that are too unlike each other for a search to get from one to the next."""
    blurred = [Convention("pooled", "", antialias="erf")] if abs(true_line(axis)[1]) > 1 else []
    return [LINEAR, *_NEAREST[:2], Convention("pooled", ""), *blurred]


def kernels(axis: Axis) -> Iterator[Axis]:
    old = axis.convention
    others: list[Convention] = [*_BLENDING, *_NEAREST, Convention("pooled", ""), Convention("box", "")]
    others += [replace(kernel, arithmetic="pytorch") for kernel in _NEAREST[:2]]
    if old.kernel in ("spline", "lanczos", "sinc"):
        others += [
            Convention(kernel, "", order=order) for kernel, order in product(_LONG_KERNELS, range(2, 6))
        ]
    others = [replace(kernel, edge=old.edge) for kernel in others] + others[:1] + others[5:11]
    if line_of(axis)[1] > 1:
        plain = replace(old, antialias="", arithmetic="")
        others += [replace(kernel, antialias="widened", edge="exclude") for kernel in _BLENDING]
        others += [replace(plain, antialias=blur) for blur in _BLURS]
        others += [replace(LINEAR, antialias="gaussian", edge="mirror"), replace(LINEAR, antialias="erf")]
    return (with_kernel(axis, kernel) for kernel in others)


_LONG_KERNELS: tuple[Any, ...] = ("spline", "lanczos", "sinc")
_BLURS: tuple[Any, ...] = ("", "widened", "gaussian", "erf")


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
    for new_low in {0, *_near(low + start - max(step - 1, 0) / 2)}:
        yield replace(axis, window=(new_low, high), line=(start + low - new_low, step))
    last = low + start + step * (axis.count - 1)
    for new_high in {axis.length, *_near(last + 1 + max(step - 1, 0) / 2), *_near(last + step + 1)}:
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


def is_sensible(axis: Axis) -> bool:
    convention = axis.convention
    kernel, edge, rule = convention.kernel, convention.edge, convention.coordinates
    overlaps = min(axis.window[1], axis.length) > max(axis.window[0], 0)
    has_rows = min(axis.first + axis.size, axis.count) - max(axis.first, 0) >= min(axis.size, 2)
    return (
        overlaps
        and has_rows
        and not (
            (
                kernel == "pooled"
                and (
                    axis.line
                    or rule != "half_pixel"
                    or edge != "border"
                    or convention.antialias in ("widened", "gaussian")
                )
            )
            or (kernel == "box" and (convention.antialias or edge not in ("border", "exclude")))
            or (
                kernel == "nearest"
                and convention.antialias != "gaussian"
                and edge not in ("border", "itk", "scipy_constant")
            )
            or (kernel in ("nearest", "spline") and (edge == "exclude" or convention.antialias == "widened"))
            or (convention.antialias == "gaussian" and edge == "exclude")
            or (convention.arithmetic and (axis.line or (rule, convention.rounding) not in PYTORCH_NEAREST))
            or _hides_a_fault(axis)
        )
    )


def complexity(axis: Axis, others: list[Convention]) -> float:
    """Count what would have to be said of an axis. Doing as another axis does needs no saying."""
    convention = axis.convention
    steps = 3 * bool(axis.line) + axis.is_cut_before + axis.is_cut_after + 0.2 * (axis.flip == "after")
    steps += (
        0.3 * (axis.is_padded_before + axis.is_padded_after)
        + 0.1 * (axis.pad != "zeros")
        + 0.1 * len(axis.ties)
    )
    if is_copied(axis):
        return steps + 0.01 * (convention != LINEAR)
    unusual = [
        convention.edge != "border",
        convention.antialias,
        convention.arithmetic,
        convention.kernel not in ("linear", "nearest"),
        convention.coordinates != "half_pixel",
    ]
    return steps + 0.2 + 0.3 * sum(map(bool, unusual)) + 1.2 * (convention not in others)
