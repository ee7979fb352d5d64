"""Voxels that are computed on demand, at the reduced resolution in which they are shown in 3-D."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape
from napari_interp._core.threads import Progress
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import is_lazy

MOST_READ_VOXELS = 2**27
"""The most voxels that are read from a lazy volume to show it in 3-D."""
_SIDE = 96


def fits_in_3d(plan: Plan) -> bool:
    """Whether a result may be shown in 3-D, which reads nearly all of its source."""
    largest = max(math.prod(plan.shape), math.prod(plan.source.shape))
    return largest <= MOST_READ_VOXELS or not is_lazy(plan.source.data)


def thinned_to_full(shape: Shape) -> Array:
    """Return the matrix from thinned indices to those of the whole volume. Both ends of an axis are kept."""
    return per_axis([max((length - 1) / (_SIDE - 1), 1) for length in shape[-3:]])


def thinned(read: Callable[[Box], Any], box: Box, progress: Progress) -> Any:
    """Read a few slices of a volume, and keep a few of their rows and columns. `read` may name its arrays."""
    slices, rows, columns = (
        np.linspace(0, length - 1, min(length, _SIDE)).round().astype(int) for length in box_shape(box[-3:])
    )
    kept: dict[str | None, list[Array]] = {}
    for done, index in enumerate(slices.tolist()):
        progress(done / len(slices))
        values = read((*box[:-3], slice(index, index + 1), *box[-2:]))
        for name, array in (values if isinstance(values, dict) else {None: values}).items():
            kept.setdefault(name, []).append(array[..., rows[:, None], columns])
    joined = {name: np.concatenate(parts, axis=-3) for name, parts in kept.items()}
    return joined.get(None, joined)
