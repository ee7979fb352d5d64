"""Move voxels between files and arrays a plane or a slab at a time, so that no second copy is held."""

import math
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, native
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Notes, no_progress
from napari_interp._spatial.volume import is_lazy

SLAB_BYTES = 2**24
DEFLATE_LEVEL = 2
"""The level at which isal packs a CT tightest. It is about as fast as level 1."""
_COPIED_ON_WINDOWS = 2**29


def replaceable(mapped: Array) -> Array:
    """Return a mapped array, or on Windows a copy of a small one: there a mapped file cannot be replaced."""
    if sys.platform != "win32" or mapped.nbytes > _COPIED_ON_WINDOWS:
        return mapped
    loaded = np.array(mapped)
    loaded.flags.writeable = False
    return loaded


def check_fits(shape: Shape, dtype: DType) -> None:
    """Raise MemoryError, with advice about formats, if such an array does not fit in free memory."""
    remedy = "OME-Zarr, .npy and plain .nii are read on demand, so use one of them"
    check_memory(shape, dtype, "the volume", remedy)


def integer_dtype(low: int, high: int, choices: Iterable[str] = ("i2", "i4", "i8")) -> DType | None:
    """Return the first of `choices` that holds the range, if any does."""
    return next((np.dtype(c) for c in choices if np.iinfo(c).min <= low and high <= np.iinfo(c).max), None)


def rescaled(plane: Array, slope: float, intercept: float) -> Array:
    """Return `slope * plane + intercept`, as int16 if that is exact, else as a wider integer or a float."""
    if not (math.isfinite(slope) and math.isfinite(intercept) and slope):
        raise ValueError(f"its rescale slope is {slope} and its intercept {intercept}, which give no values")
    if (slope, intercept) == (1, 0):
        return plane
    if plane.dtype.kind in "iu" and slope.is_integer() and intercept.is_integer():
        ends = [int(end) * int(slope) + int(intercept) for end in (plane.min(), plane.max())]
        reach = [*ends, int(slope), int(intercept)]
        if (dtype := integer_dtype(min(reach), max(reach))) is not None:
            # The steps may wrap around, and the result is exact all the same because it fits.
            values = plane.astype(dtype)
            if slope != 1:
                values *= int(slope)
            values += int(intercept)
            return values
    floats = np.float32 if np.can_cast(plane.dtype, np.float32) else np.float64
    return (plane.astype(np.float64) * slope + intercept).astype(floats)


def value_step(stored: DType, slope: float) -> float:
    """Return how far apart the values are that a slope can give. Stored floats can give any."""
    return abs(float(slope)) if stored.kind in "iu" else 0.0


def stacked(planes: Iterable[Array], shape: Shape, progress: Progress) -> Array:
    """Gather planes into an array in native byte order, whose dtype widens if a later plane needs it."""
    count = math.prod(shape[:-2])
    out = np.empty(0, bool)
    for index, plane in enumerate(planes):
        if index == 0 or not np.can_cast(plane.dtype, out.dtype):
            dtype = native(np.promote_types(out.dtype, plane.dtype))
            check_fits(shape, dtype)
            done, out = out, np.empty((count, *shape[-2:]), dtype)
            out[:index] = done[:index].reshape(index, *shape[-2:])
            del done
        out[index] = plane
        progress((index + 1) / count)
    return out.reshape(shape)


def all_rescaled(data: Array, slope: float, intercept: float) -> Array:
    """Rescale a whole array as `rescaled` does, without a float64 copy of it."""
    if (slope, intercept) == (1, 0):
        return data
    planes = (rescaled(data[index], slope, intercept) for index in np.ndindex(data.shape[:-2]))
    return stacked(planes, data.shape, no_progress)


def slabs(data: Any, dtype: DType, progress: Progress) -> Iterator[Array]:
    """Yield contiguous runs of planes in storage order, computing a lazy array layer by layer."""
    depth, plane = data.shape[-3], data.shape[-2:]
    if not is_lazy(data):
        plane_bytes = math.prod(plane) * dtype.itemsize
        starts = list(range(0, depth, max(1, SLAB_BYTES // plane_bytes)))
    elif isinstance(chunks := data.chunks[-3], tuple):
        starts = np.cumsum((0, *chunks[:-1])).tolist()
    else:
        starts = list(range(0, depth, chunks))
    for done, leading in enumerate(np.ndindex(data.shape[:-3])):
        for start, stop in zip(starts, [*starts[1:], depth]):
            check_memory((stop - start, *plane), dtype, "one layer of chunks", "write OME-Zarr instead")
            yield np.ascontiguousarray(data[(*leading, slice(start, stop))], dtype=dtype)
            progress((done + stop / depth) / math.prod(data.shape[:-3]))


def stored_dtype(dtype: DType, also_held: Collection[str] = ()) -> tuple[DType, Notes]:
    """Return a little-endian type that holds every value, as few formats have bool or 16-bit floats."""
    if dtype.name in also_held or dtype.name not in ("bool", "float16", "bfloat16"):
        return dtype.newbyteorder("<"), ()
    wider = np.dtype("u1" if dtype.kind == "b" else "<f4")
    return wider, (f"the format has no {dtype.name}, so the same values are stored as {wider.name}",)
