"""NIfTI-1 and NIfTI-2. nibabel handles the header; the voxels are streamed."""

from napari_interp._io.formats.nifti.reading import read
from napari_interp._io.formats.nifti.writing import write

__all__ = ["read", "write"]
