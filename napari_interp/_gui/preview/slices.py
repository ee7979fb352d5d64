"""An array that computes only the slice that napari asks for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, Box, DType, Shape, box_shape, whole

MAX_SLICE_VOXELS = 2**25
"""Every slice after the first is computed on the GUI thread, so larger ones are not previewed."""


def check_slices(shape: Shape) -> None:
    _, *longest = sorted(shape[-3:])
    if math.prod(longest) > MAX_SLICE_VOXELS:
        raise MemoryError(
            f"a result of shape {shape} has slices too large to show live; choose a smaller size"
        )


def remembering(compute: Callable[[Box], Any]) -> Callable[[Box], Any]:
    """Keep the last answer: napari asks for the same slice at every change of a layer."""
    last: tuple[Box, Any] = ((), None)

    def recall(box: Box) -> Any:
        nonlocal last
        known, values = last
        if known != box:
            values = compute(box)
            last = box, values
        return values

    return recall


class SliceArray:
    """The data of a preview or a lazy result. `whole_array` gives all of it, to save it or to work on it."""

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        compute: Callable[[Box], Array],
        in_3d: Callable[[], bool],
        whole_array: Callable[[], Any] | None = None,
    ) -> None:
        self.shape, self.dtype, self.ndim, self.size = shape, dtype, len(shape), math.prod(shape)
        self._compute, self._in_3d, self._whole_array = compute, in_3d, whole_array

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, memo: Any) -> "SliceArray":
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._compute(whole(self.shape)), dtype)

    def whole_array(self) -> Any:
        return self._whole_array() if self._whole_array else np.asarray(self)

    def __getitem__(self, key: Any) -> Array:
        parts = list(key) if isinstance(key, tuple) else [key]
        if not all(isinstance(part, int | np.integer | slice) for part in parts):
            return np.asarray(self)[key]
        parts += [slice(None)] * (self.ndim - len(parts))
        picked = [range(n)[part] for n, part in zip(self.shape, parts, strict=True)]
        runs = [run if isinstance(run, range) else range(run, run + 1) for run in picked]
        if not all(runs):
            return np.empty([len(run) for run in picked if isinstance(run, range)], self.dtype)
        box = tuple(slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs)
        within = tuple(slice(None, None, run.step) if isinstance(run, range) else 0 for run in picked)
        if self._in_3d() and sum(n > 1 for n in box_shape(box)) >= 3:
            # In 3-D napari asks for everything, on the GUI thread, before any callback can hide the layer.
            return np.zeros((1,) * self.ndim, self.dtype)[within]
        return self._compute(box)[within]
