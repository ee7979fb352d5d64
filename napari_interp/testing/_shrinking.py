"""Make a failing case smaller for as long as it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp.testing._cases import FREE, Case, Choices

_MOST_TRIES = 600


def _fewer(count: int, step: int = 1) -> list[int]:
    """Give smaller counts, the smallest first. They are multiples of `step`."""
    counts = {step, 2 * step, count // step // 2 * step, count // step * 3 // 4 * step, count - step}
    return sorted(fewer for fewer in counts if 0 < fewer < count)


def _cut(case: Case, part: slice, **axes: int) -> Case:
    """Keep a part of one axis of each named array."""
    arrays = dict(case.arrays)
    for name, axis in axes.items():
        if (array := arrays.get(name)) is not None:
            arrays[name] = array[(slice(None),) * axis + (part,)]
    return replace(case, arrays=arrays)


def _with_option(case: Case, name: str, value: Any) -> Case:
    return replace(case, options=case.options | {name: value})


def _fewer_channels(case: Case, weight: Array | None) -> Iterator[Case]:
    groups = case.options.get("groups", 1)
    for count in _fewer(case.input.shape[1], groups):
        yield _cut(_cut(case, slice(count), input=1), slice(count // groups), weight=1)
    if weight is not None and groups > 1:
        one_group = _cut(
            _cut(case, slice(weight.shape[1]), input=1), slice(len(weight) // groups), weight=0, bias=0
        )
        yield _with_option(one_group, "groups", 1)


def _smaller(case: Case, choices: Choices) -> Iterator[Case]:
    """Give the cases that are smaller or plainer in one way, and that the kernel still supports."""
    grid, weight, is_free = (
        case.arrays.get("grid"),
        case.arrays.get("weight"),
        lambda name: choices[name] == [FREE],
    )
    if is_free("batch"):
        yield from (_cut(case, slice(count), input=0, grid=0) for count in _fewer(len(case.input)))
    if is_free("channels"):
        yield from (
            one
            for one in _fewer_channels(case, weight)
            if one.options.get("groups", 1) in choices.get("groups", [1])
        )
    if weight is not None:
        yield from (
            _cut(case, slice(count), weight=0, bias=0)
            for count in _fewer(len(weight), case.options["groups"])
        )
        if case.arrays["bias"] is not None and not all(choices["bias"]):
            yield replace(case, arrays=case.arrays | {"bias": None})
    for axis in range(2, case.input.ndim):
        if grid is not None:
            for count in _fewer(grid.shape[axis - 1]):
                yield from (_cut(case, part, grid=axis - 1) for part in (slice(count), slice(-count, None)))
        if weight is not None and is_free("kernel_size"):
            yield from (_cut(case, slice(count), weight=axis) for count in _fewer(weight.shape[axis]))
        if "size" in case.options and is_free("size"):
            size = case.options["size"]
            yield from (
                _with_option(case, "size", (*size[: axis - 2], count, *size[axis - 1 :]))
                for count in _fewer(size[axis - 2])
            )
        factor = np.broadcast_to(case.options.get("scale_factor", 2), case.input.ndim - 2)[axis - 2]
        counts = (
            count for count in _fewer(case.input.shape[axis]) if int(count * factor) != count or factor == 1
        )
        yield from (_cut(case, slice(count), input=axis) for count in counts)
    for name, value in case.options.items():
        if name not in ("size", "scale_factor", "groups", "mode") and value != choices[name][0]:
            yield _with_option(case, name, choices[name][0])


def shrunk(case: Case, choices: Choices, fails: Callable[[Case], bool]) -> Case:
    """Give a case that fails, and that no single step makes smaller without its passing."""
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
