"""Rulers, round regions and angles, as they are drawn on a plane."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._measure.tools import RegionStatistics, region
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.readout import format_mm, format_value
from napari_interp._render.planes.scene import Source

MarkKind = Literal["ruler", "region", "angle"]

_SAME_NORMAL = math.cos(math.radians(0.5))


@dataclass(frozen=True, eq=False)
class Mark:
    """A ruler runs from `start` to `end`. A region lies about `start`, and `end` is on its edge."""

    kind: MarkKind
    start: Array
    end: Array
    normal: Array
    """The normal of the plane on which the mark was drawn."""
    planes: Mapping[str, Plane] = field(default_factory=dict)
    """All three planes as they were then, so that an oblique view can be found again."""
    corner: Array | None = None
    """Where the arms of an angle meet. They run from here to `start` and to `end`."""

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def degrees(self) -> float:
        """The angle between the two arms, from 0 to 180."""
        first, second = np.array([self.start, self.end]) - self.corner
        return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), first @ second))

    def lies_on(self, plane: Plane, within_mm: float) -> bool:
        is_parallel = abs(self.normal @ plane.normal) > _SAME_NORMAL
        return bool(is_parallel and abs(plane.depth_of(self.start)) <= within_mm)


def is_measurable(source: Source | None) -> bool:
    return source is not None and source.volume.kind == "image" and not source.channels


def size_of(mark: Mark, subject: Source) -> str:
    """A ruler's length, a region's diameter, or an angle's degrees."""
    if mark.kind == "angle":
        return f"{mark.degrees:.1f}°"
    finest = subject.geometry.spacing.min()
    if mark.kind == "ruler":
        return f"{format_mm(mark.length, finest)} mm"
    return f"{format_mm(2 * mark.length, finest)} mm wide"


def caption_of(mark: Mark, subject: Source) -> str:
    """A region's mean and deviation, or another mark's size. It reads voxels, so it is for a worker."""
    if mark.kind != "region" or not is_measurable(subject):
        return size_of(mark, subject)
    inside = region(subject.volume, mark.start, mark.length, mark.normal, at=subject.at)
    if not inside.count:
        return "no voxel"
    return f"{mean_and_deviation(inside)} {subject.unit}".strip()


def mean_and_deviation(inside: RegionStatistics) -> str:
    """Write both with the decimals that show three digits of the deviation, or four of a constant."""
    if not inside.std > 1e-9 * abs(inside.mean):
        return f"{format_value(inside.mean)} ± 0"
    decimals = max(0, 2 - math.floor(math.log10(inside.std)))
    return f"{inside.mean:z.{decimals}f} ± {inside.std:.{decimals}f}"
