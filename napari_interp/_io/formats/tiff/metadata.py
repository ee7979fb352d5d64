"""What the tags of a TIFF, and OME's or ImageJ's metadata in them, say of its voxels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_interp._core.arrays import Array
from napari_interp._io.contents import Contents, Notes, unframed
from napari_interp._io.formats.planes import all_rescaled, value_step
from napari_interp._io.formats.record import record_in
from napari_interp._io.units import mm_per, time_axis, unknown_units_note
from napari_interp._spatial.description import Axis, Description

_ImageJ = dict[str, Any]
_TIFFFILE_AS_IMAGEJ = "1.11a"
"""The version of ImageJ that tifffile claims to be in the files that it writes."""
_PRINT_RESOLUTIONS = (1, 72, 96, 150, 300, 600)
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def calibrated(data: Array, imagej: _ImageJ) -> Array:
    """Apply ImageJ's straight-line calibration, which is how it keeps HU. `cf` is the curve, 0 for a line."""
    if imagej.get("cf") != 0 or data.dtype.kind == "f" or not {"c0", "c1"} <= imagej.keys():
        return data
    # It holds signed pixels shifted up, and the line applies to those.
    shift = 2**15 if data.dtype == np.int16 else 0
    return all_rescaled(data, float(imagej["c1"]), float(imagej["c0"] + shift * imagej["c1"]))


def _ome_image(file: Any) -> Any:
    """Return the first Image element of the OME-XML, or None."""
    return ElementTree.fromstring(file.ome_metadata).find("{*}Image") if file.is_ome else None


def _imagej_depth(imagej: _ImageJ) -> float | None:
    """Return the distance between slices in ImageJ's unit, if it is known.

    ImageJ leaves out a spacing of 1 and ignores the sign. tifffile leaves out one that it was not told.
    """
    if "spacing" in imagej:
        return abs(float(imagej["spacing"]))
    return 1.0 if imagej.get("slices", 1) > 1 and imagej["ImageJ"] != _TIFFFILE_AS_IMAGEJ else None


def _voxel_size(page: Any, imagej: _ImageJ, ome: Any) -> list[tuple[Any, str | None]]:
    """Return the size along z, y and x, each with its unit. Either is None if the file lacks it."""
    if ome is not None:
        pixels, names = ome.find("{*}Pixels"), ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        return [(pixels.get(name), pixels.get(f"{name}Unit", "um")) for name in names]
    ratios = [page.tags.valueof(f"{axis}Resolution") for axis in "YX"]
    y, x = (ratio[1] / ratio[0] if ratio and ratio[0] else None for ratio in ratios)
    if unit := imagej.get("unit"):
        sizes = {"zunit": _imagej_depth(imagej), "yunit": y, "unit": x}
        return [(size, imagej.get(key, unit)) for key, size in sizes.items()]
    is_in_dpi = page.resolutionunit == tifffile.RESUNIT.INCH
    is_for_print = is_in_dpi and x and round(1 / x, 1) in _PRINT_RESOLUTIONS
    unit = None if is_for_print else _RESOLUTION_UNITS.get(page.resolutionunit)
    return [(None, None), (y, unit), (x, unit)]


def _in_mm(size: Any, unit: str | None) -> float | None:
    factor = None if size is None else mm_per(unit)
    return float(size) * factor if factor else None


def _time_of_planes(pixels: Any) -> tuple[Axis, Notes]:
    """Find the time step from the time of every plane, which microscopes often give in its place."""
    planes = [
        plane
        for plane in pixels.iterfind("{*}Plane[@DeltaT]")
        if int(plane.get("TheZ", 0)) == int(plane.get("TheC", 0)) == 0
    ]
    planes.sort(key=lambda plane: int(plane.get("TheT", 0)))
    if len(planes) < 2:
        return Axis("time"), ()
    gaps = np.diff([float(plane.get("DeltaT")) for plane in planes])
    if len(planes) != int(pixels.get("SizeT")) or not np.allclose(gaps, gaps.mean(), rtol=0.01, atol=0):
        return Axis("time"), ("its time steps are uneven, and are not kept",)
    return time_axis(float(gaps.mean()), planes[0].get("DeltaTUnit", "s"))


def _time(imagej: _ImageJ, ome: Any) -> tuple[Axis, Notes]:
    """Describe the time axis. Both OME and ImageJ leave out the unit when it is the second."""
    if ome is not None:
        pixels = ome.find("{*}Pixels")
        step, unit = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
        if step is None:
            return _time_of_planes(pixels)
    else:
        step, unit = imagej.get("finterval"), imagej.get("tunit", "s")
    return time_axis(None if step is None else float(step), unit)


def _value_unit(imagej: _ImageJ) -> str | None:
    """Return the unit of ImageJ's calibrated values. It calls all others grey values."""
    unit = str(imagej.get("vunit", "")).strip()
    is_calibrated = imagej.get("cf", 0) == 0 and unit.lower() not in ("", "gray value")
    return unit if is_calibrated and unit.isprintable() else None


def _unapplied(page: Any, imagej: _ImageJ, ome: Any) -> Iterator[str]:
    """Name each field that changes what the voxels mean or where they lie, and is not used."""
    if imagej.get("cf", 0) != 0 and "c0" in imagej:
        yield "its ImageJ calibration of the values is not a straight line, and is not applied"
    orientation = int(page.tags.valueof("Orientation", 1))
    if orientation != 1:
        yield f"its Orientation tag is {orientation}, which asks for turned or flipped slices; they are not"
    plane = None if ome is None else ome.find("{*}Pixels/{*}Plane")
    position = [] if plane is None else [plane.get(f"Position{axis}", 0) for axis in "XYZ"]
    origin = [imagej.get(f"{axis}origin", 0) for axis in "xyz"]
    if any(map(float, position + origin)):
        yield "its origin or stage position is not applied; the first voxel is put at 0"


def record(file: Any) -> Any:
    image = _ome_image(file)
    return None if image is None else record_in(image.findtext("{*}Description", ""))


def contents(file: Any, data: Any, letters: str) -> Contents:
    """Place and describe the voxels. `letters` are tifffile's names for their leading axes."""
    page, imagej, ome = file.pages.first, file.imagej_metadata or {}, _ome_image(file)
    sizes = _voxel_size(page, imagej, ome)
    steps = [_in_mm(size, unit) for size, unit in sizes]
    time, time_notes = _time(imagej, ome) if "T" in letters else (Axis("time"), ())
    known_axes = {"T": time, "C": Axis("channel"), "S": Axis("channel")}
    axes = tuple(known_axes.get(letter, Axis()) for letter in letters)
    description = Description(axes, unit=_value_unit(imagej))
    step = value_step(file.series[0].dtype, imagej.get("c1", 0) if imagej.get("cf") == 0 else 0)
    notes = (*unknown_units_note(unit for _, unit in sizes), *time_notes, *_unapplied(page, imagej, ome))
    return replace(unframed(data, steps), description=description, notes=notes, value_step=step)
