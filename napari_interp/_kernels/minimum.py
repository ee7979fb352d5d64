"""The lowest finite value of an array, which is an image's default fill."""

import math
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, whole
from napari_interp._kernels.job import tiles


def lowest(block: Array) -> float:
    """Infinity if nothing is finite."""
    with np.errstate(invalid="ignore"):
        found = float(block.min())
        return found if math.isfinite(found) else float(block.min(where=np.isfinite(block), initial=np.inf))


def lowest_of(parts: list[float]) -> float:
    """The lowest of several blocks' answers, or 0 if none held a finite value."""
    return found if math.isfinite(found := min(parts)) else 0.0


def minimum(data: Any) -> float:
    boxes = tiles(whole(data.shape[-3:]), 2**24, (1, 2**12, 2**24))
    return lowest_of(
        [lowest(np.asarray(data[item + box])) for item in np.ndindex(data.shape[:-3]) for box in boxes]
    )
