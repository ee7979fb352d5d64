"""OME-Zarr: versions 0.4 and 0.5 are read, and 0.5 is written. yaozarrs validates the metadata."""

try:
    import yaozarrs  # noqa: F401
    import zarr  # noqa: F401
except ImportError as missing:
    raise ImportError("OME-Zarr needs zarr; install napari-interp with the extra [zarr]") from missing

from napari_interp._io.formats.ome_zarr.reading import read
from napari_interp._io.formats.ome_zarr.replacing import check_replaceable
from napari_interp._io.formats.ome_zarr.writing import write

__all__ = ["check_replaceable", "read", "write"]
