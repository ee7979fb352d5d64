"""NRRD, attached (.nrrd) or detached (.nhdr)."""

from napari_interp._io.formats.nrrd.reading import read, vector_convention
from napari_interp._io.formats.nrrd.writing import write

__all__ = ["read", "vector_convention", "write"]
