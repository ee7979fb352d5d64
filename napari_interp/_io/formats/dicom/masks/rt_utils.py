"""Recover the masks that rt-utils was given.

rt-utils traces a mask through the centres of the pixels at its rim, so those belong to the structure. Its
positions are right only for square pixels on even, untilted slices: it swaps the two pixel sizes, and steps
from the first slice along the normal by the mean gap.
"""

from collections.abc import Sequence

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.formats.dicom.headers import DicomFile, text_of
from napari_interp._io.formats.dicom.masks.contours import Contour
from napari_interp._io.formats.dicom.masks.filling import filled
from napari_interp._io.formats.dicom.masks.slices import SeriesSlices


def wrote(file: DicomFile) -> bool:
    return text_of(file.tags.get("ManufacturerModelName")).lower() == "rt-utils"


def _is_whole(indices: Array) -> Array:
    return (np.abs(indices - np.rint(indices)) < 0.02).all(axis=1)


def _is_as_stated(contour: Contour, slices: SeriesSlices) -> bool:
    """Say whether a contour's positions are the centres of pixels, on the image that it names."""
    if (place := slices.locate(contour.points)) is None:
        return False
    height, pixels = place
    index = slices.slice_at(height)
    is_on_its_image = slices.index_by_uid.get(contour.image_uid, index) == index
    return is_on_its_image and slices.is_centred(height) and bool(_is_whole(pixels).all())


def mend_positions(contours: Sequence[Contour], slices: SeriesSlices) -> None:
    """Move contours to their pixels, if they meet the centres of those only by rt-utils' own geometry."""
    if all(_is_as_stated(contour, slices) for contour in contours):
        return
    sizes = np.linalg.norm(slices.pixels_to_mm, axis=1, keepdims=True)
    count = len(slices.heights)
    mean_gap = np.ptp(slices.heights) / (count - 1) if count > 1 else 1
    swapped = slices.pixels_to_mm / sizes * sizes[::-1]
    to_indices = np.linalg.inv([slices.normal * mean_gap, *swapped])
    indices = [(contour.points - slices.origins[0]) @ to_indices for contour in contours]
    every = np.concatenate(indices)
    if _is_whole(every).all() and np.isin(np.rint(every[:, 0]), range(count)).all():
        for contour, own in zip(contours, indices):
            contour.points = slices.origins[round(own[0, 0])] + np.rint(own[:, 1:]) @ slices.pixels_to_mm


def filled_with_rims(contours: Sequence[Array], shape: Sequence[int]) -> Array:
    """Mark the pixels inside one slice's contours, and those whose centres the contours pass through."""
    plane = filled(contours, shape)
    starts = np.concatenate(contours)
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])
    edges = np.hstack([starts, ends])
    is_traced = _is_whole(edges) & (np.abs(edges) <= 2 * max(shape)).all(axis=1)
    starts, ends = np.hsplit(np.rint(edges[is_traced]).astype(int), 2)
    # An edge meets a centre after each of this many equal steps.
    counts = np.gcd.reduce(ends - starts, axis=1).clip(min=1)
    steps_taken = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    steps = (ends - starts) // counts[:, None]
    rim = starts.repeat(counts, axis=0) + steps_taken[:, None] * steps.repeat(counts, axis=0)
    rows, columns = rim[((rim >= 0) & (rim < shape)).all(axis=1)].T
    plane[rows, columns] = True
    return plane
