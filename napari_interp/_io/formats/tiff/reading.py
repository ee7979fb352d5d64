"""Read the pixels of a TIFF stack, or of a folder of slices."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_interp._core.arrays import Array
from napari_interp._core.sizes import format_shape
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, Notes, ReadOptions
from napari_interp._io.errors import check_holds, reading
from napari_interp._io.folders import visible_files
from napari_interp._io.formats.planes import check_fits, stacked
from napari_interp._io.formats.record import is_understood, with_description, with_geometry
from napari_interp._io.formats.tiff import metadata
from napari_interp._io.quiet import held_log

# tifffile goes on with fewer planes or with zeros after these, and tells of them only in its log. The level
# of a message does not set them apart from its complaints about harmless tags.
_LOST_DATA = re.compile(
    r"invalid (page )?offset|corrupted (file|tag list|IFD)|incorrect Strip\w+ count|missing|failed to read"
)
_changing_the_log = threading.Lock()


@contextmanager
def _logging_damage() -> Iterator[None]:
    """Have tifffile log its warnings for a moment, even in a program that has silenced them."""
    logger = tifffile.logger()
    with _changing_the_log:
        level = logger.level
        logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            logger.setLevel(level)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a TIFF file, and refuse it if some of its planes are lost."""
    with held_log(tifffile.logger()) as messages, ExitStack() as open_files:
        with _logging_damage():
            file = open_files.enter_context(tifffile.TiffFile(path))
            series = list(file.series)  # Listing them is what makes tifffile log the damage.
        lost = _LOST_DATA.search("\n".join(messages))
        if lost or not series:
            cause = lost[0] if lost else "no image"
            raise ValueError(f"it is cut short or lacks some of its planes ({cause}); copy it again")
        yield file


def _pixels(series: Any) -> Array:
    page = series.keyframe
    if page.compression == tifffile.COMPRESSION.NONE and not series.is_multifile:
        check_holds(series.size * page.bitspersample // 8, page.parent.filehandle.size)
    if series.dtype.kind not in "biuf":
        raise ValueError(f"its voxels are {series.dtype}; save one real channel, such as the magnitude")
    check_fits(series.shape, series.dtype)
    return metadata.calibrated(series.asarray(), page.parent.imagej_metadata or {})


def _as_volume(data: Array, axes: str, *, from_array: bool) -> tuple[Array, str, Notes]:
    """Move the slice axis to third from last, and channels in front of it. The letters name leading axes."""
    # tifffile saves an array with an axis of length 3 or 4 as colour, unless it is told otherwise.
    if from_array and re.fullmatch("Q*SYX|YXS", axes):
        return data, "Q" * (data.ndim - 3), ()
    stacking = next((axis for axis in "ZIQTC" if axis in axes), None)
    if stacking is None:
        raise ValueError(
            f"it holds one 2-D image ({format_shape(data.shape)}); if it is a slice, open its folder"
        )
    spatial = [axes.rindex(stacking), axes.index("Y"), axes.index("X")]
    letters = "".join(letter for place, letter in enumerate(axes) if place not in spatial)
    taken = {"T": "time points", "C": "channels"}.get(stacking)
    notes = (f"it has no z axis, so its {taken} are taken as slices",) if taken else ()
    return np.moveaxis(data, spatial, (-3, -2, -1)), letters, notes


def _as_written(data: Array, axes: str, record: dict[str, Any]) -> tuple[Array, str, Notes]:
    """Do as `_as_volume` for a file of ours. Its record restores the axes that tifffile has squeezed."""
    missing = "".join(letter for letter in "TCZYX" if letter not in axes)
    data = data[(None,) * len(missing)].transpose([(missing + axes).index(letter) for letter in "TCZYX"])
    counted = "TC"[: len(record.get("axes") or record["shape"][:-3])]
    letters = "".join(letter for letter in "TC" if letter in counted or letter not in missing)
    return data[tuple(slice(None) if letter in letters else 0 for letter in "TC")], letters, ()


def _read_stack(path: Path, progress: Progress) -> Contents:
    with _opened(path) as file:
        series, record = file.series, metadata.record(file)
        first = series[0]
        # Planes that were appended one by one each count as a series.
        are_planes = all(one.axes == "YX" and one.shape == first.shape for one in series)
        if len(series) > 1 and are_planes and not file.is_ome:
            data = stacked(map(_pixels, series), (len(series), *first.shape), progress)
            return metadata.contents(file, data, "")
        if is_understood(record) and set(first.axes) <= set("TCZYX"):
            data, letters, notes = _as_written(_pixels(first), first.axes, record)
        else:
            data, letters, notes = _as_volume(_pixels(first), first.axes, from_array=file.is_shaped)
        if len(series) > 1:
            notes += (f"it holds {len(series)} images, and only the first is read",)
        contents = metadata.contents(file, data, letters).noting(*notes)
    return with_geometry(with_description(contents, record), record)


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
        shape, is_one_image = file.series[0].shape, file.series[0].is_multifile
        described = metadata.contents(file, None, "")
    if is_one_image or (len(paths) == 1 and len(shape) > 2):
        return _read_stack(paths[0], progress)
    data = stacked((_read_slice(path, shape) for path in paths), (len(paths), *shape), progress)
    return replace(described, data=data).noting(*_numbering_gaps(paths))


def read(path: Path, options: ReadOptions) -> Contents:
    return _read_folder(path, options.progress) if path.is_dir() else _read_stack(path, options.progress)
