"""The lowest finite value of an array, which is an image's default fill."""

import math
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.job import read_blocks


def lowest(block: Array) -> float:
    """The lowest finite value of a block, or infinity if it has none."""
    with np.errstate(invalid="ignore"):
        low = float(block.min())
        return low if math.isfinite(low) else float(block.min(where=np.isfinite(block), initial=np.inf))


def lowest_of(parts: list[float]) -> float:
    """The lowest of several blocks' answers, or 0 if none held a finite value."""
    return min(parts) if math.isfinite(min(parts)) else 0.0


def minimum(data: Any) -> float:
    return lowest_of([lowest(block) for _, block in read_blocks(data)])
