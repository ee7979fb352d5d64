"""NIfTI-1 and NIfTI-2. nibabel handles the header; the voxels are streamed."""

from napari_interp._io.formats.nifti.files import (
    new_header,
    read,
    read_header,
    read_voxels,
    write,
    write_voxels,
)
from napari_interp._io.formats.nifti.meaning import stated_vectors
from napari_interp._io.formats.nifti.placing import RIGHT_ANGLE_DEGREES, mm_per_unit, placed

__all__ = [
    "RIGHT_ANGLE_DEGREES",
    "mm_per_unit",
    "new_header",
    "placed",
    "read",
    "read_header",
    "read_voxels",
    "stated_vectors",
    "write",
    "write_voxels",
]
