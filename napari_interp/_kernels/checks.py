"""Argument checks, so that every front end gives the same message."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike

from napari_interp._kernels.arrays import DType, Shape, is_float

MAX_AXIS = 2**24
"""The longest output axis. Its weight table is built before any voxel, so it needs its own limit."""
MAX_VOXELS = 2**40
"""The largest output grid, so that an absurd one is refused before its tables or its graph are built."""


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(choices)}")


def numbers(name: str, value: Any, count: int = 3, *, above: float | None = None) -> tuple[float, ...]:
    """`count` finite numbers, from one or from that many."""
    wanted = "one number" if count == 1 else f"one number or {count}"
    given = np.asarray(value, dtype=object).ravel()
    if not all(isinstance(item, int | float | np.integer | np.floating) for item in given):
        raise TypeError(f"{name} is {value!r}; give {wanted}")
    if len(given) not in (1, count):
        raise ValueError(f"{name} is {value!r}; give {wanted}")
    try:
        found = tuple(float(item) for item in given) * (count // len(given))
    except OverflowError:
        found = (math.inf,)
    if not all(map(math.isfinite, found)):
        raise ValueError(f"{name} is {value!r}; it must be finite")
    if above is not None and min(found) <= above:
        raise ValueError(f"{name} is {value!r}; it must be above {above:g}")
    return found


def integers(name: str, value: Any, count: int = 3, *, least: int = 1) -> Shape:
    """`count` whole numbers, from one or from that many."""
    found = numbers(name, value, count)
    if not all(item.is_integer() and item >= least for item in found):
        raise ValueError(f"{name} is {value!r}; give whole numbers of at least {least}")
    return tuple(int(item) for item in found)


def format_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def format_shape(shape: Shape) -> str:
    return " x ".join(map(str, shape))


def check_axes(shape: Collection[float]) -> None:
    if max(shape) > MAX_AXIS:
        raise MemoryError(
            f"the result would have {max(shape):.3g} voxels along one axis, and the limit is {MAX_AXIS}; "
            "choose a smaller size or a coarser spacing"
        )


def check_grid(shape: Collection[float]) -> None:
    check_axes(shape)
    if (voxels := math.prod(shape)) > MAX_VOXELS:
        raise MemoryError(
            f"the result would have {voxels:.3g} voxels, and the limit is {MAX_VOXELS:.3g}; "
            "choose a smaller size or a coarser spacing"
        )


def check_memory(
    shape: Shape,
    dtype: DTypeLike,
    what: str = "the result",
    remedy: str = "choose a smaller size or a coarser spacing, or stream it to OME-Zarr",
) -> None:
    """Refuse an array that would not fit, since the system would grant it and then kill the process."""
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    if needed > 2**27 and needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} ({format_shape(shape)}, {np.dtype(dtype)}) needs {format_bytes(needed)} of memory "
            f"and {format_bytes(free)} is free; {remedy}"
        )


def checked_fill(fill: Any, dtype: DType) -> float:
    """A fill that a result of this type can hold exactly, if it holds integers."""
    if not isinstance(fill, int | float | np.integer | np.floating):
        raise TypeError(f"fill is {fill!r}; give one number")
    if is_float(dtype):
        return float(fill)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not (low <= fill <= high and fill == int(fill)):
        raise ValueError(
            f"fill is {fill!r}, which a {dtype} result cannot hold; give a whole number, {low} to {high}"
        )
    return int(fill)
