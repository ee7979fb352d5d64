"""TIFF stacks (OME, ImageJ, plain) and folders of slices. What we write is OME-TIFF."""

from napari_interp._io.formats.tiff.reading import read
from napari_interp._io.formats.tiff.writing import write

__all__ = ["read", "write"]
