"""TIFF stacks (OME, ImageJ, plain) and folders of slices. What we write is OME-TIFF."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_interp._io.atomic import replacing
from napari_interp._io.contents import Contents, Notes, ReadOptions, no_progress, unframed
from napari_interp._io.errors import check_holds, reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.planes import (
    all_rescaled,
    check_fits,
    integer_dtype,
    slabs,
    stacked,
    stored_dtype,
)
from napari_interp._io.formats.record import (
    KEY,
    geometry_record,
    is_understood,
    private_geometry_note,
    with_description,
    with_geometry,
)
from napari_interp._io.quiet import held_log
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import Array, DType
from napari_interp._kernels.sizes import format_shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.volume import Volume

# tifffile goes on with fewer planes or with zeros after these, and tells of them only in its log. The level
# of a message does not set them apart from its complaints about harmless tags.
_LOST_DATA = re.compile(
    r"invalid (page )?offset|corrupted (file|tag list|IFD)|incorrect Strip\w+ count|missing|failed to read"
)
_TIFFFILE_AS_IMAGEJ = "1.11a"
"""The version of ImageJ that tifffile claims to be in the files that it writes."""
_PRINT_RESOLUTIONS = (1, 72, 96, 150, 300, 600)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a TIFF file, and refuse it if some of its planes are lost."""
    with held_log(tifffile.logger()) as messages, tifffile.TiffFile(path) as file:
        series = file.series  # Listing them is what makes tifffile log the damage.
        if (lost := _LOST_DATA.search("\n".join(messages))) or not series:
            cause = lost[0] if lost else "no image"
            raise ValueError(f"it is cut short or lacks some of its planes ({cause}); copy it again")
        yield file


