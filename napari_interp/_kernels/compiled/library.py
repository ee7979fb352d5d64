"""Load the C loops that suit this processor, and hand them arrays."""

import ctypes
import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, divide_up, has_rows, native
from napari_interp._kernels.compiled.building import FOLDER, REALS, checksum, library_name

FLOAT64 = np.dtype(np.float64)
CACHE_LINE = 64
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "bfloat16", "f4", "f8")
"""The types that the loops read, in the order of `Type` in `arrays.h`."""
_MOST_AXES = 5

Field = Array | int


def _load(instructions: str, real: str) -> ctypes.CDLL:
    path = FOLDER / library_name(instructions, real)
    if not path.exists():
        raise OSError(f"{path.name} was not built, or has been removed")
    library = ctypes.CDLL(str(path))
    if library.sources() % 2**32 != checksum():
        raise OSError("their C has changed since they were built")
    return library


@cache
def _libraries() -> dict[str, ctypes.CDLL]:
    baseline = _load("baseline", "float32")
    instructions = "avx2" if hasattr(baseline, "has_avx2") and baseline.has_avx2() else "baseline"
    return {np.dtype(real).char: _load(instructions, real) for real in REALS}


@cache
def why_missing() -> str | None:
    """Say what keeps the loops from running here, and the remedy, or return None if nothing does."""
    try:
        _libraries()
    except OSError as error:
        return (
            f"the compiled loops are missing: {error}. "
            "Install napari-interp again, with `pip install -v .` in its clone to see why a build fails"
        )
    return None


@cache
def _type_number(dtype: DType) -> int:
    if not dtype.isnative:
        raise TypeError(f"the compiled loops cannot read {dtype}")
    name = {"b": "u1", "V": dtype.name}.get(dtype.kind, f"{dtype.kind}{dtype.itemsize}")
    return _TYPES.index(name)


def call(name: str, real: DType, fields: Iterable[Field]) -> int:
    """Run a loop, without the GIL, on a struct in which each array is a `View` and each number a `whole`."""
    if problem := why_missing():
        raise ImportError(problem)
    # The list keeps each array alive until the loop has returned.
    held, words = list(fields), []
    for field in held:
        if isinstance(field, np.ndarray):
            unused = (0,) * (_MOST_AXES - field.ndim)
            words += [field.ctypes.data, _type_number(field.dtype), *field.shape, *unused]
            words += [*field.strides, *unused]
        else:
            words.append(field)
    struct = np.array(words, np.intp)
    return getattr(_libraries()[real.char], name)(ctypes.c_void_p(struct.ctypes.data))


def room(shape: Shape, dtype: DType) -> Array:
    """Make scratch whose rows start on cache lines, since a vector that spans two is slow to load."""
    per_line = CACHE_LINE // dtype.itemsize
    # Short rows stay as they are, or the padding would outweigh them.
    width = shape[-1] if shape[-1] < per_line else divide_up(shape[-1], per_line) * per_line
    size = math.prod(shape[:-1]) * width
    memory = np.empty(size + per_line, dtype)
    first = -memory.ctypes.data % CACHE_LINE // dtype.itemsize
    return memory[first : first + size].reshape(*shape[:-1], width)[..., : shape[-1]]


def with_rows(array: Array) -> Array:
    return array if has_rows(array) else array.astype(native(array.dtype), order="C")


def check_rows(array: Array, shape: Shape, dtype: DType | None = None) -> None:
    """Refuse an array of another shape or type, or with scattered rows, since the loops trust all three."""
    if array.shape != shape or not has_rows(array) or (dtype is not None and array.dtype != dtype):
        raise IndexError(
            f"a compiled loop needs contiguous rows of {dtype or array.dtype} in the shape {shape}, and was "
            f"given {array.dtype} in the shape {array.shape} with the strides {array.strides}"
        )


def indices(voxels: Array, length: int, lowest: int = 0) -> Array:
    """Check a table of voxels and make it contiguous, since the loops follow it without looking."""
    if voxels.size and not lowest <= voxels.min() <= voxels.max() < length:
        raise IndexError(f"a table reads {voxels.min()} to {voxels.max()} of an axis of {length}")
    return np.ascontiguousarray(voxels, np.intp)
