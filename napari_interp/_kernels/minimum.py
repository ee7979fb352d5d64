"""The lowest real value of an array, which is an image's default fill."""

import math
from functools import partial
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, is_float, whole
from napari_interp._kernels.boxes import read_blocks, tiles
from napari_interp._kernels.padding import Padding, is_padding
from napari_interp._kernels.threads import run_tasks

_SIGN_BIT = 0x8000


def _least(block: Array) -> float:
    """It may be NaN if the block holds one. NumPy is slow on 16-bit floats, so those are compared as bits."""
    if block.itemsize > 2 or not (is_float(block.dtype) and block.dtype.isnative):
        return float(block.min())
    bits = block.view(np.uint16)
    highest = bits.max()
    return float((highest if highest >= _SIGN_BIT else bits.min()).view(block.dtype))


def lowest(block: Array, padding: Padding | None = None) -> float:
    """The lowest value of a block that is finite and not padding, or infinity if it has none."""
    with np.errstate(invalid="ignore"):
        if padding is None and math.isfinite(low := _least(block)):
            return low
        real = block[np.isfinite(block) & ~is_padding(block, padding)]
        return float(real.min()) if real.size else math.inf


def lowest_of(parts: list[float]) -> float:
    """The lowest of several blocks' answers, or 0 if none held a real value."""
    return min(parts) if math.isfinite(min(parts)) else 0.0


def minimum(data: Any, padding: Padding | None = None) -> float:
    if not isinstance(data, np.ndarray):
        return lowest_of([lowest(block, padding) for _, block in read_blocks(data)])
    parts: list[float] = []

    def look_at(index: tuple[Any, ...]) -> None:
        parts.append(lowest(data[index], padding))

    boxes = tiles(whole(data.shape[-3:]), 2**22, (1, 2**12, 2**24))
    places = [item + box for item in np.ndindex(data.shape[:-3]) for box in boxes]
    run_tasks([partial(look_at, place) for place in places], threads=0 if data.size > 2**22 else 1)
    return lowest_of(parts)
