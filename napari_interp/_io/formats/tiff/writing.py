"""Write a volume as OME-TIFF."""

import json
import math
from pathlib import Path

import tifffile

from napari_interp._core.arrays import DType
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import Notes, no_progress
from napari_interp._io.formats.leading import in_file_order, ome_slots
from napari_interp._io.formats.planes import integer_dtype, slabs, stored_dtype
from napari_interp._io.formats.record import KEY, ome_record, private_geometry_note
from napari_interp._spatial.description import Description
from napari_interp._spatial.volume import Volume

_MOST_CLASSIC_BYTES = 2**32 - 2**27
"""The most voxels, in bytes, that leave room for the tags in a TIFF with 32-bit offsets."""


def _ome_dtype(volume: Volume, path: Path) -> tuple[DType, Notes]:
    """Return the type to store. OME has no 64-bit integers, so those are narrowed if their values allow."""
    dtype, notes = stored_dtype(volume.data.dtype)
    if dtype.kind == "f" or dtype.itemsize < 8:
        return dtype, notes
    ends = [int(end) for slab in slabs(volume.data, dtype, no_progress) for end in (slab.min(), slab.max())]
    if (narrow := integer_dtype(min(ends), max(ends), ("<i4", "<u4"))) is None:
        raise ValueError(
            f"{path}: OME-TIFF has no 64-bit integers, and {max(ends, key=abs)} needs them; write NRRD"
        )
    return narrow, (f"the format has no {dtype.name}, so the same values are stored as {narrow.name}",)


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = _ome_dtype(volume, path)
    axes = volume.description.axes
    # Every OME-TIFF has a time and a channel axis. The record says which of them the volume lacked.
    order, standard_axes = ome_slots(axes) if axes else ((), ())
    data = in_file_order(volume.data, order)
    record = json.dumps({KEY: ome_record(volume, Description(standard_axes), order)})
    metadata: dict[str, object] = {"axes": "TCZYX"[-len(data.shape) :], "Description": record}
    if axes and standard_axes[0].step:
        metadata |= {"TimeIncrement": standard_axes[0].step, "TimeIncrementUnit": "s"}
    for axis, step_mm in zip("ZYX", volume.spacing):
        metadata[f"PhysicalSize{axis}"] = 1000 * step_mm  # OME's default unit is the micron.
    planes = (plane for slab in slabs(data, dtype, progress) for plane in slab)
    is_big = math.prod(volume.shape) * dtype.itemsize > _MOST_CLASSIC_BYTES
    with replacing(path) as partial, tifffile.TiffWriter(partial, bigtiff=is_big, ome=True) as file:
        file.write(planes, shape=data.shape, dtype=dtype, photometric="minisblack", metadata=metadata)
    return (*notes, *private_geometry_note(volume, "OME-TIFF", holds_origin=False))
