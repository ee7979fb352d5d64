"""An array that is read box by box, whatever holds or computes its voxels."""

import math
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, whole

_CUBE_SIDE = 256
"""The side of the parts in which data with no chunks of its own is written."""


class BoxArray:
    """Gives NumPy's indexing to a function that returns the voxels of a box."""

    def __init__(self, shape: Shape, dtype: DType, read: Callable[[Box], Array]) -> None:
        self.shape, self.dtype, self.ndim, self.size = shape, dtype, len(shape), math.prod(shape)
        self.read = read

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.read(whole(self.shape)), dtype)

    def __getitem__(self, key: Any) -> Array:
        return self._pick(key, self.read)

    def _pick(self, key: Any, read: Callable[[Box], Array]) -> Array:
        parts = list(key) if isinstance(key, tuple) else [key]
        if not all(isinstance(part, int | np.integer | slice) or part is ... for part in parts):
            return np.asarray(self)[key]
        if ... not in parts:
            parts.append(...)
        rest = parts.index(...)
        parts[rest : rest + 1] = [slice(None)] * (self.ndim - len(parts) + 1)
        picked = [range(n)[part] for n, part in zip(self.shape, parts, strict=True)]
        runs = [run if isinstance(run, range) else range(run, run + 1) for run in picked]
        if not all(runs):
            return np.empty([len(run) for run in picked if isinstance(run, range)], self.dtype)
        box = tuple(slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs)
        within = tuple(slice(None, None, run.step) if isinstance(run, range) else 0 for run in picked)
        return read(box)[within]


class LazyVoxels(BoxArray):
    """A layer's data that is not in memory, in the form that a `Volume` takes to be lazy."""

    def __init__(self, data: Any) -> None:
        def read(box: Box) -> Array:
            part = data[box]
            # While napari slices a layer, its dask cache hooks the computations of every thread. Ours would
            # fill it, and could leave it hooked for good.
            return np.asarray(part.compute(callbacks=()) if hasattr(part, "dask") else part)

        super().__init__(tuple(data.shape), np.dtype(data.dtype), read)
        cubes = (1,) * (self.ndim - 3) + tuple(min(n, _CUBE_SIDE) for n in self.shape[-3:])
        self.chunks = getattr(data, "chunksize", None) or getattr(data, "chunks", None) or cubes

    def __dask_tokenize__(self) -> str:
        """Return a fresh name, or dask would pickle the data to make one."""
        return uuid.uuid4().hex


def readable(data: Any) -> Any:
    """Return a layer's data in a form that a `Volume` takes: in memory as it is, and otherwise lazy."""
    return data if isinstance(data, np.ndarray) else LazyVoxels(data)
