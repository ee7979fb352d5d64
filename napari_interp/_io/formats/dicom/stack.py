"""Order and space the images of a series from their positions alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_interp._io.contents import LPS_TO_RAS, Notes
from napari_interp._io.errors import reading
from napari_interp._io.formats.dicom.headers import DicomFile, Image, images_of
from napari_interp._kernels.arrays import Array

_ROUNDING_MM = 0.06
"""Some scanners write positions to a tenth of a millimetre."""


@dataclass(frozen=True, eq=False)
class Stack:
    """The images of a series as `images[slice][time]`, and an evenly spaced grid through them.

    The last four fields place that grid in the patient, and mean what they do in `Contents`.
    """

    images: list[list[Image]]
    places: Array
    """For each slice of the even grid, where it falls among `images`, as a fractional index."""
    frame: Array
    steps: list[float]
    assumed_axes: tuple[int, ...]
    notes: Notes


def _placed_images(files: Sequence[DicomFile]) -> tuple[list[Image], int]:
    """Return each image once, though a folder may hold copies, and the number that have no position."""
    unique: dict[object, Image] = {}
    unplaced = sum(file.frame_count for file in files)
    for file in files:
        with reading(file.path):
            identity = (file.tags.get("SOPInstanceUID") or file.path, str(file.tags.get("InstanceNumber")))
            for image in images_of(file):
                if not np.isfinite([*image.position, *image.cosines]).all():
                    raise ValueError("its position or orientation holds NaN or infinity")
                unique.setdefault((identity, image.frame, *image.position), image)
                unplaced -= 1
    return list(unique.values()), unplaced


def _parallel_groups(images: Sequence[Image]) -> list[list[Image]]:
    """Group the images by size and orientation, with the largest group first."""
    groups: list[list[Image]] = []
    known = np.empty((0, 10))
    for image in images:
        pixel = np.ones(2) if image.pixel_mm is None else np.nan_to_num(image.pixel_mm)
        traits = np.array([*image.cosines, *np.log(np.abs(pixel) + 1e-12), *image.shape])
        alike = np.flatnonzero(np.abs(known - traits).max(axis=1) < 1e-3)
        if alike.size:
            groups[alike[0]].append(image)
        else:
            known = np.vstack([known, traits])
            groups.append([image])
    return sorted(groups, key=len, reverse=True)


def _main_group(files: Sequence[DicomFile], opened: Path | None) -> tuple[list[Image], Notes]:
    """Pick the stack out of a series, which often carries a localiser or two as well.

    The group of the file that the user opened comes first. Otherwise it must hold most of the images.
    """
    images, unplaced = _placed_images(files)
    if not images:
        raise ValueError("the series has no slice positions, so it is not a volume")
    groups = _parallel_groups(images)
    own = [group for group in groups if len(group) > 1 and any(i.file.path == opened for i in group)]
    main = own[0] if len(own) == 1 else groups[0]
    if len(own) != 1 and 2 * len(main) <= len(images):
        raise ValueError(
            f"the series mixes {len(groups)} orientations or sizes, so it is not one volume; "
            "if one of them is a stack, open one of its files"
        )
    left_out = len(images) - len(main) + unplaced
    note = f"{left_out} of its images are left out, having another orientation or size, or no position"
    return main, (note,) if left_out else ()


def _axes(image: Image) -> tuple[Array, Array, Array]:
    """Return the unit vectors out of the plane, down a column and along a row."""
    along, down = image.cosines[:3], image.cosines[3:]
    normal = np.cross(along, down)
    if not 0.9 < np.linalg.norm(normal) < 1.1:
        raise ValueError(f"its orientation {image.cosines.tolist()} is not two unit vectors at right angles")
    return normal / np.linalg.norm(normal), down / np.linalg.norm(down), along / np.linalg.norm(along)


def _by_position(images: Sequence[Image], normal: Array, pixel_mm: float) -> list[list[Image]]:
    """Sort the images along the normal, and gather those that share a position in order of time."""
    ordered = sorted(images, key=lambda image: image.position @ normal)
    slices = [[ordered[0]]]
    for image in ordered[1:]:
        if (image.position - slices[-1][0].position) @ normal <= min(0.02, 0.05 * pixel_mm):
            slices[-1].append(image)
        else:
            slices.append([image])
    counts = {len(repeats) for repeats in slices}
    if len(counts) > 1:
        raise ValueError(
            f"some slice positions hold {min(counts)} images and others {max(counts)}; "
            "files are missing, or the series mixes acquisitions that need a folder each"
        )
    return [sorted(repeats, key=Image.time_order) if len(repeats) > 1 else repeats for repeats in slices]


def _doubts(slices: list[list[Image]]) -> Notes:
    """Return notes on what may have been read otherwise than the scanner meant."""
    notes: Notes = ()
    if any(a.acquisition() == b.acquisition() for repeats in slices for a, b in pairwise(repeats)):
        notes += (
            "no time or echo tells its repeated slices apart, so they are ordered by instance number; "
            "some scanners jumble those, so check that each time point is one volume",
        )
    if slices[0][0].file.photometric == "MONOCHROME1":
        notes += ("it is MONOCHROME1, meant to be shown with low values white; the values are not inverted",)
    return notes


def _direction(slices: list[list[Image]], normal: Array, pixel_mm: float) -> Array:
    """Return how far the slices move for each mm along the normal. With gantry tilt, that is sideways too."""
    positions = np.array([image.position for repeats in slices for image in repeats]) - slices[0][0].position
    span = slices[-1][0].position - slices[0][0].position
    direction = span / (span @ normal) if len(slices) > 1 else normal
    astray = np.linalg.norm(positions - np.outer(positions @ normal, direction), axis=1).max()
    if astray > max(0.5 * pixel_mm, 2 * _ROUNDING_MM):
        raise ValueError(
            f"its slices stray up to {astray:.3g} mm from a straight line, so they are not one volume"
        )
    return direction


def _tolerance(gap: float) -> float:
    """Return by how many mm a gap may differ from this one and still count as equal to it."""
    return max(0.01 * gap, min(0.1 * gap, _ROUNDING_MM))


def _finest_recurring(gaps: Array) -> float:
    """Return the smallest gap that recurs, so that one odd gap between two blocks does not set the size."""
    ordered = np.sort(gaps)
    recurring = [low for low, high in pairwise(ordered) if high - low <= _tolerance(low)]
    finest = recurring[0] if recurring and len(gaps) >= 5 else ordered[0]
    return float(gaps[np.abs(gaps - finest) <= _tolerance(finest)].mean())


def _describe_gaps(gaps: Array) -> str:
    runs = [[0]]
    for index in range(1, len(gaps)):
        if abs(gaps[index] - gaps[runs[-1][0]]) <= 2 * _tolerance(gaps[index]):
            runs[-1].append(index)
        else:
            runs.append([index])
    parts = [f"{gaps[run].mean():.3g} mm from slice {run[0] + 1} to {run[-1] + 2}" for run in runs]
    return ", ".join(parts[:8]) + (f" and {len(parts) - 8} more" if len(parts) > 8 else "")


def _even_grid(heights: Array) -> tuple[float, Array, Notes]:
    """Return the step of an even grid through slices at these heights, `Stack.places`, and any note."""
    indices = np.arange(len(heights), dtype=np.float64)
    step = heights[-1] / indices[-1]
    if np.abs(heights - step * indices).max() <= _tolerance(step):
        return float(step), indices, ()
    gaps = np.diff(heights)
    step, listed = _finest_recurring(gaps), _describe_gaps(gaps)
    count = round(heights[-1] / step) + 1
    if count > 1000 + 20 * len(heights):
        raise ValueError(f"its gaps ({listed}) cannot belong to one volume")
    # A grid that all but meets the last slice is made to meet it, so that no slice is blended needlessly.
    if abs(step * (count - 1) - heights[-1]) < 0.1 * step:
        step = heights[-1] / (count - 1)
    places = np.interp(step * np.arange(count), heights, indices)
    places = np.where(np.abs(places - np.rint(places)) < 0.005, np.rint(places), places)
    note = f"the gaps between slices are uneven ({listed}), so the stack is resampled to {step:.3g} mm"
    return step, places, (note,)


def plan_stack(files: Sequence[DicomFile], opened: Path | None = None) -> Stack:
    """Arrange the images of a series, or raise a ValueError that says why they are not a volume."""
    if "MOSAIC" in (files[0].tags.get("ImageType") or ()):
        raise ValueError("it is a Siemens mosaic, with many slices in each image; convert it with dcm2niix")
    images, notes = _main_group(files, opened)
    first = images[0]
    normal, down, along = _axes(first)
    pixel = [1.0, 1.0] if first.pixel_mm is None else first.pixel_mm.tolist()
    finest_mm = min(pixel) if all(side > 0 for side in pixel) else 1.0
    slices = _by_position(images, normal, finest_mm)
    direction, origin = _direction(slices, normal, finest_mm), slices[0][0].position
    assumed: tuple[int, ...] = (1, 2) if first.pixel_mm is None else ()
    if len(slices) > 1:
        step, places, uneven = _even_grid(np.array([(one[0].position - origin) @ normal for one in slices]))
    else:
        step = first.number("PixelMeasuresSequence", "SliceThickness", 1) or 1
        places, uneven = np.zeros(1), ()
        assumed = (0, *assumed)
    frame = np.eye(4)
    frame[:3] = np.column_stack([direction, down, along, origin])
    notes += uneven + _doubts(slices)
    return Stack(slices, places, LPS_TO_RAS @ frame, [step, *pixel], assumed, notes)
