"""The size of an array: in words, and against the limits of a grid and of memory."""

import math
from collections.abc import Collection

import numpy as np
import psutil
from numpy.typing import DTypeLike

from napari_interp._core.arrays import Shape

MAX_AXIS = 2**24
"""The longest output axis. Its weight table is built before any voxel, so it needs its own limit."""
MAX_VOXELS = 2**40
"""The largest output grid, so that an absurd one is refused before its tables or its graph are built."""
LONG_AXIS = 2**20
"""The tables of a longer axis take seconds and much memory. They are built only for a result that fits."""
_SMALL_BYTES = 2**27
"""An array of up to this size is taken to fit, without asking the system."""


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
    """Refuse an output grid that is too large to plan, even if it were streamed."""
    check_axes(shape)
    if (voxels := math.prod(shape)) > MAX_VOXELS:
        raise MemoryError(
            f"the result would have {voxels:.3g} voxels, and the limit is {MAX_VOXELS:.3g}; "
            "choose a smaller size or a coarser spacing"
        )
    if max(shape) > LONG_AXIS:
        remedy = (
            f"choose a smaller size or a coarser spacing. Only axes of up to {LONG_AXIS} voxels are streamed"
        )
        check_memory(tuple(map(math.ceil, shape)), np.float32, remedy=remedy)


def check_memory(
    shape: Shape,
    dtype: DTypeLike,
    what: str = "the result",
    remedy: str = "choose a smaller size or a coarser spacing, or stream it to OME-Zarr",
) -> None:
    """Refuse an array that would not fit, since the system would grant it and then kill the process."""
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    if needed > _SMALL_BYTES and needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} ({format_shape(shape)}, {np.dtype(dtype)}) needs {format_bytes(needed)} of memory "
            f"and {format_bytes(free)} is free; {remedy}"
        )
