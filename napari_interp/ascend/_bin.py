"""Raw little-endian dumps. They have no header, so their size is all that can be checked."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import integers, one_of
from napari_interp._core.arrays import Array, Shape, dtype_named
from napari_interp._core.sizes import check_memory, format_shape
from napari_interp.ascend._layouts import fractal_z_3d_shape, from_fractal_z_3d, from_ndc1hwc0, ndc1hwc0_shape

PathLike = str | os.PathLike[str]

LAYOUTS = ("NCDHW", "ND", "NDHWC", "NDC1HWC0", "FRACTAL_Z_3D")
_ITEMSIZES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
DTYPES = tuple(_ITEMSIZES)
GOLDEN_ITSELF = "No kernel was tested: the result that was given is the golden file itself."


@dataclass(frozen=True)
class StoredTensor:
    """What a raw file should hold. `shape` is the logical one, with five axes unless the layout is ND."""

    shape: Shape
    dtype: str
    layout: str

    @property
    def shape_on_disk(self) -> Shape:
        if self.layout == "NDC1HWC0":
            return ndc1hwc0_shape(self.shape)
        if self.layout == "FRACTAL_Z_3D":
            return fractal_z_3d_shape(self.shape)
        if self.layout == "NDHWC":
            return (self.shape[0], *self.shape[2:], self.shape[1])
        return self.shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape_on_disk) * _ITEMSIZES[self.dtype]

    def check(self, path: Path, remedy: str = "check the shape, the dtype and the layout") -> None:
        """Refuse a file whose size does not fit this tensor."""
        if (size := file_size(path)) != self.nbytes:
            raise ValueError(
                f"{path} has {size} bytes, but {format_shape(self.shape)} {self.dtype} values in "
                f"{self.layout} take {self.nbytes} bytes{self._hint(size)}; {remedy}"
            )

    def _hint(self, size: int) -> str:
        """Name any other dtypes or layouts under which a file of this size would fit."""
        dtypes = [name for name in DTYPES if replace(self, dtype=name).nbytes == size]
        others = LAYOUTS if len(self.shape) == 5 else ()
        layouts = [name for name in others if replace(self, layout=name).nbytes == size]
        fits = [" or ".join(names) for names in (dtypes, layouts) if names]
        return f" (the size would fit {', or '.join(fits)})" if fits else ""

    def read(self, path: Path) -> Array:
        """Read the tensor, with its axes in their logical order."""
        self.check(path)
        # bfloat16 has no byte order of its own, so the bits are read.
        bits = np.dtype(f"u{_ITEMSIZES[self.dtype]}")
        # Two copies are made while the file's values are put in order, so three must fit.
        check_memory((3, *self.shape_on_disk), bits, f"reading {path}", "dump a smaller tensor")
        values = np.fromfile(path, bits.newbyteorder("<")).astype(bits, copy=False)
        return self._logical(values.reshape(self.shape_on_disk)).view(dtype_named(self.dtype))

    def _logical(self, values: Array) -> Array:
        if self.layout == "NDC1HWC0":
            return from_ndc1hwc0(values, self.shape[1])
        if self.layout == "FRACTAL_Z_3D":
            return from_fractal_z_3d(values, self.shape)
        return np.moveaxis(values, -1, 1).copy() if self.layout == "NDHWC" else values


def check_case_memory(shape: Shape, dtype: DTypeLike) -> None:
    check_memory(shape, dtype, "working on this case", "use a smaller batch or size")


def file_size(path: Path) -> int:
    size = path.stat().st_size
    if not path.is_file():
        raise ValueError(f"{path} is not a file; give a raw .bin dump")
    return size


def little_endian(array: Array) -> memoryview:
    """Give the bytes of a raw file that holds this array, which must be in native byte order."""
    bits = np.dtype(f"u{array.itemsize}")
    return np.ascontiguousarray(array.view(bits), bits.newbyteorder("<")).data


def parse_shape(text: str) -> Shape:
    """Read a shape as people type or paste it: "2 19 4 5 6", "(2, 19, 4, 5, 6)" or "2x19x4x5x6"."""
    words = re.sub(r"[][(),x\N{MULTIPLICATION SIGN}]", " ", text.lower()).split()
    if not words or not all(word.isdecimal() for word in words):
        raise ValueError(f"shape is {text!r}; give whole numbers, N C D H W or D H W")
    return tuple(map(int, words))


def read_bin(path: PathLike, shape: Sequence[int], dtype: DTypeLike, layout: str = "NCDHW") -> Array:
    """Read a raw little-endian dump as an (N, C, D, H, W) array of the stored dtype.

    Parameters
    ----------
    path : str or Path
        The file to read, which holds the values and no header.
    shape : five integers, or three for N = C = 1
        The logical (N, C, D, H, W) whatever the layout, without padding channels.
        For FRACTAL_Z_3D it is (Cout, Cin, Kd, Kh, Kw).
    dtype : {"float16", "bfloat16", "float32", "float64"}
        The type of the stored values, by name or as a NumPy dtype.
    layout : {"NCDHW", "ND", "NDHWC", "NDC1HWC0", "FRACTAL_Z_3D"}
        The order of the values in the file. ND is read as NCDHW.

    Returns
    -------
    (N, C, D, H, W) array, or (Cout, Cin, Kd, Kh, Kw) for FRACTAL_Z_3D
        The values in native byte order, without any padding channels.

    Raises
    ------
    ValueError
        If the file has another size. The message gives both sizes, and any dtype or layout that would fit.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.arange(6, dtype="<f2").tofile(f"{folder}/x.bin")
    ...     values = read_bin(f"{folder}/x.bin", (1, 2, 1, 1, 3), "float16", "NDHWC")
    >>> values[0, :, 0, 0].tolist()
    [[0.0, 2.0, 4.0], [1.0, 3.0, 5.0]]
    """
    name = dtype if isinstance(dtype, str) or dtype is None else np.dtype(dtype).name
    one_of("dtype", name, DTYPES)
    one_of("layout", layout, LAYOUTS)
    if (count := np.size(shape)) not in (3, 5):
        raise ValueError(f"shape is {shape!r}; give (N, C, D, H, W) or (D, H, W), whatever the layout")
    logical = (1,) * (5 - count) + integers("shape", shape, count)
    return StoredTensor(logical, str(name), layout).read(Path(path).expanduser())
