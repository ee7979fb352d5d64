"""The lowest real value of an array, which is an image's default fill."""

import math
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.job import read_blocks
from napari_interp._kernels.padding import Padding, is_padding


def lowest(block: Array, padding: Padding | None = None) -> float:
    """The lowest value of a block that is finite and not padding, or infinity if it has none."""
    with np.errstate(invalid="ignore"):
        if padding is None and math.isfinite(low := float(block.min())):
            return low
        real = block[np.isfinite(block) & ~is_padding(block, padding)]
        return float(real.min()) if real.size else math.inf


def lowest_of(parts: list[float]) -> float:
    """The lowest of several blocks' answers, or 0 if none held a real value."""
    return min(parts) if math.isfinite(min(parts)) else 0.0


def minimum(data: Any, padding: Padding | None = None) -> float:
    return lowest_of([lowest(block, padding) for _, block in read_blocks(data)])
