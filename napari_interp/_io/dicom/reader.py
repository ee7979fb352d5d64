"""Choose a series and read it."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from napari_interp._io.contents import Contents, Request, no_progress
from napari_interp._io.dicom.headers import File, find_files, is_directory_file, read_file
from napari_interp._io.dicom.pixels import check_pixels, planes_of
from napari_interp._io.dicom.series import Series, SeveralSeriesError
from napari_interp._io.dicom.stack import plan_stack
from napari_interp._io.planes import check_fits, stacked
from napari_interp._kernels.threads import Progress

_HEADER_SHARE = 0.3
"""Of the progress bar."""


def _grouped(path: Path, progress: Progress) -> dict[str, list[File]]:
    groups: dict[str, list[File]] = {}
    for file in find_files(path, progress):
        groups.setdefault(file.series_uid, []).append(file)
    return groups


def _number(files: list[File]) -> int | None:
    number = files[0].tags.get("SeriesNumber")
    return int(number) if isinstance(number, int | float) else None


def _modality(files: list[File]) -> str:
    code = str(files[0].tags.get("Modality"))
    return code if re.fullmatch(r"[A-Z0-9]{2,10}", code) else "DICOM"


def _keys(groups: dict[str, list[File]]) -> dict[str, str]:
    numbers = {uid: _number(files) for uid, files in groups.items()}
    counts = Counter(numbers.values())
    return {uid: str(n) if n is not None and counts[n] == 1 else uid for uid, n in numbers.items()}


def _is_volume(files: list[File]) -> bool:
    try:
        return len(plan_stack(files).images) > 1 and not files[0].is_colour
    except ValueError:
        return False


def _summaries(groups: dict[str, list[File]]) -> list[Series]:
    keys = _keys(groups)
    found = [
        Series(
            uid,
            _number(files),
            _modality(files),
            sum(f.frame_count for f in files),
            _is_volume(files),
            keys[uid],
        )
        for uid, files in groups.items()
    ]
    return sorted(found, key=lambda one: (one.number is None, one.number, one.uid))


def _candidates(path: Path, groups: dict[str, list[File]], series: str | int | None) -> list[str]:
    if series is not None:
        wanted = str(series).strip()
        number = int(wanted) if re.fullmatch(r"-?\d+", wanted) else wanted
        return [wanted] if wanted in groups else [uid for uid in groups if _number(groups[uid]) == number]
    if path.is_dir() or is_directory_file(path):
        return list(groups)
    own = [uid for uid, files in groups.items() if any(file.path == path for file in files)]
    # A directory file under another name, such as Philips' DIRFILE, stands for the images beside it.
    return own or list(groups)


def series_uid(path: Path) -> str | None:
    """From this file's header alone."""
    return file.series_uid if (file := read_file(path)) else None


def list_series(path: Path) -> list[Series]:
    groups = _grouped(path, no_progress)
    wanted = _candidates(path, groups, None)
    return [one for one in _summaries(groups) if one.uid in wanted]


def _choose(path: Path, groups: dict[str, list[File]], series: str | int | None) -> str:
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


def read(path: Path, request: Request) -> Contents:
    groups = _grouped(path, lambda done: request.progress(_HEADER_SHARE * done))
    uid = _choose(path, groups, request.series)
    files = groups[uid]
    if _modality(files) == "SEG":
        raise ValueError(
            "it is a DICOM segmentation object; convert it to NIfTI or NRRD, for example with dcmqi"
        )
    for file in files:
        check_pixels(file)
    stack = plan_stack(files, path)
    times = len(stack.images[0])
    shape = (*(times,) * (times > 1), len(stack.places), *stack.images[0][0].shape)
    check_fits(shape, np.dtype(np.uint8 if files[0].tags.get("BitsAllocated") == 8 else np.int16))
    planes = planes_of(stack, nearest=request.kind == "labels")
    data = stacked(planes, shape, lambda done: request.progress(1 - (1 - _HEADER_SHARE) * (1 - done)))
    name = _modality(files) + ("" if _number(files) is None else f" series {_number(files)}")
    return Contents(
        data,
        stack.frame,
        stack.steps,
        stack.assumed_axes,
        stack.notes,
        "image",
        name,
        series=_keys(groups)[uid] or None,
    )
