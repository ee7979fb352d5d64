"""Order and space the images of a series from their positions alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.errors import first_few
from napari_interp._io.contents import LPS_TO_RAS, Contents, Notes
from napari_interp._io.formats.dicom.images import ByPosition, DicomImage
from napari_interp._io.formats.dicom.repeats import in_order
from napari_interp._spatial.geometry import matrix_from

ROUNDING_MM = 0.06
"""How far a position may be off. Some scanners write positions to a tenth of a millimetre."""
_MOST_SPARSE_SLICES = 20_000


@dataclass(frozen=True, eq=False)
class Stack:
    """The images of a series as `images[slice][time]`, and an evenly spaced grid through them.

    The last four fields place that grid in the patient, and mean what they do in `Contents`.
    """

    images: ByPosition
    places: Array
    """For each slice of the even grid, where it falls among `images`, as a fractional index."""
    frame: Array
    steps: list[float]
    assumed_axes: tuple[int, ...]
    notes: Notes = ()

    def placed(self, data: Array) -> Contents:
        """Place voxels that lie on the even grid."""
        return Contents(data, self.frame, self.steps, self.assumed_axes)


def unit_axes(image: DicomImage) -> tuple[Array, Array, Array]:
    """Return the unit vectors out of the plane, down a column and along a row."""
    along, down = image.cosines[:3], image.cosines[3:]
    normal = np.cross(along, down)
    if not 0.9 < np.linalg.norm(normal) < 1.1:
        raise ValueError(f"its orientation {image.cosines.tolist()} is not two unit vectors at right angles")
    return normal / np.linalg.norm(normal), down / np.linalg.norm(down), along / np.linalg.norm(along)


def _finest_pixel_mm(image: DicomImage) -> float:
    return float(image.pixel_mm.min()) if image.pixel_mm is not None and (image.pixel_mm > 0).all() else 1.0


def by_position(images: Sequence[DicomImage]) -> ByPosition:
    """Sort parallel images along their normal, and gather those that share a position."""
    normal, same_mm = unit_axes(images[0])[0], min(0.02, 0.05 * _finest_pixel_mm(images[0]))
    ordered = sorted(images, key=lambda image: image.position @ normal)
    slices = [[ordered[0]]]
    for image in ordered[1:]:
        if (image.position - slices[-1][0].position) @ normal <= same_mm:
            slices[-1].append(image)
        else:
            slices.append([image])
    return slices


def _in_time_order(slices: ByPosition) -> ByPosition:
    counts = {len(repeats) for repeats in slices}
    if len(counts) > 1:
        raise ValueError(
            f"some slice positions hold {min(counts)} images and others {max(counts)}; "
            "files are missing, or the series mixes acquisitions that need a folder each"
        )
    return in_order(slices) if counts != {1} else slices


def _heights(slices: ByPosition, first: DicomImage) -> Array:
    """Return how far each slice lies from the lowest, along the normal of `first`."""
    normal, lowest = unit_axes(first)[0], slices[0][0].position
    return np.array([(repeats[0].position - lowest) @ normal for repeats in slices])


def _direction(slices: ByPosition, normal: Array, pixel_mm: float) -> Array:
    """Return how far the slices move for each mm along the normal. With gantry tilt, that is sideways too."""
    positions = np.array([image.position for repeats in slices for image in repeats]) - slices[0][0].position
    span = slices[-1][0].position - slices[0][0].position
    direction = span / (span @ normal) if len(slices) > 1 else normal
    astray = np.linalg.norm(positions - np.outer(positions @ normal, direction), axis=1).max()
    if astray > max(0.5 * pixel_mm, 2 * ROUNDING_MM):
        raise ValueError(
            f"its slices stray up to {astray:.3g} mm from a straight line, so they are not one volume"
        )
    return direction


def _tolerance(gap: float) -> float:
    """Return by how many mm a gap may differ from this one and still count as equal to it."""
    return max(0.01 * gap, min(0.1 * gap, ROUNDING_MM))


def _is_even(heights: Array) -> bool:
    step = heights[-1] / (len(heights) - 1)
    return bool(np.abs(heights - step * np.arange(len(heights))).max() <= _tolerance(step))


def is_even_stack(slices: ByPosition) -> bool:
    """Say whether images from `by_position` lie at two or more evenly spaced positions."""
    return len(slices) > 1 and _is_even(_heights(slices, slices[0][0]))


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
    return first_few(parts)


def _even_grid(heights: Array) -> tuple[float, Array, Notes]:
    """Return the step of an even grid through slices at these heights, `Stack.places`, and any note."""
    indices = np.arange(len(heights), dtype=np.float64)
    if _is_even(heights):
        return float(heights[-1] / indices[-1]), indices, ()
    gaps = np.diff(heights)
    step, listed = _finest_recurring(gaps), _describe_gaps(gaps)
    count = round(heights[-1] / step) + 1
    if count > 1000 + 20 * len(heights):
        raise ValueError(f"its gaps ({listed}) cannot belong to one volume")
    # A grid that all but meets the last slice is made to meet it, so that no slice is blended needlessly.
    if abs(step * (count - 1) - heights[-1]) < 0.1 * step:
        step = heights[-1] / (count - 1)
    places = np.interp(step * np.arange(count), heights, indices)
    nearest = np.rint(places)
    places = np.where(np.abs(places - nearest) < 0.005, nearest, places)
    note = f"the gaps between slices are uneven ({listed}), so the stack is resampled to {step:.3g} mm"
    return step, places, (note,)


def _frame(first: DicomImage, slices: ByPosition) -> Array:
    normal, down, along = unit_axes(first)
    direction = _direction(slices, normal, _finest_pixel_mm(first))
    return LPS_TO_RAS @ matrix_from(np.column_stack([direction, down, along]), slices[0][0].position)


def _steps(image: DicomImage, step: float, *, is_known: bool) -> tuple[list[float], tuple[int, ...]]:
    """Return the steps of a grid whose slices are `step` apart, and the axes whose step is assumed."""
    assumed = () if is_known else (0,)
    if image.pixel_mm is None:
        return [step, 1.0, 1.0], (*assumed, 1, 2)
    return [step, *image.pixel_mm.tolist()], assumed


def plan_stack(images: Sequence[DicomImage]) -> Stack:
    """Arrange parallel images of one size, or raise a ValueError that says why they are not a volume."""
    first = images[0]
    slices = _in_time_order(by_position(images))
    frame = _frame(first, slices)
    if len(slices) == 1:
        return Stack(slices, np.zeros(1), frame, *_steps(first, first.thickness_mm or 1, is_known=False))
    step, places, notes = _even_grid(_heights(slices, first))
    return Stack(slices, places, frame, *_steps(first, step, is_known=True), notes)


def _slice_numbers(gaps: Array, step: float) -> Array | None:
    """Return the place of each slice on a grid of this step, or None if a gap is no multiple of it."""
    counts = np.rint(gaps / step)
    if not (counts >= 1).all() or (np.abs(gaps - counts * step) > _tolerance(step) * counts).any():
        return None
    numbers = np.append(0, np.cumsum(counts))
    exact_step = gaps.sum() / max(numbers[-1], 1)
    astray = np.abs(np.cumsum(gaps) - numbers[1:] * exact_step).max(initial=0)
    return numbers if astray <= 0.1 * step else None


def _sparse_step(first: DicomImage, gaps: Array, series_step: float) -> tuple[float, bool]:
    """Return the distance between a mask's slices, of which it stores some, and whether that is known."""
    stated, thickness = first.stated_gap_mm, first.thickness_mm
    for step in (stated, series_step):
        if step and _slice_numbers(gaps, step) is not None:
            return step, True
    finest = float(gaps.min()) if len(gaps) else thickness or 1
    # Frames two thicknesses apart have empty slices between them, unless that gap is the rule.
    is_the_rule = (gaps <= finest + _tolerance(finest)).sum() >= 3
    if thickness and finest >= 2 * (thickness - _tolerance(thickness)) and not is_the_rule:
        for step in (thickness, finest / round(finest / thickness)):
            if _slice_numbers(gaps, step) is not None:
                return step, False
    return finest, abs(finest - thickness) <= _tolerance(finest)


def plan_sparse_stack(images: Sequence[DicomImage], series_step: float) -> Stack:
    """Arrange the frames of a mask, which leaves its empty slices out. Those have no images in the result.

    `series_step` is the spacing of a series on whose slices the frames lie, or 0 if none is known.
    """
    first, slices = images[0], by_position(images)
    gaps = np.diff(_heights(slices, first))
    step, is_known = _sparse_step(first, gaps, series_step)
    numbers = _slice_numbers(gaps, step)
    if numbers is None or numbers[-1] >= _MOST_SPARSE_SLICES:
        raise ValueError(
            f"its frames lie on no even grid of up to {_MOST_SPARSE_SLICES} slices, having gaps of "
            f"{_describe_gaps(gaps)}; put the series that it was drawn on beside it"
        )
    present = dict(zip(numbers.astype(int).tolist(), slices))
    every = [present.get(number, []) for number in range(int(numbers[-1]) + 1)]
    exact_step = gaps.sum() / numbers[-1] if len(gaps) else step
    steps, assumed = _steps(first, exact_step, is_known=is_known)
    return Stack(every, np.arange(len(every)), _frame(first, slices), steps, assumed)
