"""Choose a series and read it."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.formats.dicom.headers import DicomFile, find_series, read_file, stands_for_folder
from napari_interp._io.formats.dicom.pixels import check_pixels, planes_of
from napari_interp._io.formats.dicom.series import Series, SeveralSeriesError
from napari_interp._io.formats.dicom.stack import plan_stack
from napari_interp._io.formats.planes import check_fits, stacked

_HEADER_SHARE = 0.3
"""The share of the progress bar that reading the headers takes."""


def _number(files: list[DicomFile]) -> int | None:
    number = files[0].tags.get("SeriesNumber")
    return int(number) if isinstance(number, int | float) else None


def _modality(files: list[DicomFile]) -> str:
    code = str(files[0].tags.get("Modality"))
    return code if re.fullmatch(r"[A-Z0-9]{2,10}", code) else "DICOM"


def _keys(groups: dict[str, list[DicomFile]]) -> dict[str, str]:
    """Map each UID to what a user passes as `series=`: the number if it is unique, and otherwise the UID."""
    numbers = {uid: _number(files) for uid, files in groups.items()}
    counts = Counter(numbers.values())
    return {uid: str(n) if n is not None and counts[n] == 1 else uid for uid, n in numbers.items()}


def _is_volume(files: list[DicomFile]) -> bool:
    try:
        return len(plan_stack(files).images) > 1 and not files[0].is_colour
    except ValueError:
        return False


def _summaries(groups: dict[str, list[DicomFile]]) -> list[Series]:
    """Describe each series for a user who must choose one, in order of number."""
    keys, summaries = _keys(groups), []
    for uid, files in groups.items():
        images = sum(file.frame_count for file in files)
        summaries.append(Series(uid, _number(files), _modality(files), images, _is_volume(files), keys[uid]))
    return sorted(summaries, key=lambda one: (one.number is None, one.number, one.uid))


def _candidates(path: Path, groups: dict[str, list[DicomFile]], series: str | int | None) -> list[str]:
    """Return the UIDs of the series that the path and the `series` argument may mean."""
    if series is not None:
        wanted = str(series).strip()
        number = int(wanted) if re.fullmatch(r"-?\d+", wanted) else wanted
        return [wanted] if wanted in groups else [uid for uid in groups if _number(groups[uid]) == number]
    if stands_for_folder(path):
        return list(groups)
    own = [uid for uid, files in groups.items() if any(file.path == path for file in files)]
    # A directory file under another name, such as Philips' DIRFILE, stands for the images beside it.
    return own or list(groups)


def series_uid(path: Path) -> str | None:
    """Return the UID of a file's series, reading no other file."""
    return file.series_uid if (file := read_file(path)) else None


def _choose(path: Path, groups: dict[str, list[DicomFile]], series: str | int | None) -> str:
    if not groups:
        raise ValueError("it holds no DICOM images or TIFF slices; for another format, give the file itself")
    wanted = _candidates(path, groups, series)
    if not wanted:
        raise ValueError(
            f"it has no series {series!r}; choose one of: {'; '.join(map(str, _summaries(groups)))}"
        )
    if len(wanted) > 1:
        raise SeveralSeriesError(path, [one for one in _summaries(groups) if one.uid in wanted])
    return wanted[0]


def read(path: Path, options: ReadOptions) -> Contents:
    groups = find_series(path, lambda done: options.progress(_HEADER_SHARE * done))
    uid = _choose(path, groups, options.series)
    files = groups[uid]
    if _modality(files) == "SEG":
        raise ValueError(
            "it is a DICOM segmentation object; convert it to NIfTI or NRRD, for example with dcmqi"
        )
    for file in files:
        check_pixels(file)
    stack = plan_stack(files, path)
    times, first = len(stack.images[0]), stack.images[0][0]
    shape = (times, len(stack.places), *first.shape) if times > 1 else (len(stack.places), *first.shape)
    check_fits(shape, np.dtype(np.uint8 if files[0].tags.get("BitsAllocated") == 8 else np.int16))
    planes = planes_of(stack, nearest=options.kind == "labels")
    data = stacked(planes, shape, lambda done: options.progress(1 - (1 - _HEADER_SHARE) * (1 - done)))
    name = _modality(files) + ("" if _number(files) is None else f" series {_number(files)}")
    contents = Contents(data, stack.frame, stack.steps, stack.assumed_axes, stack.notes)
    return replace(contents, kind="image", name=name, series=_keys(groups)[uid] or None)
