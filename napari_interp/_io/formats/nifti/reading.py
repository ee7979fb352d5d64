"""Read a NIfTI's header, extensions and voxels."""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.errors import DEFLATE_RATIO, ENDS_EARLY, check_holds
from napari_interp._io.formats.nifti import meaning
from napari_interp._io.formats.nifti.placing import placed
from napari_interp._io.formats.planes import check_fits, replaceable, rescaled, stacked, value_step
from napari_interp._io.formats.record import record_in, with_description

_NIFTI1: Any = nib.Nifti1Header
_NIFTI2: Any = nib.Nifti2Header
_LONGEST_EXTENSIONS = 2**26


def open_stored(path: Path) -> Any:
    """Open a file for reading, through gzip if its first bytes ask for that, whatever its name."""
    with path.open("rb") as file:
        # An .img file starts with voxels, which may be any bytes.
        is_gzipped = file.read(2) == b"\x1f\x8b" and path.suffix.lower() != ".img"
    return igzip.IGzipFile(path) if is_gzipped else path.open("rb")


def read_header(path: Path) -> Any:
    with open_stored(path) as file:
        start = file.read(_NIFTI2.sizeof_hdr)
    for header_type, magic_at in ((_NIFTI1, 344), (_NIFTI2, 4)):
        if start[magic_at : magic_at + 2] == b"n+" and len(start) >= header_type.sizeof_hdr:
            # nibabel's checks would print, and would quietly turn a zero spacing into 1.
            return header_type(start[: header_type.sizeof_hdr], check=False)
    raise ValueError("it has no NIfTI header; it is cut short, or another kind of file under this name")


def _extensions_in(block: bytes, header: Any) -> list[bytes]:
    """Return the extensions among the bytes before the voxels. nibabel would parse DICOM in them."""
    extensions, at = [], header.single_vox_offset
    is_extended = block[header.sizeof_hdr : header.sizeof_hdr + 1] != b"\0"
    while is_extended and at + 8 <= len(block):
        (size,) = struct.unpack_from(f"{header.endianness}i", block, at)
        if size < 8:
            break
        extensions.append(block[at + 8 : at + size].rstrip(b"\0"))
        at += size
    return extensions


def _stored_shape(header: Any) -> Shape:
    """Return the shape with the slowest axis first, padded to at least three axes."""
    shape = tuple(map(int, header.get_data_shape()))
    if not 1 <= header["dim"][0] <= 7 or min(shape) < 1:
        raise ValueError(f"its header gives the sizes {header['dim'].tolist()}, so it is damaged")
    return (*shape, *(1,) * (3 - len(shape)))[::-1]


def _planes(file: Any, shape: Shape, dtype: DType) -> Iterator[Array]:
    size = math.prod(shape[-2:]) * dtype.itemsize
    for _ in range(math.prod(shape[:-2])):
        if len(block := file.read(size)) < size:
            raise ValueError(ENDS_EARLY)
        yield np.frombuffer(block, dtype).reshape(shape[-2:])
    file.read(1)  # gzip compares its checksum only on reaching the end.


def stored_voxels(
    path: Path,
    offset: int,
    shape: Shape,
    dtype: DType,
    progress: Progress,
    line: tuple[float, float] = (1, 0),
) -> Array:
    """Return voxels after the slope and intercept in `line`. If possible, they are memory-mapped."""
    with open_stored(path) as file:
        packed = isinstance(file, igzip.IGzipFile)
        held = path.stat().st_size - (0 if packed else offset)
        check_holds(math.prod(shape) * dtype.itemsize, held, ratio=DEFLATE_RATIO if packed else 1)
        if not packed and dtype.isnative and line == (1, 0):
            return replaceable(np.memmap(path, dtype, "r", offset, shape))
        check_fits(shape, dtype)
        file.seek(offset)
        return stacked((rescaled(plane, *line) for plane in _planes(file, shape, dtype)), shape, progress)


def read_voxels(path: Path, header: Any, progress: Progress) -> Array:
    """Return the voxels that a NIfTI or an Analyze header describes, slowest axis first."""
    if int(header["datatype"]) not in nib.nifti1.data_type_codes.value_set():
        raise ValueError(f"its header gives the unknown voxel type {header['datatype']}, so it is damaged")
    shape, dtype = _stored_shape(header), header.get_data_dtype()
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        kind = header.get_value_label("datatype")
        raise ValueError(f"its voxels are {kind}; save one real channel, such as the magnitude")
    slope, intercept = header.get_slope_inter()
    line = (1.0, 0.0) if slope is None else (float(slope), float(intercept))
    first_byte = header.single_vox_offset if getattr(header, "is_single", False) else 0
    return stored_voxels(path, max(header.get_data_offset(), first_byte), shape, dtype, progress, line)


def header_value_step(header: Any) -> float:
    return value_step(header.get_data_dtype(), header.get_slope_inter()[0] or 0)


def read(path: Path, options: ReadOptions) -> Contents:
    header = read_header(path)
    data = read_voxels(path, header, options.progress)
    with open_stored(path) as file:
        block = file.read(min(max(header.get_data_offset(), 0), _LONGEST_EXTENSIONS))
    return contents_of(path, header, block, data)


def without_spare_axes(data: Array) -> Array:
    """Drop the leading axes of length 1, with which many programs pad a 3-D volume."""
    return data.reshape(*(length for length in data.shape[:-3] if length > 1), *data.shape[-3:])


def contents_of(path: Path, header: Any, block: bytes, data: Array) -> Contents:
    """Give the voxels the place and the meaning that the header, and its extensions in `block`, state."""
    leading, extensions = data.shape[:-3], _extensions_in(block, header)
    description, notes = meaning.description_in(header, extensions, leading)
    if header["descrip"] != meaning.SIGNATURE:  # Any axes of length 1 that we wrote were meant.
        axes = tuple(axis for axis, length in zip(description.axes, leading) if length > 1)
        data, description = without_spare_axes(data), replace(description, axes=axes)
    contents = replace(
        placed(data, header).noting(*notes),
        kind="labels" if header["intent_code"] in meaning.LABEL_INTENTS else None,
        value_step=header_value_step(header),
        description=description,
    )
    records = (record_in(extension.decode("latin-1")) for extension in extensions)
    return with_description(meaning.with_gradients_noted(contents, path), next(filter(None, records), None))
