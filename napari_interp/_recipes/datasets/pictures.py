"""Three planes of a result, with the outlines of its mask."""

import base64
import io
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from napari_interp._core.arrays import Array, divide_up
from napari_interp._core.tiles import read_blocks
from napari_interp._render.display import first_window, label_colours, range_of
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.painting import ImageLook, MaskLook, tinted
from napari_interp._render.planes.scene import Painter, Scene, Shown, Source
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.volume import Volume, geometry_of

SIDE_PIXELS = 220
_SAMPLES_PER_AXIS = 64


def colours_of(mask: Volume, values: Array) -> Array:
    """RGBA from 0 to 1: the mask's own colour for each value, or else one that is the same in every case."""
    own = {label.value: label.rgb for label in mask.description.labels if label.rgb}
    usual = label_colours(values) / 255
    return np.array([(*own.get(value, rgb), 1) for value, rgb in zip(values.tolist(), usual)]).reshape(-1, 4)


@dataclass
class Overlay:
    """What is outlined in a case's pictures: its mask or, if it `joins` several, a label for each."""

    joins: bool
    volume: Volume | None = None
    _count: int = 0

    def add(self, mask: Volume) -> Array | None:
        """Take in a mask, and return its one colour if it gets one."""
        if not self.joins:
            self.volume = mask
            return None
        self._count = self._count % 255 + 1
        self.volume = self.volume or Volume(np.zeros(mask.shape[-3:], np.uint8), mask.affine, "labels")
        for box, block in read_blocks(mask.data):
            np.copyto(self.volume.data[box], self._count, where=block != 0)
        colour: Array = colours_of(self.volume, np.array([self._count]))[0]
        return colour


def _shown(volume: Volume) -> list[Shown]:
    """Return the layers to draw: the first volume of a series, or all those of labels that overlap."""
    first = (0,) * (len(volume.shape) - 3)
    if volume.kind == "image":
        look = ImageLook(first_window(volume, *range_of(volume)), partial(tinted, (1, 1, 1)))
        return [Shown(Source("", volume, first), look, smooth=True)]
    overlaps = first and any(label.layer is not None for label in volume.description.labels)
    places = [(*first[:-1], layer) for layer in range(volume.shape[-4])] if overlaps else [first]
    return [Shown(Source("", volume, at), MaskLook(partial(colours_of, volume))) for at in places]


def _fullest_point(mask: Volume) -> Array | None:
    """Where three slices meet that each hold much of a mask, judged from a sample."""
    steps = [divide_up(length, _SAMPLES_PER_AXIS) for length in mask.shape[-3:]]
    sample = np.asarray(mask.data[(..., *(slice(None, None, step) for step in steps))])
    if not sample.any() and isinstance(mask.data, np.ndarray):
        # A small lesion can slip between the samples.
        steps, sample = [1, 1, 1], mask.data
    counts = [
        np.count_nonzero(sample, axis=tuple(np.delete(range(sample.ndim), axis))) for axis in (-3, -2, -1)
    ]
    if not counts[0].any():
        return None
    return map_points(mask.affine, [step * _fullest_inner(count) for step, count in zip(steps, counts)])


def _fullest_inner(counts: Array) -> int:
    """Return the fullest slice, or the middle of those that tie. The ends may show the scan's edge."""
    first, last = np.searchsorted(np.cumsum(counts), np.array([0.2, 0.8]) * counts.sum())
    inner = counts[first : last + 1]
    ties = np.flatnonzero(inner == inner.max())
    return int(first + ties[len(ties) // 2])


def three_planes(scan: Volume, mask: Volume | None) -> dict[str, str]:
    """A JPEG in base64 for each plane, in the radiological convention."""
    grid = geometry_of(scan)
    labels = scan if scan.kind == "labels" else mask
    point = None if labels is None else _fullest_point(labels)
    scene = Scene(tuple(shown for volume in (scan, mask) if volume for shown in _shown(volume)))
    pictures = {}
    for name, upright in UPRIGHT.items():
        plane = upright.resized(SIDE_PIXELS, SIDE_PIXELS).through(grid.centre if point is None else point)
        file = io.BytesIO()
        pixels = Painter().picture(scene, plane.fitted(grid.corners))
        # Subsampling the colours would wash out outlines that are one pixel wide.
        Image.fromarray(pixels[..., :3]).save(file, "JPEG", quality=85, subsampling=0)
        pictures[name] = base64.b64encode(file.getvalue()).decode()
    return pictures
