"""Make a failing case smaller for as long as it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp.testing._cases import FREE, Choices, HardCase

_MOST_TRIES = 600


def _fewer(count: int, step: int = 1) -> list[int]:
    """Give smaller counts, the smallest first. They are multiples of `step`."""
    whole = count // step
    counts = {step * part for part in (1, 2, 3, whole // 2, whole * 3 // 4, whole - 1)}
    return sorted(fewer for fewer in counts if 0 < fewer < count)


def _cut(case: HardCase, part: slice, **axes: int) -> HardCase:
    """Keep a part of one axis of each named array."""
    arrays = dict(case.arrays)
    for name, axis in axes.items():
        if (array := arrays.get(name)) is not None:
            arrays[name] = array[(slice(None),) * axis + (part,)]
    return replace(case, arrays=arrays)


def _with_option(case: HardCase, name: str, value: Any) -> HardCase:
    return replace(case, options=case.options | {name: value})


def _fewer_channels(case: HardCase, choices: Choices) -> Iterator[HardCase]:
    groups, weight = case.options.get("groups", 1), case.arrays.get("weight")
    if "output_padding" in case.options:
        yield from (
            _cut(case, slice(count), input=1, weight=0) for count in _fewer(case.input.shape[1], groups)
        )
        return
    for count in _fewer(case.input.shape[1], groups):
        yield _cut(_cut(case, slice(count), input=1), slice(count // groups), weight=1)
    if weight is not None and groups > 1 and 1 in choices["groups"]:
        first_inputs = _cut(case, slice(weight.shape[1]), input=1)
        yield _with_option(_cut(first_inputs, slice(len(weight) // groups), weight=0, bias=0), "groups", 1)


def _fewer_filters(case: HardCase, weight: Array, choices: Choices) -> Iterator[HardCase]:
    groups = case.options["groups"]
    if "output_padding" in case.options:
        for count in _fewer(weight.shape[1]):
            yield _cut(_cut(case, slice(count), weight=1), slice(count * groups), bias=0)
    else:
        yield from (_cut(case, slice(count), weight=0, bias=0) for count in _fewer(len(weight), groups))
    if case.arrays["bias"] is not None and not all(choices["bias"]):
        yield replace(case, arrays=case.arrays | {"bias": None})


def _shorter(case: HardCase, axis: int, choices: Choices) -> Iterator[HardCase]:
    """Shorten the grid, the kernel, the size or the input along one spatial axis."""
    if (grid := case.arrays.get("grid")) is not None:
        for count in _fewer(grid.shape[1 + axis]):
            yield _cut(case, slice(count), grid=1 + axis)
            yield _cut(case, slice(-count, None), grid=1 + axis)
    if (weight := case.arrays.get("weight")) is not None and choices["kernel_size"] == [FREE]:
        yield from (_cut(case, slice(count), weight=2 + axis) for count in _fewer(weight.shape[2 + axis]))
    if (size := case.options.get("size")) and choices["size"] == [FREE]:
        for count in _fewer(size[axis]):
            yield _with_option(case, "size", (*size[:axis], count, *size[axis + 1 :]))
    factor = np.broadcast_to(case.options.get("scale_factor", 1), case.input.ndim - 2)[axis]
    for count in _fewer(case.input.shape[2 + axis]):
        # Tools differ on a factor that leaves a length as it is.
        if factor == 1 or int(count * factor) != count:
            yield _cut(case, slice(count), input=2 + axis)


def _smaller(case: HardCase, choices: Choices) -> Iterator[HardCase]:
    """Give the cases that are smaller or plainer in one way, and that the kernel still supports."""
    if choices["batch"] == [FREE]:
        yield from (_cut(case, slice(count), input=0, grid=0) for count in _fewer(len(case.input)))
    if choices["channels"] == [FREE]:
        yield from _fewer_channels(case, choices)
    if (weight := case.arrays.get("weight")) is not None:
        yield from _fewer_filters(case, weight, choices)
    for axis in range(case.input.ndim - 2):
        yield from _shorter(case, axis, choices)
    for name, value in case.options.items():
        is_plainest = name not in choices or value == choices[name][0]
        if name not in ("size", "scale_factor", "groups", "mode") and not is_plainest:
            yield _with_option(case, name, choices[name][0])


def shrunk(case: HardCase, choices: Choices, fails: Callable[[HardCase], bool]) -> HardCase:
    """Shrink a failing case step by step, until every smaller case passes or the tries run out."""
    tries = 0
    while tries < _MOST_TRIES:
        for smaller in _smaller(case, choices):
            tries += 1
            if fails(smaller):
                case = smaller
                break
        else:
            break
    return case
