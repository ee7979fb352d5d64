"""Read and write a NIfTI's header, extensions and voxels."""

import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.padding import NO_VECTOR_MARK
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import XYZ_TO_ZYX, Contents, Notes, ReadOptions
from napari_interp._io.errors import DEFLATE_RATIO, check_holds
from napari_interp._io.formats.leading import Order, in_file_order
from napari_interp._io.formats.nifti import meaning
from napari_interp._io.formats.nifti.label_table import label_table, labels_in
from napari_interp._io.formats.nifti.placing import RIGHT_ANGLE_DEGREES, placed
from napari_interp._io.formats.planes import (
    DEFLATE_LEVEL,
    check_fits,
    replaceable,
    rescaled,
    slabs,
    stacked,
    stored_dtype,
    value_step,
)
from napari_interp._io.formats.record import record_in, record_text, with_description
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of, is_mask

_NIFTI1: Any = nib.Nifti1Header
_NIFTI2: Any = nib.Nifti2Header
_SIGNATURE = b"napari-interp"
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


def extensions_in(block: bytes, header: Any) -> list[bytes]:
    """Return what follows the header in the bytes before the voxels. nibabel would parse DICOM there."""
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
            raise ValueError("it ends before the last voxel that its header describes; copy it again")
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
    """`line` is a slope and an intercept. The voxels are memory-mapped if the bytes are the values."""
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
    return contents_of(path, header, extensions_in(block, header), data)


def contents_of(path: Path, header: Any, extensions: list[bytes], data: Array) -> Contents:
    """Give the voxels the place and the meaning that the header and its extensions state."""
    leading = data.shape[:-3]
    description, notes = meaning.description_in(header, extensions, leading)
    # Many programs pad a 3-D volume with axes of length 1. Those that we wrote were meant.
    if header["descrip"] != _SIGNATURE:
        description = replace(
            description, axes=tuple(axis for axis, n in zip(description.axes, leading) if n > 1)
        )
        data = data.reshape(*(n for n in leading if n > 1), *data.shape[-3:])
    description, gradient_notes = meaning.with_gradients_noted(description, path)
    is_marked = header["intent_code"] in meaning.LABEL_INTENTS
    contents = replace(
        placed(data, header),
        kind="labels" if is_marked else None,
        value_step=header_value_step(header),
        description=description,
    )
    records = (record_in(extension.decode("latin-1")) for extension in extensions)
    return with_description(contents.noting(*notes, *gradient_notes), next(filter(None, records), None))


def new_header(shape: Shape, dtype: DType, geometry: Geometry) -> Any:
    header = (_NIFTI1 if max(shape) < 2**15 else _NIFTI2)(endianness="<")
    header.set_data_dtype(dtype)
    header.set_data_shape(shape[::-1])
    header.set_xyzt_units("mm")
    header["descrip"] = _SIGNATURE
    affine = geometry.affine[:, XYZ_TO_ZYX]
    header.set_sform(affine, code="scanner")
    # A qform cannot hold shear, and a wrong one would be believed.
    header.set_qform(affine, code="scanner" if geometry.shear_degrees < RIGHT_ANGLE_DEGREES else "unknown")
    return header


def write_voxels(path: Path, header: Any, pieces: Iterable[Array]) -> None:
    packed = path.suffix.lower() == ".gz"
    with (
        replacing(path) as partial,
        partial.open("wb") as raw,
        # With no name and no time in it, equal volumes give equal bytes.
        igzip.IGzipFile("", "wb", DEFLATE_LEVEL, raw, mtime=0) if packed else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for piece in pieces:
            file.write(piece.data)


def _describe(header: Any, volume: Volume, order: Order) -> None:
    """Put the description in the header, and in extensions what the header has no field for."""
    labels = volume.description.labels
    meaning.describe_in(header, volume.description, order, is_mask(volume))
    table = label_table(labels)
    tables = [table] if labels and labels_in(table) == labels else []  # XML cannot hold every name.
    # It comes first and has the code 0, as from TotalSegmentator. That asks nibabel for it with
    # `get_content`, which raises under the code that Workbench registered.
    header.extensions += [nib.nifti1.Nifti1Extension(0, table) for table in tables]
    standard, _ = meaning.description_in(header, tables, _stored_shape(header)[:-3])
    if record := record_text(volume, standard, order):
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", record.encode()))


def _with_nan_marked(vectors: Array) -> Array:
    """ITK reads a NaN in a NIfTI file as 0, which would leave the point where it is."""
    return np.where(np.isnan(vectors), NO_VECTOR_MARK, vectors)


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    geometry = geometry_of(volume)
    order = meaning.file_order(volume.description.axes)
    data = in_file_order(volume.data, order)
    header = new_header(data.shape, dtype, geometry)
    _describe(header, volume, order)
    pieces = slabs(data, dtype, progress)
    is_itk_field = dtype.kind == "f" and any(axis.vectors == "itk" for axis in volume.description.axes)
    write_voxels(path, header, map(_with_nan_marked, pieces) if is_itk_field else pieces)
    if geometry.shear_degrees < RIGHT_ANGLE_DEGREES:
        return notes
    return (
        *notes,
        f"the grid is sheared by {geometry.shear_degrees:.3g} degrees, which only the sform can hold; "
        "programs built on ITK refuse or straighten such a file, so straighten it first, or write NRRD",
    )
