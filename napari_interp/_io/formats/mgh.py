"""FreeSurfer's MGH, plain (.mgh) or gzipped (.mgz). nibabel handles the header; the voxels are streamed."""

import math
from pathlib import Path
from typing import Any

from nibabel.freesurfer import mghformat

from napari_interp._io.contents import XYZ_TO_ZYX, Contents, ReadOptions
from napari_interp._io.formats.nifti.files import open_stored, stored_voxels
from napari_interp._io.units import time_axis
from napari_interp._spatial.description import Description

_LONGEST_FOOTER = 2**26
_PLACED_FLAG = slice(28, 30)


def _checked_header(block: bytes) -> Any:
    header = mghformat.MGHHeader(block, check=False) if len(block) == mghformat.DATA_OFFSET else None
    if header is None or header["version"] != 1:
        raise ValueError("it has no MGH header; it is cut short, or another kind of file under this name")
    if header["dims"].min() < 1:
        raise ValueError(f"its header gives the sizes {header['dims'].tolist()}, so it is damaged")
    if int(header["type"]) not in mghformat.data_type_codes.value_set():
        raise ValueError(f"its voxels are of type {header['type']}, which is not read; use mri_convert -odt")
    return header


def read(path: Path, options: ReadOptions) -> Contents:
    with open_stored(path) as file:
        block = file.read(mghformat.DATA_OFFSET)
        header = _checked_header(block)
        shape, dtype = tuple(header["dims"][::-1].tolist()), header.get_data_dtype()
        data = stored_voxels(path, mghformat.DATA_OFFSET, shape, dtype, options.progress)
        # The repetition time follows the voxels. Reading on to the end also makes gzip compare its checksum.
        file.seek(mghformat.DATA_OFFSET + math.prod(shape) * dtype.itemsize)
        footer = file.read(_LONGEST_FOOTER)
    affine = header.get_affine().astype(float)[:, XYZ_TO_ZYX]
    if len(data) == 1:
        contents = Contents(data[0], affine)
    else:
        whole = mghformat.MGHHeader(block[: mghformat.header_dtype.itemsize] + footer, check=False)
        axis, notes = time_axis(float(whole["tr"]), "ms")
        contents = Contents(data, affine, notes=notes, description=Description((axis,) if axis.step else ()))
    if any(block[_PLACED_FLAG]):
        return contents
    return contents.noting(
        "its header is marked as holding no geometry, so nibabel's default is assumed, with voxels of 1 mm; "
        "left may be right"
    )
