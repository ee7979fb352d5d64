"""Find the volumes in a series, which may also hold localisers, several doses or several acquisitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_interp._io.contents import Notes
from napari_interp._io.errors import reading
from napari_interp._io.formats.dicom.headers import DicomFile
from napari_interp._io.formats.dicom.images import (
    FRAME_CONTENT,
    ByPosition,
    DicomImage,
    first_listed,
    images_of,
    listed,
)
from napari_interp._io.formats.dicom.refusals import COLOUR, check_kind, why_unplaced
from napari_interp._io.formats.dicom.stack import by_position, is_even_stack


@dataclass(frozen=True, eq=False)
class Part:
    """The images of a series that make one volume. Most series have one part, which has no name."""

    name: str
    files: Sequence[DicomFile]
    images: Sequence[DicomImage] = ()
    notes: Notes = ()
    problem: ValueError | None = None
    """Why the files give no images. The error is raised only if this part is the one to be read."""


def identity(file: DicomFile) -> str:
    """Return what a file shares with its copies."""
    instance = file.tags.get("SOPInstanceUID") or file.path
    return str((instance, file.tags.get("InstanceNumber"), file.tags.get("DoseGridScaling")))


def frame_count(files: Sequence[DicomFile]) -> int:
    return sum(file.frame_count for file in files)


def _placed_images(files: Sequence[DicomFile], opened: Path | None) -> tuple[list[DicomImage], int]:
    """Return each grey image once, though a folder may hold copies, and the number of the other frames."""
    unique: dict[object, DicomImage] = {}
    others = 0
    for file in files:
        with reading(file.path):
            images = [] if file.is_colour else images_of(file)
            others += file.frame_count - len(images)
            for image in images:
                if not np.isfinite([*image.position, *image.cosines]).all():
                    raise ValueError("its position or orientation holds NaN or infinity")
                key = (identity(file), image.frame, *image.position)
                if key not in unique or file.path == opened:
                    unique[key] = image
    return list(unique.values()), others


def parallel_groups(images: Sequence[DicomImage]) -> list[list[DicomImage]]:
    """Group the images by size and orientation, with the largest group first."""
    groups: list[list[DicomImage]] = []
    known = np.empty((0, 10))
    for image in images:
        pixel = np.ones(2) if image.pixel_mm is None else np.nan_to_num(image.pixel_mm)
        log_pixel = np.log(np.abs(pixel) + 1e-12)  # Pixel sizes are compared by their ratio.
        traits = np.array([*image.cosines, *log_pixel, *image.shape])
        alike = np.flatnonzero(np.abs(known - traits).max(axis=1) < 1e-3)
        if alike.size:
            groups[alike[0]].append(image)
        else:
            known = np.vstack([known, traits])
            groups.append([image])
    return sorted(groups, key=len, reverse=True)


def _main_group(files: Sequence[DicomFile], opened: Path | None) -> tuple[list[DicomImage], Notes]:
    """Pick the stack out of a series, which often carries a localiser or two as well.

    The stack is the group of the file that the user opened. With no such file, it must hold most of the
    images.
    """
    named = next((file for file in files if file.path == opened), None)
    grey = [file for file in files if not file.is_colour]
    if named is None and frame_count(files) > 2 * frame_count(grey):
        raise ValueError(COLOUR)
    check_kind(named or grey[0])
    images, others = _placed_images(files, opened)
    placed_count = len(images)
    # A localiser may be parallel to the slices and of their size, so that only its type gives it away.
    wants_localisers = named is not None and named.is_localiser
    images = [image for image in images if image.is_localiser == wants_localisers] or images
    groups = parallel_groups(images)
    if named is not None:
        groups = [group for group in groups if any(image.file is named for image in group)]
    if not groups:
        raise ValueError(why_unplaced(named or grey[0]))
    is_only_stack = named is not None and sum(len(group) > 1 for group in groups) == 1
    if len(groups) > 1 and 2 * len(groups[0]) <= len(images) and not is_only_stack:
        raise ValueError(
            f"the series mixes {len(groups)} orientations or sizes, so it is not one volume; "
            "if one of them is a stack, open one of its files"
        )
    left_out = placed_count - len(groups[0]) + others
    note = (
        f"{left_out} of its images are left out as no part of this volume, being localisers or having "
        "another orientation or size, colour, or no position"
    )
    return groups[0], (note,) if left_out else ()


def _acquisition_number(image: DicomImage) -> float:
    of_file = first_listed(image.file.tags.get("AcquisitionNumber"))
    return image.number(FRAME_CONTENT, "FrameAcquisitionNumber", of_file)


def _passes(slices: ByPosition) -> list[list[DicomImage]]:
    """Join each acquisition to those before it, until one goes back over ground that they cover."""
    acquired: dict[float, list[tuple[int, DicomImage]]] = {}
    for index, repeats in enumerate(slices):
        for image in repeats:
            acquired.setdefault(_acquisition_number(image), []).append((index, image))
    passes: list[list[DicomImage]] = []
    low, high = 0, len(slices)
    for number in sorted(acquired):
        indices, images = zip(*acquired[number])
        if indices[0] <= high and indices[-1] >= low:
            passes.append([])
            low, high = indices[0], indices[-1]
        passes[-1] += images
        low, high = min(low, indices[0]), max(high, indices[-1])
    return passes


def _acquisitions(images: Sequence[DicomImage]) -> list[list[DicomImage]]:
    """Return the acquisitions that overlap or interleave, or nothing if the images are one volume."""
    if len(set(map(_acquisition_number, images))) == 1:
        return []
    slices = by_position(images)
    is_regular = len({len(repeats) for repeats in slices}) == 1
    if is_regular and all(len(set(map(_acquisition_number, repeats))) > 1 for repeats in slices):
        return []  # It is a time series.
    passes = _passes(slices)
    # MR takes the odd and the even slices of one stack in turn, and any scanner may fill in a slice later.
    are_scans = images[0].file.modality != "MR" and all(is_even_stack(by_position(one)) for one in passes)
    if is_regular and is_even_stack(slices) and not are_scans:
        return []
    return passes if len(passes) > 1 else []


def _acquisition_name(images: Sequence[DicomImage]) -> str:
    numbers = sorted(set(map(_acquisition_number, images)))
    return f"acquisition{numbers[0]:.0f}" + (f"-{numbers[-1]:.0f}" if len(numbers) > 1 else "")


def _split(name: str, files: Sequence[DicomFile], opened: Path | None) -> list[Part]:
    try:
        images, notes = _main_group(files, opened)
        acquisitions = _acquisitions(images)
    except ValueError as error:
        return [Part(name, files, problem=error)]
    if not acquisitions:
        return [Part(name, files, images, notes)]
    return [
        Part(_acquisition_name(one), list(dict.fromkeys(image.file for image in one)), one, notes)
        for one in acquisitions
    ]


def _doses(files: Sequence[DicomFile]) -> list[list[DicomFile]]:
    """Return each dose file with its copies, or nothing if the files are one dose, a slice in each."""
    copies: dict[str, list[DicomFile]] = {}
    for file in sorted(files, key=lambda file: (listed(file.tags.get("InstanceNumber")), identity(file))):
        copies.setdefault(identity(file), []).append(file)
    positions = {str(file.tags.get("ImagePositionPatient")) for file in files}
    are_slices = len(positions) == len(copies) and all(file.frame_count == 1 for file in files)
    return [] if are_slices or len(copies) == 1 else list(copies.values())


def parts_of(files: Sequence[DicomFile], opened: Path | None = None) -> list[Part]:
    """Split the files of a series. `opened` is the one that the user named, if any."""
    if files[0].modality == "RTDOSE" and (doses := _doses(files)):
        return [part for n, dose in enumerate(doses, 1) for part in _split(f"dose{n}", dose, opened)]
    return _split("", files, opened)