def _pixels(series: Any) -> Array:
    page = series.keyframe
    if page.compression == 1 and not series.is_multifile:
        check_holds(series.size * page.bitspersample // 8, page.parent.filehandle.size)
    if series.dtype.kind not in "biuf":
        raise ValueError(f"its voxels are {series.dtype}; save one real channel, such as the magnitude")
    check_fits(series.shape, series.dtype)
    return _calibrated(series.asarray(), page.parent.imagej_metadata or {})


def _calibrated(data: Array, imagej: dict[str, Any]) -> Array:
    """Apply ImageJ's straight-line calibration, which is how it keeps HU. `cf` is the curve, 0 for a line."""
    if imagej.get("cf") != 0 or data.dtype.kind == "f" or not {"c0", "c1"} <= imagej.keys():
        return data
    # It holds signed pixels shifted up, and the line applies to those.
    shift = 2**15 if data.dtype == np.int16 else 0
    return all_rescaled(data, float(imagej["c1"]), float(imagej["c0"] + shift * imagej["c1"]))


def _unused_calibration(file: Any) -> Notes:
    imagej = file.imagej_metadata or {}
    if imagej.get("cf", 0) != 0 and "c0" in imagej:
        return ("its ImageJ calibration of the values is not a straight line, and is not applied",)
    return ()


def _ome_image(file: Any) -> Any:
    return ElementTree.fromstring(file.ome_metadata).find("{*}Image") if file.is_ome else None


def _in_mm(value: Any, mm_per_unit: float | None) -> float | None:
    return None if value is None or mm_per_unit is None else float(value) * mm_per_unit


def _imagej_depth(imagej: dict[str, Any]) -> float | None:
    """Return the distance between slices in ImageJ's unit, if it is known.

    ImageJ leaves out a spacing of 1 and ignores the sign. tifffile leaves out one that it was not told.
    """
    if "spacing" in imagej:
        return abs(float(imagej["spacing"]))
    return 1.0 if imagej.get("slices", 1) > 1 and imagej["ImageJ"] != _TIFFFILE_AS_IMAGEJ else None


def _steps_mm(file: Any) -> list[float | None]:
    """Return the voxel size along z, y and x, with None where the file does not give it."""
    if (image := _ome_image(file)) is not None:
        pixels, names = image.find("{*}Pixels"), ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        return [_in_mm(pixels.get(name), mm_per(pixels.get(f"{name}Unit", "um"))) for name in names]
    page, imagej = file.pages.first, file.imagej_metadata or {}
    ratios = [page.tags.valueof(f"{axis}Resolution") for axis in "YX"]
    y, x = (ratio[1] / ratio[0] if ratio and ratio[0] else None for ratio in ratios)
    if unit := imagej.get("unit"):
        sizes = {"zunit": _imagej_depth(imagej), "yunit": y, "unit": x}
        return [_in_mm(size, mm_per(imagej.get(key, unit))) for key, size in sizes.items()]
    if page.resolutionunit == tifffile.RESUNIT.INCH and x and round(1 / x, 1) in _PRINT_RESOLUTIONS:
        return [None, None, None]
    mm_per_unit = _MM_PER_RESOLUTION_UNIT.get(page.resolutionunit)
    return [None, _in_mm(y, mm_per_unit), _in_mm(x, mm_per_unit)]


def _record(file: Any) -> Any:
    image = _ome_image(file)
    text = "" if image is None else image.findtext("{*}Description", "")
    return json.loads(text)[KEY] if text.startswith(f'{{"{KEY}"') else None


def _as_volume(data: Array, axes: str, *, from_array: bool) -> tuple[Array, Notes]:
    """Move the slice axis to third from last, and channels in front of it."""
    # tifffile saves an array with an axis of length 3 or 4 as colour, unless it is told otherwise.
    if from_array and re.fullmatch("Q*SYX|YXS", axes):
        return data, ()
    stacking = next((axis for axis in "ZIQTC" if axis in axes), None)
    if stacking is None:
        raise ValueError(
            f"it holds one 2-D image ({format_shape(data.shape)}); if it is a slice, open its folder"
        )
    spatial = [axes.rindex(stacking), axes.index("Y"), axes.index("X")]
    taken = {"T": "time points", "C": "channels"}.get(stacking)
    notes = (f"it has no z axis, so its {taken} are taken as slices",) if taken else ()
    return np.moveaxis(data, spatial, (-3, -2, -1)), notes


def _read_stack(path: Path, progress: Progress) -> Contents:
    with _opened(path) as file:
        series, steps, record = file.series, _steps_mm(file), _record(file)
        first = series[0]
        if is_understood(record) and np.prod(record["shape"]) == first.size:
            return with_geometry(unframed(_pixels(first).reshape(record["shape"]), steps), record)
        # Planes that were appended one by one each count as a series.
        are_planes = all(one.axes == "YX" and one.shape == first.shape for one in series)
        if len(series) > 1 and are_planes and not file.is_ome:
            return unframed(stacked(map(_pixels, series), (len(series), *first.shape), progress), steps)
        data, notes = _as_volume(_pixels(first), first.axes, from_array=file.is_shaped)
        notes += _unused_calibration(file)
    if len(series) > 1:
        notes += (f"it holds {len(series)} images, and only the first is read",)
    return with_geometry(with_description(unframed(data, steps).noting(*notes), record), record)


def _read_slice(path: Path, shape: Sequence[int]) -> Array:
    with reading(path), _opened(path) as file:
        series = file.series[0]
        if series.shape != shape or len(shape) != 2:
            raise ValueError(
                f"it holds {format_shape(series.shape)} voxels, and a folder must hold grey 2-D slices "
                "of one size; open a stack as a file, or move this one away"
            )
        return _pixels(series)


def _numbering_gaps(paths: Sequence[Path]) -> Notes:
    """Return a note if the last numbers in the names do not rise evenly."""
    numbers = [re.findall(r"\d+", path.stem) for path in paths]
    if len(paths) < 3 or not all(numbers):
        return ()
    gaps = np.diff([float(in_name[-1]) for in_name in numbers])
    odd = np.flatnonzero(gaps != np.median(gaps))
    if not odd.size:
        return ()
    jump = f"from {paths[odd[0]].name} to {paths[odd[0] + 1].name}"
    return (f"the numbering jumps {jump}; if a slice is missing, those after it are misplaced",)


def _read_folder(folder: Path, progress: Progress) -> Contents:
    paths = [path for path in visible_files(folder) if path.suffix.lower() in (".tif", ".tiff")]
    with reading(paths[0]), _opened(paths[0]) as file:
        shape, steps, is_one_image = file.series[0].shape, _steps_mm(file), file.series[0].is_multifile
        notes = _unused_calibration(file)
    if is_one_image or (len(paths) == 1 and len(shape) > 2):
        return _read_stack(paths[0], progress)
    data = stacked((_read_slice(path, shape) for path in paths), (len(paths), *shape), progress)
    return unframed(data, steps).noting(*notes, *_numbering_gaps(paths))


def read(path: Path, options: ReadOptions) -> Contents:
    return _read_folder(path, options.progress) if path.is_dir() else _read_stack(path, options.progress)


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
    metadata = {
        "axes": {3: "ZYX", 4: "TZYX", 5: "TCZYX"}[len(volume.shape)],
        "Description": json.dumps({KEY: {"version": 1, **geometry_record(volume)}}),
        **{f"PhysicalSize{axis}": 1000 * step for axis, step in zip("ZYX", volume.spacing)},
    }
    planes = (plane for slab in slabs(volume.data, dtype, progress) for plane in slab)
    large = np.prod(volume.shape, dtype=float) * dtype.itemsize > 2**32 - 2**27
    with replacing(path) as partial, tifffile.TiffWriter(partial, bigtiff=bool(large), ome=True) as file:
        file.write(planes, shape=volume.shape, dtype=dtype, photometric="minisblack", metadata=metadata)
    return (*notes, *private_geometry_note(volume, "OME-TIFF", holds_origin=False))
