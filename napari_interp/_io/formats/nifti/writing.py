"""Write a NIfTI's header, extensions and voxels."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.padding import NO_VECTOR_MARK
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import XYZ_TO_ZYX, Notes
from napari_interp._io.formats.leading import Order, in_file_order
from napari_interp._io.formats.nifti import meaning
from napari_interp._io.formats.nifti.label_table import label_table, labels_in
from napari_interp._io.formats.nifti.placing import RIGHT_ANGLE_DEGREES
from napari_interp._io.formats.planes import DEFLATE_LEVEL, slabs, stored_dtype
from napari_interp._io.formats.record import record_text
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of, is_mask


def new_header(shape: Shape, dtype: DType, geometry: Geometry) -> Any:
    header_type: Any = nib.Nifti1Header if max(shape) < 2**15 else nib.Nifti2Header
    header = header_type(endianness="<")
    header.set_data_dtype(dtype)
    header.set_data_shape(shape[::-1])
    header.set_xyzt_units("mm")
    header["descrip"] = meaning.SIGNATURE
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


def _describe(header: Any, volume: Volume, order: Order, leading: Shape) -> None:
    """Put the description in the header, and in extensions what the header has no field for."""
    labels = volume.description.labels
    meaning.describe_in(header, volume.description, order, is_mask(volume))
    table = label_table(labels)
    tables = [table] if labels and labels_in(table) == labels else []  # XML cannot hold every name.
    # The table comes first and has the code 0, as from TotalSegmentator. That program reads it with
    # nibabel's `get_content`, which raises under the code that Workbench registered.
    header.extensions += [nib.nifti1.Nifti1Extension(0, table) for table in tables]
    standard, _ = meaning.description_in(header, tables, leading)
    if record := record_text(volume, standard, order):
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", record.encode()))


def _with_nan_marked(vectors: Array) -> Array:
    """Replace NaN by ANTs' mark. ITK reads a NaN in a NIfTI as 0, which would leave the point in place."""
    return np.where(np.isnan(vectors), NO_VECTOR_MARK, vectors)


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    geometry = geometry_of(volume)
    order = meaning.file_order(volume.description.axes)
    data = in_file_order(volume.data, order)
    header = new_header(data.shape, dtype, geometry)
    _describe(header, volume, order, data.shape[:-3])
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
