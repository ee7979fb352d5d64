"""NumPy's .npy files, which hold voxels and nothing else."""

import math
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from napari_interp._core.arrays import Array, is_bfloat16, native
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import Contents, Notes, ReadOptions, unframed
from napari_interp._io.errors import PathLike, check_holds, existing_path, reading
from napari_interp._io.formats.planes import check_fits, replaceable, slabs, stored_dtype
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.volume import Volume

_DESCRIPTION_PARTS = {
    "axes": "what the leading axes are",
    "unit": "the unit of the values",
    "space": "the coordinate space",
    "padding": "the padding value",
    "labels": "the labels' names and colours",
}


def _mapped(path: Path) -> Array:
    """Memory-map the file, after checks that give plainer errors than NumPy's."""
    with path.open("rb") as file:
        if file.read(6) != npy_format.MAGIC_PREFIX:
            raise ValueError("it is not a .npy file; save one array with numpy.save")
        file.seek(0)
        is_old = npy_format.read_magic(file) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_old else npy_format.read_array_header_2_0
        shape, _, dtype = read_header(file)
        held = path.stat().st_size - file.tell()
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save an array of numbers")
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype} values; save an array of real numbers (bfloat16 as float32)")
    check_holds(math.prod(shape) * dtype.itemsize, held)
    return replaceable(np.load(path, mmap_mode="r", allow_pickle=False))


def read_array(path: PathLike) -> Array:
    """Read any array of real numbers, such as a grid or weights. It is memory-mapped and read-only."""
    source = existing_path(path)
    with reading(source):
        return _mapped(source)


def write_array(array: Array, path: PathLike) -> None:
    """Save atomically, under exactly this name. bfloat16, which .npy lacks, becomes float32."""
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, array.astype(np.float32) if is_bfloat16(array.dtype) else array, allow_pickle=False)


def read(path: Path, options: ReadOptions) -> Contents:
    data = _mapped(path)
    if not data.dtype.isnative and data.ndim >= 3:
        dtype = native(data.dtype)
        check_fits(data.shape, dtype)
        data = np.array(data, dtype, order="C")
    return unframed(data, (None, None, None))


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype, also_held=("bool", "float16"))
    header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, volume.shape))}
    with replacing(path) as partial, partial.open("wb") as file:
        npy_format.write_array_header_1_0(file, header)
        file.writelines(slab.data for slab in slabs(volume.data, dtype, progress))
    if not np.allclose(volume.affine, assumed_affine()):
        notes += (".npy cannot hold spacing, position or orientation; write NIfTI or NRRD to keep them",)
    if lost := [_DESCRIPTION_PARTS[name] for name in volume.description.as_plain()]:
        notes += (f".npy cannot hold {' or '.join(lost)}; write NIfTI or NRRD to keep that",)
    return notes
