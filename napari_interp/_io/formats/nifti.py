"""NIfTI-1 and NIfTI-2. nibabel handles the header; the voxels are streamed."""

import gzip
import math
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from napari_interp._io.atomic import replacing
from napari_interp._io.contents import XYZ_TO_ZYX, Contents, Notes, ReadOptions
from napari_interp._io.errors import DEFLATE_RATIO, check_holds
from napari_interp._io.formats.planes import check_fits, rescaled, slabs, stacked, stored_dtype
from napari_interp._kernels.arrays import Array, DType, Shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.volume import Volume, geometry_of

RIGHT_ANGLE_DEGREES = 0.005
"""Shear below this is rounding in a header, and ITK accepts it."""

_NIFTI1: Any = nib.Nifti1Header
_NIFTI2: Any = nib.Nifti2Header
_LABEL_INTENT = 1002
_FORM_CODES = range(1, 6)
_MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}
_SIGNATURE = b"napari-interp"


def _open(path: Path) -> Any:
    """Open a file for reading, through gzip if its first bytes ask for that, whatever its name."""
    with path.open("rb") as file:
        return gzip.open(path) if file.read(2) == b"\x1f\x8b" else path.open("rb")


def read_header(path: Path) -> Any:
    with _open(path) as file:
        start = file.read(_NIFTI2.sizeof_hdr)
    for header_type, magic_at in ((_NIFTI1, 344), (_NIFTI2, 4)):
        if start[magic_at : magic_at + 2] == b"n+" and len(start) >= header_type.sizeof_hdr:
            # nibabel's checks would print, and would quietly turn a zero spacing into 1.
            return header_type(start[: header_type.sizeof_hdr], check=False)
    raise ValueError("it has no NIfTI header; it is cut short, or another kind of file under this name")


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


def read_voxels(path: Path, header: Any, progress: Progress) -> Array:
    """Return the voxels, slowest axis first. They are memory-mapped if the stored bytes are the values."""
    shape, dtype = _stored_shape(header), header.get_data_dtype()
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        kind = header.get_value_label("datatype")
        raise ValueError(f"its voxels are {kind}; save one real channel, such as the magnitude")
    slope, intercept = (1.0, 0.0) if header.get_slope_inter()[0] is None else header.get_slope_inter()
    offset = max(header.get_data_offset(), header.single_vox_offset)
    with _open(path) as file:
        packed = isinstance(file, gzip.GzipFile)
        held = path.stat().st_size - (0 if packed else offset)
        check_holds(math.prod(shape) * dtype.itemsize, held, ratio=DEFLATE_RATIO if packed else 1)
        if not packed and dtype.isnative and (slope, intercept) == (1, 0):
            return np.memmap(path, dtype, "r", offset, shape)
        check_fits(shape, dtype)
        file.seek(offset)
        return stacked((rescaled(p, slope, intercept) for p in _planes(file, shape, dtype)), shape, progress)


def _unit_qform(header: Any) -> Array:
    """Return the qform as it would be with voxels of size 1, so that a bad size cannot spoil it."""
    unit = header.copy()
    unit["pixdim"][:4] = (-1 if header["pixdim"][0] < 0 else 1, 1, 1, 1)
    return unit.get_qform()


def _disagreement(header: Any, shape: Shape) -> Notes:
    """Return a note if the sform and the qform place a corner more than half a voxel apart."""
    if header["qform_code"] not in _FORM_CODES:
        return ()
    try:
        qform = _unit_qform(header) @ per_axis(np.abs(header["pixdim"][1:4]))
    except ValueError:
        return ()
    first, second = (Geometry(shape[::-1], form) for form in (header.get_sform(), qform))
    apart_mm = np.abs(first.corners - second.corners).max()
    if apart_mm > 0.5 * first.spacing.min():
        return (f"its sform and qform differ by up to {apart_mm:.3g} mm; the sform is used, as in nibabel",)
    return ()


def mm_per_unit(header: Any) -> float:
    return _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)


def placed(data: Array, header: Any) -> Contents:
    """Place the voxels by the sform if it is set, else by the qform, else by the voxel size alone."""
    steps = np.abs(header["pixdim"][1:4]).astype(np.float64)
    steps[header["dim"][0] :] = 1
    notes: Notes = ()
    if header["sform_code"] in _FORM_CODES:
        frame, steps, notes = header.get_sform(), np.ones(3), _disagreement(header, data.shape[-3:])
    elif header["qform_code"] in _FORM_CODES:
        frame = _unit_qform(header)
    else:
        centre = np.nan_to_num(steps, posinf=0) * (np.array(data.shape[:-4:-1]) - 1) / 2
        frame = per_axis((-1, 1, 1), centre * (1, -1, -1))
        notes = ("it has no sform or qform, so its orientation is assumed to be LAS; left may be right",)
    frame = per_axis(mm_per_unit(header)) @ frame[:, XYZ_TO_ZYX]
    return Contents(data, frame, steps[::-1].tolist(), notes=notes)


def read(path: Path, options: ReadOptions) -> Contents:
    header = read_header(path)
    data = read_voxels(path, header, options.progress)
    # Many programs pad a 3-D volume with axes of length 1. Those that we wrote were meant.
    if header["descrip"] != _SIGNATURE:
        data = data.reshape(*(n for n in data.shape[:-3] if n > 1), *data.shape[-3:])
    return replace(placed(data, header), kind="labels" if header["intent_code"] == _LABEL_INTENT else None)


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
        gzip.GzipFile("", "wb", 1, raw, mtime=0) if packed else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for piece in pieces:
            file.write(piece.data)


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    geometry = geometry_of(volume)
    header = new_header(volume.shape, dtype, geometry)
    if volume.kind == "labels":
        header["intent_code"] = _LABEL_INTENT
    write_voxels(path, header, slabs(volume.data, dtype, progress))
    if geometry.shear_degrees < RIGHT_ANGLE_DEGREES:
        return notes
    return (
        *notes,
        f"the grid is sheared by {geometry.shear_degrees:.3g} degrees, which only the sform can hold; "
        "programs built on ITK refuse or straighten such a file, so write NRRD for them",
    )
