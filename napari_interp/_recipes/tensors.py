"""Files as the tensors that `diagnose` takes. Voxels stay in their stored order."""

from collections.abc import Sequence

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array
from napari_interp._io.errors import PathLike, checked_path
from napari_interp._io.files import load
from napari_interp._io.formats.npy import read_array
from napari_interp._io.recognition import format_by_name
from napari_interp.ascend import read_bin

DUMP_LAYOUTS = ("NCDHW", "NDHWC", "NDC1HWC0")
_DUMP_SUFFIXES = (".bin", ".raw")


def is_dump(path: PathLike) -> bool:
    return checked_path(path).suffix.lower() in _DUMP_SUFFIXES


def _dump(path: PathLike, shape: Sequence[int] | None, dtype: str | None, layout: str) -> Array:
    if shape is None or dtype is None:
        missing = "shape" if shape is None else "dtype"
        raise ValueError(f"{path} is a raw dump, which does not record its {missing}; give the {missing}")
    return read_bin(path, shape, dtype, layout)


def read_tensor(
    path: PathLike, *, shape: Sequence[int] | None = None, dtype: str | None = None, layout: str = "NCDHW"
) -> Array:
    """An (N, C, D, H, W) or (N, C, H, W) array. `shape`, `dtype` and `layout` are for a raw dump.

    A .npy file of four axes is (N, C, H, W), as PyTorch and ONNX save images; one of fewer is a lone volume,
    image or line. In other formats the last three axes are a volume, and any before them are N and C.
    """
    if is_dump(path):
        one_of("layout", layout, DUMP_LAYOUTS)
        return _dump(path, shape, dtype, layout)
    if format_by_name(checked_path(path)) == "npy":
        array = read_array(path)
        added = 2 if array.ndim <= 3 else 0
    else:
        array = np.asarray(load(path, kind="image").volume.data)
        added = max(5 - array.ndim, 0)
    if not 1 <= array.ndim <= 5:
        raise ValueError(f"{path} has shape {array.shape}; give an array of one to five axes")
    return array[(None,) * added]


def read_grid(path: PathLike, output: Array, *, dtype: str | None = None) -> Array:
    """The grid for an output from `read_tensor`. A raw dump is (N, Do, Ho, Wo, 3)."""
    batch, counts = len(output), output.shape[2:]
    if is_dump(path):
        if len(counts) != 3:
            raise ValueError(
                f"{path}: a raw grid is for volumes, and the output has shape {output.shape}; use .npy"
            )
        return _dump(path, (batch, *counts, 3), dtype, "ND")
    return read_numbers(path)


def read_numbers(path: PathLike) -> Array:
    """A grid, a weight or a bias, shaped as it was saved."""
    if format_by_name(checked_path(path)) != "npy":
        raise ValueError(f"{path} is not a .npy file; save the array with numpy.save")
    return read_array(path)
